"""Compares two versions of a file in any other language, by its words without its comments."""

import re
from collections.abc import Iterator

from verifier.patch import paths
from verifier.patch.changed_code import ChangedCode
from verifier.patch.diff import FileDiff

_HASH_COMMENTS = (
    ".py .pyi .pyw .pyx .pxd .rb .pl .pm .r .jl .ex .exs .sh .bash .zsh .fish .ps1 .nim"
)
_DASH_COMMENTS = ".sql .lua .hs"
_CODE = r"""\\.|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|[\w$]+|\S"""
_KEYWORDS = frozenset(
    """export default const let var function async class module exports import from type interface
    as else try finally do""".split()  # noqa: SIM905
)
_OPENS_FUNCTION = re.compile(r"\bfunction\b|=>|^\s*(?!(if|for|while|switch)\b)[\w$ ]+\(.*\).*\{")


def same_code(path: str, one: bytes, other: bytes) -> bool:
    return _flat(_words(path, one)) == _flat(_words(path, other))


def changed_code(file: FileDiff) -> ChangedCode:
    if paths.suffix_of(file.path) not in paths.JAVASCRIPT_SUFFIXES or file.new is None:
        # A file that is only added or deleted matters through some other changed file.
        return ChangedCode(file.path, opaque=file.status == "modified")
    before = _words(file.path, file.old_content or b"")
    after = _words(file.path, file.new_content or b"")
    text = (file.new_content or b"").decode(errors="replace").split("\n")
    added: set[int] = set()
    around: set[int] = set()
    for hunk in file.hunks:
        old = {line.number: before.get(line.number, []) for line in hunk.removed}
        new = {line.number: after.get(line.number, []) for line in hunk.added}
        if _flat(old) == _flat(new):
            continue
        lines = {number for number, words in new.items() if _names(words) or _literal(words)}
        added |= lines
        if not lines:
            around.update(_enclosing(text, hunk.new_start, hunk.removed[0].text if old else ""))
    known = set(_flat(before))
    # A line that starts by naming something new only declares or exports it.
    declared = {n: names[0] for n in added if (names := _names(after[n])) and names[0] not in known}
    declared = {n: name for n, name in declared.items() if _declares(text[n - 1])}
    return ChangedCode(
        file.path,
        statements=tuple(range(number, number + 1) for number in sorted(added)),
        in_functions=frozenset(added | around),
        on_load=frozenset((added - declared.keys()) | around),
        new_names=frozenset(declared.values()),
        # Such as code that was commented out, by lines that hold no code themselves.
        opaque=not added and not around and file.status == "modified",
    )


def _declares(line: str) -> bool:
    """As against a new entry in an object, which old code may well look up."""
    return not line[:1].isspace() or ":" not in line


def _words(path: str, content: bytes) -> dict[int, list[str]]:
    """By line. A string that spans lines gives a word to each."""
    suffix = paths.suffix_of(path)
    comment = r"//[^\n]*|/\*.*?\*/"
    if suffix in _HASH_COMMENTS.split():
        comment = r"(?<!\S)#[^\n]*"
    elif suffix in _DASH_COMMENTS.split():
        comment = r"--[^\n]*"
    script = suffix in paths.JAVASCRIPT_SUFFIXES
    text = content.decode(errors="replace")
    words: dict[int, list[str]] = {}
    number, position = 1, 0
    for found in re.finditer(f"(?s)({comment})|{_CODE}", text):
        number += text.count("\n", position, found.start())
        position = found.start()
        if found[1] is None and not (script and found[0] in ";,"):
            word = found[0].replace('"', "'") if script else found[0]
            for offset, part in enumerate(word.split("\n")):
                words.setdefault(number + offset, []).append(part)
    return words


def _flat(words: dict[int, list[str]]) -> list[str]:
    return [word for line in words.values() for word in line]


def _names(words: list[str]) -> list[str]:
    return [w for w in words if re.fullmatch(r"[^\W\d][\w$]*|\$[\w$]*", w) and w not in _KEYWORDS]


def _literal(words: list[str]) -> bool:
    return any(word[:1] in "'`/" or word[:1].isdigit() for word in words)


def _enclosing(text: list[str], number: int, removed: str) -> Iterator[int]:
    """The lines of the function around a deletion, as far as indentation tells."""

    def indent(line: str) -> int:
        return len(line) - len(line.lstrip()) if line.strip() else 1000

    depth = indent(removed)
    for start in range(min(number - 2, len(text) - 1), -1, -1):
        if indent(text[start]) < depth:
            depth = indent(text[start])
            if _OPENS_FUNCTION.search(text[start]):
                ends = (n for n in range(start + 1, len(text)) if indent(text[n]) <= depth)
                yield from range(start + 2, next(ends, len(text)) + 2)
                return
    yield from range(max(number - 3, 1), number + 3)
