"""Splits code in any language into its words, leaving out comments and layout."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache

from verifier.patch.diff import DiffHunk, FileDiff
from verifier.patch.paths import names, suffix_of

_HASH_COMMENTS = names(
    ".py .pyi .pyw .pyx .pxd .rb .pl .pm .r .jl .ex .exs .sh .bash .zsh .fish .ps1 .nim"
)
_DASH_COMMENTS = names(".sql .lua .hs")
_LINE_COMMENT, _BLOCK_COMMENT = r"//[^\n]*", r"/\*.*?\*/"
_CODE = r"""\\.|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+'|`(?:\\.|[^`\\])*+`|[\w$]+|\S"""

# Each line's words, by its number.
Words = Mapping[int, Sequence[str]]


@lru_cache(maxsize=8)  # both versions of each file whose hunks are being undone
def words_by_line(path: str, content: bytes, normalise: Callable[[str], str] = str) -> Words:
    """A string that spans lines gives a word to each. A word that normalises to "" is dropped."""
    text = content.decode(errors="replace")
    words: dict[int, list[str]] = {}
    number, position = 1, 0
    for found in _comments_and_words(text, comment_pattern(path)):
        number += text.count("\n", position, found.start())
        position = found.start()
        if found[1] is None and (word := normalise(found[0])):
            for offset, part in enumerate(word.split("\n")):
                words.setdefault(number + offset, []).append(part)
    return words


def words_of(file: FileDiff, normalise: Callable[[str], str] = str) -> tuple[Words, Words]:
    """The old version's and the new one's."""
    before = words_by_line(file.path, file.old_content or b"", normalise)
    return before, words_by_line(file.path, file.new_content or b"", normalise)


def comment_pattern(path: str) -> str:
    """A regular expression for one comment, in which a dot must also match a newline."""
    if suffix_of(path) in _HASH_COMMENTS:
        return r"(?<!\S)#[^\n]*"
    if suffix_of(path) in _DASH_COMMENTS:
        return r"--[^\n]*"
    return f"{_LINE_COMMENT}|{_BLOCK_COMMENT}"


def flat(words: Words) -> list[str]:
    return [word for line in words.values() for word in line]


def words_on(lines: range, words: Words) -> list[str]:
    return [word for number in lines for word in words.get(number, ())]


def alters_words(file: FileDiff, hunk: DiffHunk, before: Words, after: Words) -> bool:
    """Reads on to the hunks on either side, since one may open or close a comment around those."""
    at = bisect_left(file.hunks, hunk.new_start, key=lambda each: each.new_start)
    first = file.hunks[at - 1].new_lines.stop if at else 1
    if at + 1 < len(file.hunks):
        below = file.hunks[at + 1].new_start - hunk.new_lines.stop
    else:
        below = (file.new_content or b"").count(b"\n") + 2 - hunk.new_lines.stop
    above = hunk.new_start - first
    old, new = (range(s.start - above, s.stop + below) for s in (hunk.old_lines, hunk.new_lines))
    return words_on(old, before) != words_on(new, after)


def _comments_and_words(text: str, comment: str) -> Iterator[re.Match[str]]:
    for found in re.finditer(f"(?s)({comment})|{_CODE}", text):
        yield found
        # This comment never ends, so neither does a later one. Each would be read to the end.
        if found[0] == "/" and text.startswith("*", found.end()) and _BLOCK_COMMENT in comment:
            yield from re.compile(f"(?s)({_LINE_COMMENT})|{_CODE}").finditer(text, found.end())
            return
