"""The difference between two trees, file by file and hunk by hunk."""

import codecs
import io
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from threading import Event
from typing import Literal, NamedTuple

from unidiff.patch import PatchSet

from sandbox.checkpoint import SUBMODULE, SYMLINK, Checkpoint, Entry
from sandbox.errors import raise_if
from sandbox.git import diff_texts
from verifier.evidence.document import ChangedFile
from verifier.patch.large_files import readable_base
from verifier.patch.paths import printable

Status = Literal["added", "modified", "deleted", "renamed"]

# Files up to this size in all are read by one process, and any others by one each.
_READ_TOGETHER_BYTES = 16_000_000


class Line(NamedTuple):
    number: int
    text: str  # without its line ending


@dataclass(frozen=True)
class DiffHunk:
    """One run of changed lines, with no context.

    Starts count from 1. On a side with no lines, the start is the line that follows the gap.
    """

    old_start: int
    new_start: int
    removed: tuple[Line, ...]
    added: tuple[Line, ...]

    @property
    def old_lines(self) -> range:
        return range(self.old_start, self.old_start + len(self.removed))

    @property
    def new_lines(self) -> range:
        return range(self.new_start, self.new_start + len(self.added))


@dataclass(frozen=True)
class FileDiff:
    old: Entry | None
    new: Entry | None
    binary: bool
    hunks: tuple[DiffHunk, ...]
    read_blob: Callable[[str], bytes] = field(repr=False, compare=False)
    # The old version was too large to read, and counts as empty.
    unread: bool = False
    # Raises Cancelled once the run is. Asking for content calls it, and so must any long loop.
    stop_if_cancelled: Callable[[], None] = field(default=lambda: None, repr=False, compare=False)

    @property
    def path(self) -> str:
        """The new name, or the old one of a deleted file."""
        return self.paths[-1]

    @property
    def old_path(self) -> str | None:
        """The name before a rename; otherwise None."""
        return self.paths[0] if self.status == "renamed" else None

    @property
    def paths(self) -> tuple[str, ...]:
        """Every name that the change touches: two for a rename."""
        return tuple(dict.fromkeys(entry.path for entry in (self.old, self.new) if entry))

    @property
    def status(self) -> Status:
        if self.old is None:
            return "added"
        if self.new is None:
            return "deleted"
        return "modified" if self.old.path == self.new.path else "renamed"

    @property
    def old_mode(self) -> str | None:
        return self.old.mode if self.old else None

    @property
    def new_mode(self) -> str | None:
        return self.new.mode if self.new else None

    @cached_property
    def added(self) -> tuple[Line, ...]:
        return tuple(line for hunk in self.hunks for line in hunk.added)

    @cached_property
    def removed(self) -> tuple[Line, ...]:
        return tuple(line for hunk in self.hunks for line in hunk.removed)

    @property
    def old_content(self) -> bytes | None:
        """None where there is no file, or a submodule."""
        self.stop_if_cancelled()
        return self._old_content

    @property
    def new_content(self) -> bytes | None:
        self.stop_if_cancelled()
        return self._new_content

    def without(self, *hunks: DiffHunk) -> bytes:
        """The new content with these hunks undone, byte for byte."""
        old = io.BytesIO(self.old_content or b"").readlines()
        new = io.BytesIO(self.new_content or b"").readlines()
        lines, kept_from = [], 0
        for hunk in sorted(hunks, key=lambda hunk: hunk.new_start):
            start, old_start = hunk.new_start - 1, hunk.old_start - 1
            lines += new[kept_from:start] + old[old_start : old_start + len(hunk.removed)]
            kept_from = start + len(hunk.added)
        return b"".join(lines + new[kept_from:])

    @cached_property
    def _old_content(self) -> bytes | None:
        return b"" if self.old and self.unread else self._content(self.old)

    @cached_property
    def _new_content(self) -> bytes | None:
        return self._content(self.new)

    def _content(self, entry: Entry | None) -> bytes | None:
        return self.read_blob(entry.sha) if entry and entry.mode != SUBMODULE else None


@dataclass(frozen=True)
class Diff:
    files: tuple[FileDiff, ...]
    # Every symbolic link of a tree, changed or not, with its target. Read only when needed.
    old_links: Callable[[], dict[str, str]] = field(default=dict, repr=False, compare=False)
    new_links: Callable[[], dict[str, str]] = field(default=dict, repr=False, compare=False)
    old_entries: Callable[[], Mapping[str, Entry]] = field(default=dict, repr=False, compare=False)
    # Made from the trees' listings alone, so its files have no hunks.
    only_listed: bool = False

    @property
    def paths(self) -> list[str]:
        return sorted({path for file in self.files for path in file.paths})

    def changed_files(self, planned: Collection[str] | None = None) -> list[ChangedFile]:
        """The files as the evidence lists them. A planned directory covers what is in it."""
        return [
            ChangedFile(
                path=printable(file.path),
                status=file.status,
                old_path=file.old_path and printable(file.old_path),
                added=len(file.added),
                removed=len(file.removed),
                binary=file.binary,
                unread=file.unread,
                outside_plan=planned is not None and not _in_plan(file, planned),
            )
            for file in self.files
        ]


def read_diff(
    checkpoint: Checkpoint, old_tree: str, new_tree: str, cancelled: Event | None = None
) -> Diff:
    """Names and modes come from the trees; git's text supplies only renames and hunks."""
    changes = {change.path: change for change in checkpoint.changes(old_tree, new_tree)}
    readable, unread = readable_base(checkpoint, old_tree, changes.values())
    text = checkpoint.diff(readable, new_tree, context=0, renames=True, binary=False)
    stop = partial(raise_if, cancelled or Event())
    files: dict[str, FileDiff] = {}
    together = cache(lambda: _read_together(checkpoint, files.values()))

    def read_blob(sha: str) -> bytes:
        return together()[sha] if sha in together() else checkpoint.blob(sha)

    for section in (b"\n" + text).split(b"\ndiff --git ")[1:]:
        stop()
        header, marker, body = section.partition(b"\n@@ ")
        old_path, new_path = _names(header)
        hunks = tuple(_hunks(marker.lstrip() + body))
        binary = b"\nBinary files " in header
        if earlier := files.get(new_path):
            # Git writes a file that becomes a link, or the reverse, as a deletion and an addition.
            removed = earlier.removed
            added = tuple(line for hunk in hunks for line in hunk.added)
            binary = binary or earlier.binary
            hunks = () if binary else (DiffHunk(1, 1, removed, added),)
        old, new = changes[old_path].old, changes[new_path].new
        files[new_path] = FileDiff(old, new, binary, hunks, read_blob, old_path in unread, stop)
    for path in unread.keys() - files.keys():
        files[path] = FileDiff(unread[path], None, True, (), read_blob, True, stop)
    return Diff(
        files=tuple(files[path] for path in sorted(files)),
        old_links=lambda: _links(checkpoint, old_tree),
        new_links=lambda: _links(checkpoint, new_tree),
        old_entries=lambda: checkpoint.entries(old_tree),
    )


def list_diff(checkpoint: Checkpoint, old_tree: str, new_tree: str) -> Diff:
    """The changed files of a patch that is too large to read. A rename shows as two files."""
    files = tuple(
        FileDiff(change.old, change.new, False, (), checkpoint.blob, unread=True)
        for change in checkpoint.changes(old_tree, new_tree)
    )
    return Diff(files, old_entries=lambda: checkpoint.entries(old_tree), only_listed=True)


def differing_spans(old: Sequence[str], new: Sequence[str]) -> list[tuple[slice, slice]]:
    """Where two sequences differ. Git finds that, as difflib takes cubic time on repeated items."""
    if set(old).isdisjoint(new):
        return [(slice(0, len(old)), slice(0, len(new)))]
    numbers = {item: number for number, item in enumerate([*old, *new])}
    texts = (b"".join(b"%d\n" % numbers[item] for item in side) for side in (old, new))
    _, mark, rest = diff_texts(*texts).partition("@@")  # without the header that names the files
    return [
        (_from_zero(hunk.old_lines), _from_zero(hunk.new_lines))
        for hunk in _hunks((mark + rest).encode())
    ]


def _from_zero(lines: range) -> slice:
    return slice(lines.start - 1, lines.stop - 1)


def unquote(name: bytes) -> str:
    """A file name as git writes it: plain, or in quotes with C escapes."""
    if len(name) > 1 and name.startswith(b'"') and name.endswith(b'"'):
        name = codecs.decode(name[1:-1], "unicode_escape").encode("latin-1")
    return os.fsdecode(name)  # as the checkpoint reads names, whatever the locale


def _names(header: bytes) -> tuple[str, str]:
    if renamed := re.search(rb"\nrename from (.*)\nrename to (.*)", header):
        return unquote(renamed[1]), unquote(renamed[2])
    # "a/NAME b/NAME": the halves are equally long, whatever spaces the name holds.
    both = header.partition(b"\n")[0]
    path = unquote(both[: len(both) // 2]).removeprefix("a/")
    return path, path


def _hunks(body: bytes) -> Iterator[DiffHunk]:
    if not body:
        return
    # Lines end at "\n" alone, as git counts them: not at a form feed or a lone carriage return.
    text = io.StringIO("--- a\n+++ b\n" + body.decode("utf-8", "replace"), newline="\n")
    for hunk in PatchSet(text)[0]:
        old_start = hunk.source_start + (hunk.source_length == 0)
        new_start = hunk.target_start + (hunk.target_length == 0)
        yield DiffHunk(
            old_start,
            new_start,
            removed=_numbered([line.value for line in hunk if line.is_removed], old_start),
            added=_numbered([line.value for line in hunk if line.is_added], new_start),
        )


def _numbered(texts: list[str], start: int) -> tuple[Line, ...]:
    return tuple(
        Line(number, text.removesuffix("\n").removesuffix("\r"))
        for number, text in enumerate(texts, start)
    )


def _read_together(checkpoint: Checkpoint, files: Iterable[FileDiff]) -> dict[str, bytes]:
    entries = [e for f in files if not (f.binary or f.unread) for e in (f.old, f.new) if e]
    chosen, room = [], _READ_TOGETHER_BYTES
    for entry in sorted(entries, key=lambda entry: entry.size):
        room -= entry.size
        if room >= 0 and entry.mode != SUBMODULE:
            chosen.append(entry.sha)
    return dict(zip(chosen, checkpoint.objects(chosen), strict=True))


def _links(checkpoint: Checkpoint, tree: str) -> dict[str, str]:
    links = {path: e.sha for path, e in checkpoint.entries(tree).items() if e.mode == SYMLINK}
    return dict(zip(links, map(os.fsdecode, checkpoint.objects(links.values())), strict=True))


def _in_plan(file: FileDiff, planned: Collection[str]) -> bool:
    names = [name.removeprefix("./").rstrip("/") for name in planned]
    return any(f"{path}/".startswith(f"{name}/") for path in file.paths for name in names)
