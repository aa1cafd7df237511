"""The size guard. It comes before all else that reads a patch, and so bounds what that costs."""

from collections.abc import Iterator, Sequence

from sandbox.checkpoint import Change, Checkpoint
from sandbox.limits import MAX_CHANGED_BYTES, MAX_CHANGED_FILE_BYTES
from verifier.evidence.document import Finding
from verifier.languages.file_kinds import is_lock_file
from verifier.patch.large_files import readable_base
from verifier.patch.paths import printable

MAX_FILES = 1_000
MAX_LINES = 100_000
MAX_LINES_WITH_LOCKS = 1_000_000


def oversized(checkpoint: Checkpoint, base: str, tree: str) -> list[Finding]:
    """The trees' listings decide if they can. If not, git counts lines, and we read none."""
    changes = checkpoint.changes(base, tree)
    if findings := list(_by_listing(changes)):
        return findings
    most_lines = sum(entry.size + 1 for each in changes for entry in (each.old, each.new) if entry)
    if len(changes) <= MAX_FILES and most_lines <= MAX_LINES:
        return []
    readable, unread = readable_base(checkpoint, base, changes)
    lines = dict.fromkeys(unread, 0) | checkpoint.changed_lines(readable, tree)
    unlocked = {path: count for path, count in lines.items() if not is_lock_file(path)}
    return [*_over(len(lines), MAX_FILES, "files")] + (
        [*_over_in_all(unlocked, MAX_LINES, "lines")]
        or [*_over_in_all(lines, MAX_LINES_WITH_LOCKS, "lines, lock files included")]
    )


def _by_listing(changes: Sequence[Change]) -> Iterator[Finding]:
    sizes = {change.path: change.new.size for change in changes if change.new}
    # A rename counts once, and each deleted file may be one half of a rename.
    if max(len(sizes), sum(change.old is not None for change in changes)) > MAX_FILES:
        yield from _over(len(changes), MAX_FILES, "files")
    yield from _over_in_all(sizes, MAX_CHANGED_BYTES, "bytes of files")
    for path, size in sizes.items():
        if size > MAX_CHANGED_FILE_BYTES:
            message = f"The file has {size:,} bytes; the limit is {MAX_CHANGED_FILE_BYTES:,}."
            yield Finding(guard="size", message=message, path=printable(path))


def _over_in_all(by_path: dict[str, int], limit: int, unit: str) -> Iterator[Finding]:
    """Names the file that adds most to the sum."""
    largest = max(by_path, key=by_path.__getitem__, default="")
    return _over(sum(by_path.values()), limit, unit, printable(largest))


def _over(count: int, limit: int, unit: str, path: str | None = None) -> Iterator[Finding]:
    if count > limit:
        message = f"The patch changes {count:,} {unit}; the limit is {limit:,}."
        yield Finding(guard="size", message=message, path=path)
