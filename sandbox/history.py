"""The part of a commit's past that a container gets: its ancestors, and the tags on them.

Nothing else is packed, so no container can read a commit that came after its base.
"""

import fcntl
import hashlib
import os
import tarfile
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import IO

from sandbox.checkpoint import Checkpoint
from sandbox.errors import GitError
from sandbox.git import git
from sandbox.limits import MB

# What the past may add to the base's own files. Twice as much is spent to reach the nearest tag.
HISTORY_BYTES = 32 * MB
MAX_COMMITS = 10_000
_KEPT_ARCHIVES = 6
_KEPT_TAG_LISTS = 50


@dataclass(frozen=True)
class Tag:
    name: str
    # The tag's own object if it is annotated, and otherwise the commit.
    sha: str
    commit: str


@dataclass(frozen=True)
class Span:
    """Some of a commit's ancestors."""

    # Each commit comes before its parents. A shallow commit has none here.
    parents: Mapping[str, Sequence[str]]
    shallow: Collection[str]

    def newest(self, count: int) -> "Span":
        """The first `count` commits, with their other parents as the shallow boundary."""
        order = list(self.parents)
        kept = {commit: self.parents[commit] for commit in order[:count]}
        edge = {parent for parents in kept.values() for parent in parents} - kept.keys()
        boundary = sorted(edge) if kept else order[:1]
        roots = {c for c in boundary if c in self.parents and not self.parents[c]}
        parents = kept | dict.fromkeys(boundary, ())
        shallow = {*boundary} - roots | {commit for commit in self.shallow if commit in parents}
        return Span(parents, shallow)


def affordable(costs: Sequence[int], to_nearest_tag: int, budget: int) -> int:
    """Return how many commits to keep, given the bytes that each adds to those before it."""
    totals = list(accumulate(costs))
    if to_nearest_tag <= bisect_right(totals, 2 * budget):
        return max(to_nearest_tag, bisect_right(totals, budget))
    return bisect_right(totals, budget)


class History:
    def __init__(self, checkpoint: Checkpoint, commit: str) -> None:
        self.checkpoint = checkpoint
        self.commit = commit
        self._directory = checkpoint.path / "history"
        self._directory.mkdir(exist_ok=True)

    @contextmanager
    def archive(self) -> Iterator[tarfile.TarFile]:
        with self.stream() as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            yield archive

    def stream(self) -> IO[bytes]:
        """Open a tar of the files of a git directory that hold the history. It is built once."""
        path = self._directory / f"{self.key()}.tar"
        with (self._directory / "in-use").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                self._build(path)
            path.touch()
            _keep_newest(self._directory, "*.tar", _KEPT_ARCHIVES)
            return path.open("rb")  # it stays readable if somebody else now removes it

    def key(self) -> str:
        """Changes when the history does: with the tags, or when a shallow copy is deepened."""
        facts = (self.commit, self._tag_list(), self._cut_at(), HISTORY_BYTES, MAX_COMMITS)
        return hashlib.sha256(ascii(facts).encode()).hexdigest()[:32]

    def widest(self) -> Span:
        """The most that a container could get, whatever the sizes and the tags."""
        options = ["--date-order", "--parents", f"--max-count={MAX_COMMITS}"]
        rows = map(str.split, self._lines("rev-list", *options, self.commit))
        return Span({row[0]: row[1:] for row in rows}, self._cut_at()).newest(MAX_COMMITS)

    def bounded(self) -> Span:
        span = self.widest()
        if len(span.parents) == 1:
            return span
        costs = self._costs(span)
        if sum(costs) <= HISTORY_BYTES:
            return span
        return span.newest(affordable(costs, self._to_nearest_tag(span), HISTORY_BYTES))

    def tags(self, span: Span) -> list[Tag]:
        shas = {name: sha for sha, name in (line.split(" ", 1) for line in self._tag_list())}
        peeled = [f"{sha}^{{}}" for sha in shas.values()]
        commits = self._lines("cat-file", "--batch-check=%(objectname)", stdin=peeled)
        tags = map(Tag, shas, shas.values(), commits)
        return [tag for tag in tags if tag.commit in span.parents]

    def set_tags(self, tags: Mapping[str, str]) -> None:
        """Give this commit's history tags of its own, since a rewritten one has none in git."""
        with self.checkpoint.scratch() as scratch:
            (scratch / "tags").write_bytes(_text([f"{sha} {name}" for name, sha in tags.items()]))
            (scratch / "tags").replace(self._directory / f"{self.commit}.tags")
        _keep_newest(self._directory, "*.tags", _KEPT_TAG_LISTS)

    def git_within(self, span: Span, *args: str, stdin: Sequence[str] = ()) -> bytes:
        """Run git as if the checkpoint's history ended where the span does."""
        with self.checkpoint.scratch() as scratch:
            (scratch / "shallow").write_bytes(_text(sorted(span.shallow)))
            env = {"GIT_SHALLOW_FILE": str(scratch / "shallow")}
            return git(self.checkpoint.path, *args, stdin=_text(stdin), env=env)

    def _build(self, path: Path) -> None:
        span = self.bounded()
        own_files = sum(entry.size for entry in self.checkpoint.entries(self.commit).values())
        count = len(span.parents)
        while not self._write(span, path, own_files + 3 * HISTORY_BYTES):
            # The costs were estimates: an object grows if it was a delta of one that is left out.
            count //= 2
            span = span.newest(count)

    def _write(self, span: Span, path: Path, limit: int) -> bool:
        tags = self.tags(span)
        with self.checkpoint.scratch() as scratch:
            packs = scratch / "git/objects/pack"
            packs.mkdir(parents=True)
            options = ["--quiet", "--revs", "--delta-base-offset", "--compression=1"]
            options.append("--window=4" if len(span.parents) > 1 else "--window=0")
            wanted = [self.commit, *(tag.sha for tag in tags)]
            self.git_within(span, "pack-objects", *options, str(packs / "pack"), stdin=wanted)
            size = sum(pack.stat().st_size for pack in packs.glob("*.pack"))
            if size > limit and len(span.parents) > 1:
                return False
            refs = [f"{tag.sha} refs/tags/{tag.name}" for tag in tags]
            for name, lines in (("packed-refs", refs), ("shallow", sorted(span.shallow))):
                if lines:
                    (scratch / "git" / name).write_bytes(_text(lines))
            with (scratch / "history.tar").open("wb") as stream:
                with tarfile.open(fileobj=stream, mode="w") as archive:
                    for file in filter(Path.is_file, (scratch / "git").rglob("*")):
                        archive.add(file, file.relative_to(scratch / "git"))
                stream.flush()
                os.fsync(stream.fileno())
            (scratch / "history.tar").replace(path)
        return True

    def _costs(self, span: Span) -> list[int]:
        """The bytes that each commit adds to the newer ones. The base's own files are free."""
        options = ["--objects", "--no-object-names", "--in-commit-order", "--date-order"]
        objects = self.git_within(span, "rev-list", *options, self.commit).decode().split()
        form = "--batch-check=%(objectsize:disk)"
        sizes = self._lines("cat-file", form, "--buffer", stdin=objects)
        costs, commit = dict.fromkeys(span.parents, 0), self.commit
        for sha, size in zip(objects, sizes, strict=True):
            commit = sha if sha in costs else commit
            costs[commit] += int(size)
        return [0, *list(costs.values())[1:]]

    def _to_nearest_tag(self, span: Span) -> int:
        """How many commits `git describe` needs in order to count its distance rightly."""
        position = {commit: index for index, commit in enumerate(span.parents)}
        tagged = (tag.commit for tag in self.tags(span))
        if (nearest := min(tagged, key=position.__getitem__, default=None)) is None:
            return 0
        since = self.git_within(span, "rev-list", "--boundary", self.commit, f"^{nearest}")
        return max((position[line.lstrip("-")] for line in since.decode().split()), default=0)

    def _tag_list(self) -> list[str]:
        with suppress(FileNotFoundError):
            return _split((self._directory / f"{self.commit}.tags").read_bytes())
        with suppress(GitError):  # a damaged tag must not stop a run
            return self._lines(
                "for-each-ref", "--format=%(objectname) %(refname:strip=2)", "refs/tags"
            )
        return []

    def _cut_at(self) -> list[str]:
        """Where the checkpoint's own history ends, if it was fetched from a shallow clone."""
        with suppress(FileNotFoundError):
            return (self.checkpoint.path / "shallow").read_text().split()
        return []

    def _lines(self, *args: str, stdin: Sequence[str] = ()) -> list[str]:
        return _split(git(self.checkpoint.path, *args, stdin=_text(stdin)))


def _text(lines: Sequence[str]) -> bytes:
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _split(text: bytes) -> list[str]:
    return os.fsdecode(text).split("\n")[:-1]


def _keep_newest(directory: Path, pattern: str, count: int) -> None:
    with suppress(FileNotFoundError):  # somebody else is doing the same
        for path in sorted(directory.glob(pattern), key=os.path.getmtime)[:-count]:
            path.unlink()
