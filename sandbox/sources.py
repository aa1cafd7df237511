"""Where a checkpoint gets the content that git keeps elsewhere: submodules and Git LFS files."""

import hashlib
import os
import re
import shutil
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sandbox.checkpoint import Checkpoint
from sandbox.errors import GitError
from sandbox.git import git
from sandbox.limits import MB
from sandbox.pointer import Pointer

_FETCH_SECONDS = 180
_LARGEST_STORE_BYTES = 1024 * MB
_UNUSED_SECONDS = 14 * 86_400


class Sources(ABC):
    """Fetches on first use. An answer stands, so that all the containers of a run agree."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self._lock = threading.Lock()
        self._submodules: dict[tuple[str, str], Checkpoint | None] = {}
        self._files: dict[Pointer, Path | None] = {}

    @abstractmethod
    def fetch_submodule(self, path: str, commit: str) -> Checkpoint | None:
        """Return the `store` that now holds the commit, or None if it may not or cannot be read."""

    @abstractmethod
    def download(self, pointers: Collection[Pointer]) -> Iterator[tuple[Pointer, Iterable[bytes]]]:
        """Yield the content of those that can be had. It is checked against its pointer."""

    def submodule(self, path: str, commit: str) -> Checkpoint | None:
        with self._lock:
            if (path, commit) not in self._submodules:
                self._submodules[path, commit] = self.fetch_submodule(path, commit)
            return self._submodules[path, commit]

    def refuse(self, path: str, commit: str) -> None:
        """Leave a submodule out from now on."""
        with self._lock:
            self._submodules[path, commit] = None

    def lfs_files(self, pointers: Collection[Pointer]) -> dict[Pointer, Path]:
        with self._lock:
            if new := {pointer for pointer in pointers if pointer not in self._files}:
                self._fetch_files(new)
            return {pointer: file for pointer in pointers if (file := self._files[pointer])}

    def store(self, name: str) -> Checkpoint:
        """Each submodule has a repository of its own, so that its entry can name nothing else."""
        folder = hashlib.sha256(os.fsencode(name)).hexdigest()[:32]
        return self.checkpoint.beside(f"modules/{folder}.git", _FETCH_SECONDS)

    def fetch_into(
        self, store: Checkpoint, source: str | Path, commit: str, token: str | None = None
    ) -> bool:
        if store.is_fetched(commit):
            return True
        with suppress(GitError):
            store.fetch(source, commit, token, depth=1)
        with suppress(FileNotFoundError):
            if sum(map(os.path.getsize, store.path.glob("objects/*/*"))) > _LARGEST_STORE_BYTES:
                shutil.rmtree(store.path, ignore_errors=True)
        return store.is_fetched(commit)

    def _fetch_files(self, pointers: Collection[Pointer]) -> None:
        directory = self.checkpoint.path / "lfs"
        directory.mkdir(exist_ok=True)
        files = {pointer: directory / f"{pointer.oid}-{pointer.size}" for pointer in pointers}
        if absent := [pointer for pointer, file in files.items() if not file.exists()]:
            for pointer, chunks in self.download(absent):
                with self.checkpoint.scratch() as scratch:
                    if _write_checked(scratch / "file", pointer, chunks):
                        (scratch / "file").replace(files[pointer])
        for pointer, file in files.items():
            self._files[pointer] = None
            with suppress(FileNotFoundError):
                os.utime(file)
                self._files[pointer] = file
        for file in directory.iterdir():
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > _UNUSED_SECONDS:
                    file.unlink()


def declared_submodules(checkpoint: Checkpoint, commit: str) -> dict[str, tuple[str, str]]:
    """Return the name and the address that a commit's .gitmodules gives to each path."""
    options = ["--no-includes", "--list", "-z", "--blob", f"{commit}:.gitmodules"]
    try:
        records = os.fsdecode(git(checkpoint.path, "config", *options)).split("\0")
    except GitError:
        return {}
    values = {key: value for key, _, value in (record.partition("\n") for record in records)}
    names = (found[1] for key in values if (found := re.fullmatch(r"submodule\.(.+)\.path", key)))
    return {
        values[f"submodule.{name}.path"].rstrip("/"): (
            name,
            values.get(f"submodule.{name}.url", ""),
        )
        for name in names
    }


def _write_checked(path: Path, pointer: Pointer, chunks: Iterable[bytes]) -> bool:
    digest = hashlib.sha256()
    with path.open("wb") as stream:
        for chunk in chunks:
            if stream.tell() + len(chunk) > pointer.size:
                return False
            digest.update(chunk)
            stream.write(chunk)
        stream.flush()
        os.fsync(stream.fileno())
        return (digest.hexdigest(), stream.tell()) == (pointer.oid, pointer.size)
