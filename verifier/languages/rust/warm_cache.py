#!/usr/bin/python3
"""Compiles a project's dependencies during set-up, and keeps nothing of the project itself.

Cargo takes a build for fresh by its files' times, so whatever was built from this commit could be
run in place of another's code. The arguments are those of `cargo test`.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any


def own_packages(packages: Iterable[Mapping[str, Any]], home: Path) -> list[str]:
    """All that Cargo did not download: members, other paths, and vendored crates."""
    return sorted(
        {p["name"] for p in packages if not Path(p["manifest_path"]).is_relative_to(home)}
    )


def main(flags: list[str]) -> None:
    home, target = Path(os.environ["CARGO_HOME"]), Path(os.environ["CARGO_TARGET_DIR"])
    listing = _cargo("metadata", "--format-version=1", "--all-features")
    if listing.returncode:
        return
    metadata = json.loads(listing.stdout)
    own = own_packages(metadata["packages"], home)
    if len(own) < len(metadata["packages"]):
        if _cargo("test", "--no-run", *flags).returncode:
            _cargo("build", "--tests", "--keep-going", *flags)
        if _cargo("clean", *(f"--package={name}" for name in own)).returncode:
            shutil.rmtree(target, ignore_errors=True)
    target.mkdir(parents=True, exist_ok=True)
    _share(home, target)
    # Some tests and scripts look for the programs in the usual place.
    if not os.path.lexists(usual := Path(metadata["workspace_root"], "target")):
        usual.symlink_to(target)


def _cargo(*arguments: str) -> "subprocess.CompletedProcess[bytes]":
    env = {**os.environ, "CARGO_NET_OFFLINE": "true"}
    return subprocess.run(["cargo", *arguments], stdout=subprocess.PIPE, env=env, check=False)


def _share(home: Path, target: Path) -> None:
    """Marks what each container may link to and need not copy."""
    # An image keeps whole seconds only, and Cargo compares the times of what it built.
    now = int(time.time())
    for path in target.rglob("*"):
        os.utime(path, (now, now), follow_symlinks=False)
    built = [p for p in target.glob("**/deps/lib*") if p.suffix in (".rlib", ".rmeta", ".so")]
    for path in (*built, *home.glob("registry/*/*"), *home.glob("git/*/*")):
        # rustc refuses to replace a file that nobody may write, so the group still may.
        path.chmod(path.stat().st_mode & ~0o200 | 0o020)


if __name__ == "__main__":
    main(sys.argv[1:])
