"""Compares two versions of a JavaScript or TypeScript file by their words."""

import re
from collections.abc import Iterator

from verifier.languages.words import flat, words_by_line
from verifier.patch.changed_code import ChangedCode
from verifier.patch.diff import FileDiff
from verifier.patch.paths import names, suffix_of

_TYPESCRIPT = names(".ts .tsx .mts .cts")
_KEYWORDS = names("""export default const let var function async class module exports import from
    type interface as else try finally do""")
_OPENS_FUNCTION = re.compile(r"\bfunction\b|=>|^\s*(?!(if|for|while|switch)\b)[\w$ ]+\(.*\).*\{")


def same_code(path: str, one: bytes, other: bytes) -> bool:
    return flat(_words(path, one)) == flat(_words(path, other))


def changed_code(file: FileDiff) -> ChangedCode:
    compiled = suffix_of(file.path) in _TYPESCRIPT
    if file.new is None:
        return ChangedCode(file.path, compiled=compiled)
    before = _words(file.path, file.old_content or b"")
    after = _words(file.path, file.new_content or b"")
    text = (file.new_content or b"").decode(errors="replace").split("\n")
    added: set[int] = set()
    around: set[int] = set()
    for hunk in file.hunks:
        old = {line.number: before.get(line.number, []) for line in hunk.removed}
        new = {line.number: after.get(line.number, []) for line in hunk.added}
        if flat(old) == flat(new):
            continue
        lines = {number for number, words in new.items() if _identifiers(words) or _literal(words)}
        added |= lines
        if not lines:
            around.update(_enclosing(text, hunk.new_start, hunk.removed[0].text if old else ""))
    known = set(flat(before))
    # A line that starts by naming something new only declares or exports it.
    declared = {n: ids[0] for n in added if (ids := _identifiers(after[n])) and ids[0] not in known}
    declared = {n: name for n, name in declared.items() if _declares(text[n - 1])}
    return ChangedCode(
        file.path,
        statements=tuple(range(number, number + 1) for number in sorted(added)),
        in_functions=frozenset(added | around),
        on_load=frozenset((added - declared.keys()) | around),
        new_names=frozenset(declared.values()),
        # Such as code that was commented out, by lines that hold no code themselves.
        opaque=not added and not around and file.status == "modified",
        compiled=compiled,
    )


def _declares(line: str) -> bool:
    """False for a new entry in an object, which old code may well look up."""
    return not line[:1].isspace() or ":" not in line


def _words(path: str, content: bytes) -> dict[int, list[str]]:
    """Semicolons, commas and the kind of quote are a formatter's choice, and are ignored."""
    return words_by_line(path, content, lambda word: "" if word in ";," else word.replace('"', "'"))


def _identifiers(words: list[str]) -> list[str]:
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
