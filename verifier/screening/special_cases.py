"""Finds a new literal that is both in a comparison and in the patch's tests.

Such a fix may handle only the input that its test tries.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from verifier.evidence.document import PatchWarning
from verifier.languages.file_kinds import is_code, is_source, is_test
from verifier.languages.language import MAX_PARSED_BYTES
from verifier.languages.literals import Found, Value, literals, number
from verifier.languages.registry import built_in_tests
from verifier.patch.diff import FileDiff
from verifier.patch.paths import printable
from verifier.screening.inline_tests import product_of, tests_of
from verifier.screening.secrets import holds_issued_secret

MAX_WARNINGS = 5
# Looking inside a text takes a pass over it, so only this many literals get one.
_MAX_SEARCHES = 100
_MAX_SHOWN, _MAX_SCANNED = 40, 1_000
# A special case may repeat its literal in the answer that it gives, this many lines further on.
_ANSWER_LINES = 3
_ONE_CHARACTER = re.compile(r"(?s).?|\\(.|x\w\w|u\w{4}|U\w{8}|u\{\w+\}|\d{3})|\\r\\n")


def special_cases(
    files: Sequence[FileDiff], base_source: Iterable[tuple[str, bytes]] = ()
) -> list[PatchWarning]:
    """At most one for each literal and line. They quote the source, so run the guards first.

    `base_source` has the path and content of each file. Most patches leave it unread.
    """
    tests = [file for file in files if is_test(file.path) and file.added]
    tests += [half for file in files if (half := tests_of(file)) and half.added]
    sources = [product_of(file) for file in files if tests and is_source(file.path)]
    compared = _newly_compared(sources)
    if not compared:
        return []
    inputs = _Inputs(tests)
    tested = [(path, found) for path, found in compared if inputs.hold(found)][:_MAX_SEARCHES]
    known = _vocabulary({found.value for _, found in tested}, base_source)
    by_line: dict[tuple[str, int], Found] = {}
    for path, found in tested:
        if found.value not in known:
            by_line.setdefault((path, found.line), found)
    first = islice(by_line.items(), MAX_WARNINGS)
    return [_warning(printable(path), found) for (path, _), found in first]


def _vocabulary(values: set[Value], source: Iterable[tuple[str, bytes]]) -> set[Value]:
    """The words among them that the source has. A large project has most numbers by chance."""
    words = {v for v in values if isinstance(v, str) and any(map(str.isalpha, v))}
    known: set[Value] = set()
    for path, content in source if words else ():
        # A search is far cheaper than reading the file's tokens.
        if any(f"{word}{quote}".encode() in content for word in words - known for quote in "\"'`"):
            built_in = built_in_tests(path)
            product = built_in.separate(content)[0] if built_in else content
            known.update(found.value for found in _read(path, product) if found.value in words)
    return known


def _newly_compared(sources: Sequence[FileDiff]) -> list[tuple[str, Found]]:
    """The first comparison with each literal that the source has no other use for."""
    first: dict[Value, tuple[str, Found]] = {}
    known: set[Value] = set()
    for file in sources:
        last_compared: dict[Value, int] = {}
        for found in sorted(_added(file), key=lambda found: (found.line, not found.comparison)):
            if found.comparison:
                last_compared[found.value] = found.line
                # All of a new file's words are new, and it has no old behaviour to step around.
                if file.old and not _is_trivial(found):
                    first.setdefault(found.value, (file.path, found))
            elif found.line > last_compared.get(found.value, -_ANSWER_LINES) + _ANSWER_LINES:
                # Code that also declares or produces the value has added to its own vocabulary.
                known.add(found.value)
    if first.keys() - known:
        known.update(found.value for f in sources for found in _read(f.path, f.old_content))
    return [each for value, each in first.items() if value not in known]


class _Inputs:
    """What the patch adds to its tests: the literals of their code, and the text of their data."""

    def __init__(self, tests: Sequence[FileDiff]) -> None:
        values = [found.value for file in tests if is_code(file.path) for found in _added(file)]
        strings = [value.casefold() for value in values if isinstance(value, str)]
        lines = (line.text for file in tests if not is_code(file.path) for line in file.added)
        data = "\n".join(lines)[:MAX_PARSED_BYTES].casefold()
        self._text, self._data = "\n".join([*strings, data]), _spaced(data)
        numbers = {*strings, *re.findall(r"-?\w+(?:\.\d+)?", data)}
        self._whole = {*values, *strings, *map(number, numbers)}
        self._searches = 0

    def hold(self, found: Found) -> bool:
        if not isinstance(found.value, str):
            return found.value in self._whole
        # The source may change the case of its input before it compares.
        text = found.value.casefold()
        if text in self._whole:
            return True
        self._searches += 1
        if self._searches > _MAX_SEARCHES:
            return False
        return text in self._text if found.comparison == "part" else _spaced(text) in self._data


def _spaced(text: str) -> str:
    """With a space around each word and sign, a search finds only whole words."""
    return " ".join(["", *re.findall(r"\w+|\S", text), ""])


def _added(file: FileDiff) -> Iterator[Found]:
    """The whole file is read, since a line alone does not show that it is in a comment or list."""
    lines = {line.number for line in file.added}
    content = file.new_content if lines else None
    return (found for found in _read(file.path, content) if found.line in lines)


def _read(path: str, content: bytes | None) -> Iterable[Found]:
    return literals(path, content) if content and len(content) <= MAX_PARSED_BYTES else ()


def _is_trivial(found: Found) -> bool:
    if not isinstance(found.value, str):
        return found.value in (-1, 0, 1)
    # Looking for punctuation, such as a leading "--", picks out a kind of input and not one input.
    is_syntax = found.comparison == "part" and not any(map(str.isalnum, found.value))
    return is_syntax or bool(_ONE_CHARACTER.fullmatch(found.value))


def _warning(path: str, found: Found) -> PatchWarning:
    shown = "".join(c if c.isprintable() else " " for c in found.written[:_MAX_SHOWN])
    if holds_issued_secret(found.written[:_MAX_SCANNED]):
        shown = "a string"
    elif len(found.written) > _MAX_SHOWN:
        shown += "…"
    return PatchWarning(
        kind="special_case",
        path=path,
        line=found.line,
        message=f"Line {found.line} of {path} compares with {shown}, which the patch also adds to "
        "its tests, so the fix may handle only that input.",
    )
