"""The room that a clone takes in a container, whose files are all held in memory."""

import mmap
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from sandbox.errors import TooLarge
from sandbox.limits import MB, Limits

# A file takes whole pages. Elsewhere than on Linux, the engine's kernel is a virtual machine's.
_PAGE = mmap.PAGESIZE if sys.platform == "linux" else 4096
# The kernel's own record of a file counts against the memory, though not against the file system.
_KERNEL_BYTES_PER_FILE = 1024
# Git reads a file whole to check it out, unless it is larger than this.
_LARGEST_READ_WHOLE = 512 * MB
# This part of the workspace is always left to work in, and this part of the memory for programs.
_SPARE = 1 / 16


@dataclass(frozen=True)
class Footprint:
    """Sizes are in bytes, rounded up to pages."""

    # What is checked out or generated. This is what the workspace's limit is about.
    files: int = 0
    # The history, the index and the store of Git LFS files, which get room of their own.
    git: int = 0
    count: int = 0
    largest: int = 0

    @classmethod
    def of_files(cls, sizes: Iterable[int]) -> "Footprint":
        rounded = [in_pages(size) for size in sizes]
        return cls(sum(rounded), 0, len(rounded), max(rounded, default=0))

    def __add__(self, other: "Footprint") -> "Footprint":
        sums = (self.files + other.files, self.git + other.git, self.count + other.count)
        return Footprint(*sums, max(self.largest, other.largest))

    def check(self, limits: Limits, what: str = "The repository's files") -> None:
        """Raise TooLarge unless a container with these limits can hold it."""
        if self.files > limits.workspace_mb * MB:
            raise TooLarge(
                f"{what} take {_mb(self.files):,} MB in a workspace, and the limit is "
                f"{limits.workspace_mb:,} MB. Raise PROOFPATCH_WORKSPACE_MB."
            )
        held = self.files + self.git + self.count * _KERNEL_BYTES_PER_FILE
        needed = max(held + min(self.largest, _LARGEST_READ_WHOLE), int(held / (1 - _SPARE)))
        if needed > limits.memory_mb * MB:
            raise TooLarge(
                f"{what} and history need {_mb(needed):,} MB of a container's memory, and the "
                f"limit is {limits.memory_mb:,} MB. Raise PROOFPATCH_CONTAINER_MEMORY_MB."
            )

    def mount_mb(self, limits: Limits) -> int:
        """The size of the file system that holds the workspace."""
        allowed = limits.workspace_mb * MB
        with_spare = min(self.files, allowed) + int(allowed * _SPARE)
        return _mb(self.git + max(allowed, with_spare))


def in_pages(size: int) -> int:
    return -(-size // _PAGE) * _PAGE


def _mb(size: int) -> int:
    return -(-size // MB)
