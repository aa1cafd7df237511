"""Packs a checkpoint. A small fetch, and every tree that we make, stores each file whole."""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path

from sandbox.errors import EngineUnavailable, GitError
from sandbox.git import FetchLimits, git, git_in_group

_LOOSE_KB = 1024
_PACKS = 24
_RETRY_SECONDS = 86_400

_REPACK = (
    "repack", "-d", "-q", "-n", "--no-write-bitmap-index", "--threads=1", "--window-memory=64m",
)  # fmt: skip


def pack_if_due(repository: Path, limits: FetchLimits) -> None:
    """Pack what has gathered, beside any reader or writer. No object is ever dropped.

    That rules out `git gc`: no ref points to the tree of a run that waits for a person. Git deletes
    an object only once a synced pack has it, so a failure costs nothing, and is not reported.
    """
    mark = repository / "packing"
    with suppress(GitError, EngineUnavailable, OSError):
        if not _is_due(repository) or _failed_lately(mark, limits):
            return
        lock = os.open(repository / "objects", os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # or somebody else is at it
            mark.write_text(str(limits.overall_seconds))
            # What the refs reach goes first, since git then knows which files are alike.
            git_in_group(repository, *_REPACK, limits=limits)
            # This takes the rest, and merges small packs without writing a large one again.
            git_in_group(repository, *_REPACK, "--geometric=2", limits=limits)
            mark.unlink()
        finally:
            os.close(lock)


def _failed_lately(mark: Path, limits: FetchLimits) -> bool:
    """Git starts from scratch each time, so with no more time than before it would fail again."""
    with suppress(OSError, ValueError):
        is_recent = time.time() - mark.stat().st_mtime < _RETRY_SECONDS
        return is_recent and limits.overall_seconds <= float(mark.read_text())
    return False


def _is_due(repository: Path) -> bool:
    lines = git(repository, "count-objects", "-v").decode().splitlines()
    counts = dict(line.split(": ", 1) for line in lines)
    return int(counts["size"]) >= _LOOSE_KB or int(counts["packs"]) >= _PACKS
