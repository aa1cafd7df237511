"""Compares two versions of a JavaScript or TypeScript file by their words."""

import re
from bisect import bisect_left
from collections.abc import Sequence

from verifier.languages.words import alters_words, flat, words_of
from verifier.patch.changed_code import ChangedCode
from verifier.patch.diff import DiffHunk, FileDiff
from verifier.patch.paths import names, suffix_of

_TYPESCRIPT = names(".ts .tsx .mts .cts")
_KEYWORDS = names("""export default const let var function async class module exports import from
    type interface as else try finally do""")
_HOLDS_FUNCTION = re.compile(r"\bfunction\b|=>")
# This one backtracks, and so is given only the start of a line.
_OPENS_METHOD = re.compile(r"\s*(?!(if|for|while|switch)\b)[\w$ ]+\([^)]*+\)[^{]*+\{")
_LONGEST_SIGNATURE = 500
_BLANK = 1000


def same_code(file: FileDiff) -> bool:
    before, after = words_of(file, _without_style)
    return flat(before) == flat(after)


def is_code_hunk(file: FileDiff, hunk: DiffHunk) -> bool:
    return alters_words(file, hunk, *words_of(file, _without_style))


def changed_code(file: FileDiff) -> ChangedCode:
    compiled = suffix_of(file.path) in _TYPESCRIPT
    if file.new is None:
        return ChangedCode(file.path, compiled=compiled)
    before, after = words_of(file, _without_style)
    text = (file.new_content or b"").decode(errors="replace").split("\n")
    added: set[int] = set()
    deletions: list[DiffHunk] = []
    for hunk in file.hunks:
        old = {line.number: before.get(line.number, []) for line in hunk.removed}
        new = {line.number: after.get(line.number, []) for line in hunk.added}
        if flat(old) == flat(new):
            continue
        lines = {number for number, words in new.items() if _identifiers(words) or _literal(words)}
        added |= lines
        if not lines:
            deletions.append(hunk)
    around = _around(deletions, text)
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


def _without_style(word: str) -> str:
    """Semicolons, commas and the kind of quote are a formatter's choice, and are ignored."""
    return "" if word in ";," else word.replace('"', "'")


def _identifiers(words: Sequence[str]) -> list[str]:
    return [w for w in words if re.fullmatch(r"[^\W\d][\w$]*|\$[\w$]*", w) and w not in _KEYWORDS]


def _literal(words: Sequence[str]) -> bool:
    return any(word[:1] in "'`/" or word[:1].isdigit() for word in words)


def _around(deletions: Sequence[DiffHunk], text: list[str]) -> set[int]:
    """The lines of the function around each deletion, as far as indentation tells."""
    depths = {h.new_start: _indent(h.removed[0].text if h.removed else "") for h in deletions}
    lines: set[int] = set()
    functions: set[int] = set()
    ends: dict[int, int] = {}
    # The lines whose blocks are open, outermost first: indent, number, and the nearest function.
    opened: list[tuple[int, int, int | None]] = []
    for number, line in enumerate([*text, ""] if deletions else [], 1):
        if number in depths:
            outer = bisect_left(opened, depths[number], key=lambda block: block[0])
            if function := outer and opened[outer - 1][2]:
                functions.add(function)
            else:
                lines.update(range(max(number - 3, 1), number + 3))
        if (indent := _indent(line)) < _BLANK:
            while opened and opened[-1][0] >= indent:
                ends[opened.pop()[1]] = number
            opens = _HOLDS_FUNCTION.search(line) or _OPENS_METHOD.match(line[:_LONGEST_SIGNATURE])
            opened.append((indent, number, number if opens else opened[-1][2] if opened else None))
    return lines.union(*(range(f + 1, ends.get(f, len(text) + 1) + 1) for f in functions))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else _BLANK
