"""A checkpoint: the app's own bare git repository, which holds commits and trees and diffs them.

It has no work tree, so a project's untrusted files are never checked out on the host.
"""

import base64
import fcntl
import hashlib
import os
import re
import tempfile
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from types import MappingProxyType
from typing import IO, Protocol

from sandbox.errors import Cancelled, FetchFailed, GitError, PatchDoesNotApply
from sandbox.git import FetchLimits, git, git_fetch
from sandbox.limits import MAX_CHANGED_FILE_BYTES
from sandbox.packing import pack_if_due
from sandbox.pointer import Pointer

REGULAR, EXECUTABLE, SYMLINK, SUBMODULE = "100644", "100755", "120000", "160000"

ABSENT = "0" * 40
_OBJECT_ID = re.compile(r"[0-9a-f]{40}")
_UNCOMPRESSED = {"GIT_CONFIG_PARAMETERS": "'core.looseCompression=0'"}
# Git would otherwise hold each file of up to 512 MB in memory as it is sent and received.
_STREAM_LARGE_FILES = f"core.bigFileThreshold={MAX_CHANGED_FILE_BYTES}"
# The source of a local fetch is the user's repository, so their safe.directory setting applies.
# Compressing its loose objects for a pipe would take most of the fetch's time.
_USERS_UPLOAD_PACK = (
    "env -u GIT_CONFIG_GLOBAL -u GIT_CONFIG_NOSYSTEM "
    f"git -c pack.compression=0 -c {_STREAM_LARGE_FILES} upload-pack"
)


class FetchInProgress(FetchFailed):
    """Somebody else is fetching into the checkpoint, and has not finished in time."""


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    mode: str
    sha: str
    size: int


@dataclass(frozen=True, slots=True)
class File:
    data: bytes
    mode: str = REGULAR

    @property
    def sha(self) -> str:
        header = b"blob %d\0" % len(self.data)
        return hashlib.sha1(header + self.data, usedforsecurity=False).hexdigest()


@dataclass(frozen=True, slots=True)
class Change:
    path: str
    old: Entry | None
    new: Entry | None


class ContentSources(Protocol):
    """See `sandbox.sources`."""

    def submodule(self, path: str, commit: str) -> "Checkpoint | None": ...

    def refuse(self, path: str, commit: str) -> None: ...

    def lfs_files(self, pointers: Collection[Pointer]) -> dict[Pointer, Path]: ...


class Checkpoint:
    """Safe to share between threads and processes. Trees and commits are hex ids."""

    def __init__(self, path: Path, limits: FetchLimits | None = None) -> None:
        self.path = path.absolute()
        self._limits = limits or FetchLimits()
        # Whoever opens the checkpoint says which submodules and Git LFS files its user may read.
        self.sources: ContentSources | None = None
        self._listing = lru_cache(maxsize=6)(self._list)
        self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
        if not (self.path / "ready").exists():
            with self._exclusive():
                self._git("init", "--bare", "--quiet", "--template=")
                # No ref points to the trees being verified, so git must not collect them.
                self._git("config", "gc.auto", "0")
                (self.path / "ready").touch()

    def beside(self, name: str, seconds: float) -> "Checkpoint":
        """Open another checkpoint in this one's folder, whose fetches take at most `seconds`."""
        seconds = min(seconds, self._limits.overall_seconds)
        limits = replace(self._limits, overall_seconds=seconds, lock_seconds=seconds)
        return Checkpoint(self.path / name, limits)

    def fetch(
        self, source: str | Path, ref: str, token: str | None = None, *, depth: int = 0
    ) -> str:
        """Fetch a ref or commit id from a URL or a local repository, and return its commit."""
        if self.is_fetched(ref):
            return ref
        with self._exclusive():
            if self.is_fetched(ref):  # another fetch got it while we waited for the lock
                return ref
            try:
                self._fetch(source, ref, token, *([f"--depth={depth}"] if depth else []))
            except GitError as error:
                raise FetchFailed(f"Could not fetch {ref}: {error}") from error
            commit = self._id("rev-parse", "--verify", "FETCH_HEAD^{commit}")
            self._mark_fetched(commit)
        return commit

    def adopt(self, commit: str) -> None:
        """Count a commit that we made as fetched."""
        with self._exclusive():
            self._mark_fetched(commit)

    def fetch_tags(self, source: str | Path, token: str | None = None) -> None:
        """Make the tags those of the source. Most projects work without them, so this may fail."""
        with suppress(GitError), self._exclusive():
            self._fetch(source, "+refs/tags/*:refs/tags/*", token, "--prune")

    def deepen(self, source: Path, commit: str) -> None:
        """If the source was a shallow clone, fetch whatever history it has gained since."""
        if (self.path / "shallow").exists():
            with suppress(GitError), self._exclusive():
                self._fetch(source, commit, None, "--unshallow")

    def tidy(self, seconds: float = 10) -> None:
        """Pack the objects if that is due. What takes longer is left for another time."""
        seconds = min(seconds, self._limits.overall_seconds)
        # In a shallow repository, packing and fetching need the same lock file of git's.
        alone = self._exclusive() if (self.path / "shallow").exists() else nullcontext()
        with suppress(FetchInProgress), alone:
            pack_if_due(self.path, replace(self._limits, overall_seconds=seconds))

    def is_fetched(self, commit: str) -> bool:
        """Return whether a fetch of the commit finished. `has` can be true after a partial one."""
        return bool(_OBJECT_ID.fullmatch(commit)) and (self.path / "refs/fetched" / commit).exists()

    def check(self) -> None:
        """Raise GitError if a crash or the disk has damaged the repository."""
        with self._exclusive():
            if locks := [*self.path.glob("*.lock"), *self.path.glob("refs/fetched/*.lock")]:
                raise GitError(f"A git that was killed left {locks[0].name} behind.")
            self._git("rev-list", "--quiet", "--objects", "--all")
            # Git syncs packs to disk, but not loose objects. `fsck` would also reject odd history.
            for loose in self.path.glob("objects/??/[0-9a-f]*"):
                try:
                    zlib.decompress(loose.read_bytes())
                except FileNotFoundError:  # it has just been packed
                    continue
                except zlib.error:
                    raise GitError(f"The object {loose.name} is cut short.") from None

    def tree_of(self, revision: str) -> str:
        return self._id("rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}")

    def committed_at(self, commit: str) -> datetime:
        seconds = self._id("log", "-1", "--format=%ct", commit, "--")
        return datetime.fromtimestamp(min(int(seconds or 0), int(time.time())), UTC)

    def has(self, tree: str) -> bool:
        try:
            self.entries(tree)
        except GitError:
            return False
        return True

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        flags = [part for parent in parents for part in ("-p", parent)]
        return self._id("commit-tree", tree, *flags, stdin=message.encode())

    def entries(self, tree: str) -> Mapping[str, Entry]:
        """Return every file of a tree or commit, by path."""
        return self._listing(tree if _OBJECT_ID.fullmatch(tree) else self.tree_of(tree))

    def blob(self, sha: str) -> bytes:
        return self._git("cat-file", "blob", sha)

    def objects(self, shas: Iterable[str]) -> Iterator[bytes]:
        """Yield the content of many objects, of any type."""
        wanted = "".join(f"{sha}\n" for sha in shas).encode()
        output, at = self._git("cat-file", "--batch=%(objectsize)", stdin=wanted), 0
        while at < len(output):
            start = output.index(b"\n", at) + 1
            end = start + int(output[at:start])
            yield output[start:end]
            at = end + 1

    def read(self, tree: str, path: str) -> bytes | None:
        entry = self.entries(tree).get(path)
        return None if entry is None or entry.mode == SUBMODULE else self.blob(entry.sha)

    def attributes(
        self, tree: str, paths: Collection[str], *names: str
    ) -> dict[str, dict[str, str]]:
        """Return the values that the tree's .gitattributes files give to each path."""
        if not paths:
            return {}
        listing = os.fsencode("".join(f"{path}\0" for path in paths))
        with self._index(tree) as index:
            found = self._git(
                "check-attr", "--cached", "-z", "--stdin", *names, stdin=listing, env=index
            )
        fields = os.fsdecode(found).split("\0")[:-1]
        values: dict[str, dict[str, str]] = {}
        for path, name, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            values.setdefault(path, {})[name] = value
        return values

    def changes(self, old: str, new: str) -> list[Change]:
        """Return the changed files, in path order. A rename is a deletion and an addition."""
        before, after = self.entries(old), self.entries(new)
        paths = sorted(p for p in before.keys() | after.keys() if before.get(p) != after.get(p))
        return [Change(path, before.get(path), after.get(path)) for path in paths]

    def diff(
        self, old: str, new: str, *, context: int = 3, renames: bool = True, binary: bool = True
    ) -> bytes:
        options = [f"--unified={context}", "--find-renames" if renames else "--no-renames"]
        if binary:
            options.append("--binary")
        return self._git("diff-tree", "-r", "--patch", *options, old, new)

    def changed_lines(self, old: str, new: str) -> dict[str, int]:
        """Count each changed file's added and removed lines. A renamed file has its new name."""
        counted = self._git("diff-tree", "-r", "-z", "--numstat", "--find-renames", old, new)
        fields, lines = iter(os.fsdecode(counted).split("\0")[:-1]), {}
        for record in fields:
            *counts, path = record.split("\t", 2)
            if not path:
                _, path = next(fields), next(fields)
            lines[path] = sum(int(count) for count in counts if count != "-")
        return lines

    def apply(self, tree: str, patch: bytes, *options: str) -> str:
        """Return the tree that results from `git apply` with these options."""
        if not patch or patch.isspace():
            return self.tree_of(tree)
        # Compressing would take most of the time in which a large patch is refused.
        storing = _UNCOMPRESSED if len(patch) > MAX_CHANGED_FILE_BYTES else {}
        with self._index(tree) as index:
            try:
                applying = ("apply", "--cached", "--whitespace=nowarn", *options)
                self._git(*applying, stdin=patch, env={**index, **storing})
            except GitError as error:
                cause = re.sub(r"(?m)^error: ", "", str(error)).replace("\n", "; ")
                raise PatchDoesNotApply(f"The patch does not apply: {cause}") from error
            return self._id("write-tree", env=index)

    def overlay(self, tree: str | None, files: Mapping[str, File | Entry | None]) -> str:
        """Return `tree`, or the empty tree, with these paths replaced. None deletes a path."""
        if blobs := [file.data for file in files.values() if isinstance(file, File)]:
            stream = b"".join(b"blob\ndata %d\n%b\n" % (len(data), data) for data in blobs)
            self._git("fast-import", "--quiet", stdin=stream)
        # Deletions go first, so that a file may take the place of a directory.
        records = [
            f"{file.mode} {file.sha}\t{path}\0" if file else f"0 {ABSENT}\t{path}\0"
            for path, file in sorted(files.items(), key=lambda item: item[1] is not None)
        ]
        with self._index(tree) as index:
            listing = os.fsencode("".join(records))
            self._git("update-index", "-z", "--index-info", stdin=listing, env=index)
            return self._id("write-tree", env=index)

    def pack(self, tree: str, known: str, directory: Path) -> None:
        """Write into `directory` a pack of the objects of `tree` that the tree `known` lacks."""
        wanted = f"{self.tree_of(tree)}\n^{self.tree_of(known)}\n".encode()
        options = ["--quiet", "--revs", "--window=0", "--compression=1"]
        self._git("pack-objects", *options, str(directory / "pack"), stdin=wanted)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yield a temporary directory on the same file system, as git renames files into place."""
        with tempfile.TemporaryDirectory(prefix="scratch-", dir=self.path) as directory:
            yield Path(directory)

    def _mark_fetched(self, commit: str) -> None:
        # The ref makes later fetches incremental, and marks this one as complete.
        self._git("update-ref", f"refs/fetched/{commit}", commit)

    def _fetch(self, source: str | Path, ref: str, token: str | None, *extra: str) -> None:
        options = ["--quiet", "--no-tags", "--update-shallow", "--no-auto-gc", *extra]
        if "://" not in str(source):
            source = Path(source).absolute()
            options.append(f"--upload-pack={_USERS_UPLOAD_PACK}")
        arguments = [*options, "--", str(source), ref]
        env = {**_credentials(token), "GIT_CONFIG_PARAMETERS": f"'{_STREAM_LARGE_FILES}'"}
        git_fetch(self.path, *arguments, env=env, limits=self._limits)

    def _list(self, tree: str) -> Mapping[str, Entry]:
        entries = {}
        for record in os.fsdecode(self._git("ls-tree", "-r", "-z", "-l", tree)).split("\0")[:-1]:
            facts, path = record.split("\t", 1)
            mode, _, sha, size = facts.split()
            entries[path] = Entry(path, mode, sha, int(size) if size.isdigit() else 0)
        return MappingProxyType(entries)

    @contextmanager
    def _index(self, tree: str | None) -> Iterator[Mapping[str, str]]:
        with self.scratch() as directory:
            env = {"GIT_INDEX_FILE": str(directory / "index")}
            self._git("read-tree", tree or "--empty", env=env)
            yield env

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        deadline = time.monotonic() + self._limits.lock_seconds
        with (self.path / "in-use").open("w") as lock:
            while not _try_to_lock(lock):
                if self._limits.cancelled.wait(0.02):
                    raise Cancelled()
                if time.monotonic() > deadline:
                    raise FetchInProgress("Another fetch of the repository is still under way.")
            yield

    def _git(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        return git(self.path, *args, stdin=stdin, env=env)

    def _id(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return self._git(*args, stdin=stdin, env=env).decode().strip()


def _try_to_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _credentials(token: str | None) -> Mapping[str, str]:
    """Return variables that give git the token, which keeps it out of URLs, arguments and files."""
    if token is None:
        return {}
    basic = base64.b64encode(f"x-access-token:{token}".encode()).decode()
    return {
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "http.extraHeader",
        "GIT_CONFIG_VALUE_0": f"Authorization: Basic {basic}",
    }
