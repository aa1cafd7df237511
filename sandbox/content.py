"""The submodules and Git LFS files of a tree: those that a container gets, and those it lacks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.attributes import lfs_pointers
from sandbox.checkpoint import SUBMODULE, Checkpoint
from sandbox.limits import MB
from sandbox.pointer import Pointer

# For one tree, with all that is nested in it. A container holds each twice, in memory.
MAX_SUBMODULE_BYTES = 256 * MB
MAX_SUBMODULES = 50
MAX_LFS_BYTES = 128 * MB
MAX_LFS_FILES = 1000


@dataclass(frozen=True)
class LfsFile:
    oid: str
    # The pointer as git holds it, and the file that has the content.
    pointer: bytes
    file: Path


@dataclass(frozen=True)
class Content:
    """Paths are from the root of this tree, which is a repository's or a submodule's."""

    checkpoint: Checkpoint
    revision: str
    submodules: dict[str, "Content"] = field(default_factory=dict)
    lfs: dict[str, LfsFile] = field(default_factory=dict)
    # These two include what is missing within the submodules.
    missing_submodules: list[str] = field(default_factory=list)
    missing_lfs: list[str] = field(default_factory=list)

    @property
    def missing(self) -> list[str]:
        return self.missing_submodules + self.missing_lfs

    @property
    def fingerprint(self) -> list[object]:
        """For a cache key: what was built or measured without some content is no good with it."""
        return [(folder, each.revision) for folder, each in self.nested()] + [*self.missing]

    def nested(self, prefix: str = "") -> Iterator[tuple[str, "Content"]]:
        """Yield every submodule with its path, each before those within it."""
        for path, submodule in self.submodules.items():
            yield prefix + path, submodule
            yield from submodule.nested(f"{prefix}{path}/")


@dataclass
class _Room:
    submodules: int
    submodule_bytes: int
    lfs_files: int
    lfs_bytes: int


def content_of(checkpoint: Checkpoint, tree: str) -> Content:
    """Fetch whatever the checkpoint's sources allow, and fits."""
    room = _Room(MAX_SUBMODULES, MAX_SUBMODULE_BYTES, MAX_LFS_FILES, MAX_LFS_BYTES)
    return _gather(checkpoint, tree, room)


def _gather(checkpoint: Checkpoint, tree: str, room: _Room) -> Content:
    pointers = lfs_pointers(checkpoint, tree)
    content = Content(checkpoint, tree, lfs=_lfs_files(checkpoint, tree, pointers, room))
    content.missing_lfs.extend(path for path in pointers if path not in content.lfs)
    for path, entry in checkpoint.entries(tree).items():
        if entry.mode != SUBMODULE:
            continue
        if store := _submodule(checkpoint, path, entry.sha, room):
            content.submodules[path] = inner = _gather(store, entry.sha, room)
            content.missing_submodules.extend(f"{path}/{p}" for p in inner.missing_submodules)
            content.missing_lfs.extend(f"{path}/{p}" for p in inner.missing_lfs)
        else:
            content.missing_submodules.append(path)
    return content


def _submodule(checkpoint: Checkpoint, path: str, commit: str, room: _Room) -> Checkpoint | None:
    if not checkpoint.sources:
        return None
    store = checkpoint.sources.submodule(path, commit) if room.submodules > 0 else None
    room.submodules -= 1
    if store and store.has(commit):
        size = sum(entry.size for entry in store.entries(commit).values())
        if size <= room.submodule_bytes:
            room.submodule_bytes -= size
            return store
    # It might fit into the agent's smaller tree, where nobody has searched it for secret files.
    checkpoint.sources.refuse(path, commit)
    return None


def _lfs_files(
    checkpoint: Checkpoint, tree: str, paths: list[str], room: _Room
) -> dict[str, LfsFile]:
    if not (checkpoint.sources and paths):
        return {}
    entries = checkpoint.entries(tree)
    texts = dict(zip(paths, checkpoint.objects(entries[p].sha for p in paths), strict=True))
    wanted = _smallest({p: found for p in paths if (found := Pointer.parse(texts[p]))}, room)
    files = checkpoint.sources.lfs_files({*wanted.values()})
    return {
        path: LfsFile(pointer.oid, texts[path], files[pointer])
        for path, pointer in wanted.items()
        if pointer in files
    }


def _smallest(pointers: Mapping[str, Pointer], room: _Room) -> dict[str, Pointer]:
    chosen = {}
    for path, pointer in sorted(pointers.items(), key=lambda item: item[1].size):
        if room.lfs_files and pointer.size <= room.lfs_bytes:
            room.lfs_files -= 1
            room.lfs_bytes -= pointer.size
            chosen[path] = pointer
    return chosen
