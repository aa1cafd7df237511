"""A patch may delete or replace a file of any size, so the base's largest files are never read."""

from collections.abc import Iterable

from sandbox.checkpoint import ABSENT, Change, Checkpoint, Entry
from sandbox.limits import MAX_CHANGED_BYTES, MAX_CHANGED_FILE_BYTES
from verifier.patch.paths import quoted


def readable_base(
    checkpoint: Checkpoint, base: str, changes: Iterable[Change]
) -> tuple[str, dict[str, Entry]]:
    """The base without the changed files that are too large to read, and those files."""
    unread = _too_large(changes)
    return checkpoint.overlay(base, dict.fromkeys(unread)) if unread else base, unread


def write_patch(checkpoint: Checkpoint, base: str, tree: str, *, binary: bool = True) -> bytes:
    """A patch for `git apply`. It deletes a large file by its hash, and does not quote it."""
    readable, unread = readable_base(checkpoint, base, checkpoint.changes(base, tree))
    deletions = b"".join(map(_deletion, unread.values()))
    return deletions + checkpoint.diff(readable, tree, binary=binary)


def _too_large(changes: Iterable[Change]) -> dict[str, Entry]:
    # Each limit is twice the new version's, so that a file which is only trimmed keeps its diff.
    unread, room = {}, 2 * MAX_CHANGED_BYTES
    for entry in sorted((each.old for each in changes if each.old), key=lambda entry: entry.size):
        room -= entry.size
        if room < 0 or entry.size > 2 * MAX_CHANGED_FILE_BYTES:
            unread[entry.path] = entry
    return unread


def _deletion(entry: Entry) -> bytes:
    old, new = (quoted(f"{side}/{entry.path}") for side in "ab")
    facts = f"deleted file mode {entry.mode}\nindex {entry.sha}..{ABSENT}".encode()
    return b"diff --git %b %b\n%b\nBinary files %b and /dev/null differ\n" % (old, new, facts, old)
