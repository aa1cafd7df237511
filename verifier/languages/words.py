"""Splits code in any language into its words, leaving out comments and layout."""

import re
from collections.abc import Callable

from verifier.patch.paths import names, suffix_of

_HASH_COMMENTS = names(
    ".py .pyi .pyw .pyx .pxd .rb .pl .pm .r .jl .ex .exs .sh .bash .zsh .fish .ps1 .nim"
)
_DASH_COMMENTS = names(".sql .lua .hs")
_CODE = r"""\\.|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|[\w$]+|\S"""


def words_by_line(
    path: str, content: bytes, normalise: Callable[[str], str] = str
) -> dict[int, list[str]]:
    """A string that spans lines gives a word to each. A word that normalises to "" is dropped."""
    text = content.decode(errors="replace")
    words: dict[int, list[str]] = {}
    number, position = 1, 0
    for found in re.finditer(f"(?s)({comment_pattern(path)})|{_CODE}", text):
        number += text.count("\n", position, found.start())
        position = found.start()
        if found[1] is None and (word := normalise(found[0])):
            for offset, part in enumerate(word.split("\n")):
                words.setdefault(number + offset, []).append(part)
    return words


def comment_pattern(path: str) -> str:
    """A regular expression for one comment, in which a dot must also match a newline."""
    if suffix_of(path) in _HASH_COMMENTS:
        return r"(?<!\S)#[^\n]*"
    if suffix_of(path) in _DASH_COMMENTS:
        return r"--[^\n]*"
    return r"//[^\n]*|/\*.*?\*/"


def flat(words: dict[int, list[str]]) -> list[str]:
    return [word for line in words.values() for word in line]
