"""Where the local commands keep what they can make again."""

import os
from pathlib import Path


def cache_directory() -> Path:
    if data := os.environ.get("PROOFPATCH_DATA_DIR"):
        return Path(data).expanduser() / "cache"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "proofpatch"
