"""Submodules and Git LFS files from the user's own clone. Nothing is fetched over the network."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sandbox.checkpoint import Checkpoint
from sandbox.pointer import Pointer
from sandbox.snapshot import is_safe
from sandbox.sources import Sources, declared_submodules


class CloneSources(Sources):
    def __init__(self, checkpoint: Checkpoint, head: str, root: Path, storage: Path) -> None:
        """`root` is the work tree, and `storage` its git directory."""
        super().__init__(checkpoint)
        self._head, self._root, self._storage = head, root, storage

    def fetch_submodule(self, path: str, commit: str) -> Checkpoint | None:
        # Git keeps a submodule under its name, even once it is no longer checked out.
        name, _ = declared_submodules(self.checkpoint, self._head).get(path, (path, ""))
        places = [_git_directory(self._root / path)] if is_safe(path) else []
        places += [self._storage / "modules" / name] if is_safe(name) else []
        for place in places:
            if (place / "HEAD").is_file():
                store = self.store(path)
                if self.fetch_into(store, place, commit):
                    store.sources = CloneSources(store, commit, self._root / path, place)
                    return store
        return None

    def download(self, pointers: Collection[Pointer]) -> Iterator[tuple[Pointer, Iterable[bytes]]]:
        for pointer in pointers:
            oid = pointer.oid
            file = self._storage / "lfs/objects" / oid[:2] / oid[2:4] / oid
            try:
                data = file.read_bytes() if file.stat().st_size == pointer.size else b""
            except OSError:
                continue
            yield pointer, [data]


def _git_directory(work_tree: Path) -> Path:
    with suppress(OSError, ValueError):  # it is a file only if the repository is kept elsewhere
        return work_tree / (work_tree / ".git").read_text().removeprefix("gitdir: ").strip()
    return work_tree / ".git"
