"""What a workspace lacks, compared with a developer's clone."""

import posixpath

from sandbox.checkpoint import SUBMODULE, Checkpoint
from templates.wording import some


def missing_content(checkpoint: Checkpoint, commit: str) -> list[str]:
    entries = checkpoint.entries(commit)
    missing = []
    if submodules := [f"`{path}`" for path, entry in entries.items() if entry.mode == SUBMODULE]:
        missing.append(f"Submodules are not fetched, so these are empty: {some(submodules, 5)}.")
    attributes = [path for path in entries if posixpath.basename(path) == ".gitattributes"]
    if any(b"filter=lfs" in (checkpoint.read(commit, path) or b"") for path in attributes[:20]):
        missing.append("Git LFS content is not fetched, so those files are only pointers.")
    return missing
