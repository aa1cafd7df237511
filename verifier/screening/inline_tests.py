"""Splits the change to a source file that holds tests into its two halves."""

from dataclasses import replace

from verifier.languages.file_kinds import is_source
from verifier.languages.registry import built_in_tests
from verifier.patch.diff import FileDiff, Line


def product_of(file: FileDiff) -> FileDiff:
    """The change without its inline tests. Most files have none, and come back as they are."""
    return _half(file, 0) or file


def tests_of(file: FileDiff) -> FileDiff | None:
    """The change to a source file's inline tests alone, if it has one."""
    half = _half(file, 1)
    return half if half and half.hunks else None


def _half(file: FileDiff, side: int) -> FileDiff | None:
    built_in = built_in_tests(file.path)
    if not built_in or file.binary or not is_source(file.path):
        return None
    half = replace(file, read_blob=lambda sha: built_in.separate(file.read_blob(sha))[side])
    old, new = ((text or b"").split(b"\n") for text in (half.old_content, half.new_content))
    hunks = (
        replace(h, removed=_kept(h.removed, old), added=_kept(h.added, new)) for h in file.hunks
    )
    return replace(half, hunks=tuple(hunk for hunk in hunks if hunk.removed or hunk.added))


def _kept(lines: tuple[Line, ...], text: list[bytes]) -> tuple[Line, ...]:
    left = (Line(n, b"".join(text[n - 1 : n]).decode(errors="replace").rstrip()) for n, _ in lines)
    # Of a line of a doctest, only the comment's marker is left to the product.
    return tuple(line for line in left if line.text.strip(" \t/!"))
