"""Finds the errors of javac and kotlinc in what Maven or Gradle printed."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote

from verifier.languages import shim

COLOUR = re.compile(r"\x1b\[[\d;]*m")

_FILE = r"(?P<file>(?:file://)?/[^:\n]+?\.(?:java|kt|groovy|scala))"
_ERRORS = [
    re.compile(rf"{pattern} ?(?:error: )?(?P<message>.*)")
    for pattern in (
        # Maven's compiler plugin, then javac by itself.
        rf"\[ERROR\] {_FILE}:\[(?P<line>\d+)(?:,(?P<column>-?\d+))?\]",
        rf"(?:\[ERROR\] )?{_FILE}:(?P<line>\d+):(?P<column>) error:",
        # kotlinc from 1.8, and before.
        rf"(?:\[ERROR\]|e:) {_FILE}:(?P<line>\d+):(?P<column>\d+)",
        rf"(?:\[ERROR\]|e:) {_FILE}: ?\((?P<line>\d+), (?P<column>\d+)\):?",
    )
]
_WARNINGS = [
    re.compile(rf"\[WARNING\] {_FILE}:\[(?P<line>\d+)(?:,(?P<column>\d+))?\] (?P<message>.*)"),
    re.compile(rf"{_FILE}:(?P<line>\d+):(?P<column>) warning: (?P<message>.*)"),
]
_WARNINGS_ARE_ERRORS = "warnings found and -Werror specified"
_SYMBOL = re.compile(r"(?:\[ERROR\])?\s+symbol ?:\s+(.*)")


class Error(NamedTuple):
    # From the repository's root.
    file: str
    line: int
    column: int
    message: str


def errors_in(output: str) -> list[Error]:
    """In the compiler's order. Both tools repeat errors at the end, and each counts once."""
    patterns = [*_ERRORS, *(_WARNINGS if _WARNINGS_ARE_ERRORS in output else ())]
    first: dict[tuple[str, int, int], Error] = {}
    for error in _errors(COLOUR.sub("", output).splitlines(), patterns):
        first.setdefault(error[:3], error)
    return list(first.values())


def emit_errors(output: str) -> bool:
    """Returns whether there were any. Pass only the output of a build that failed to compile."""
    errors = errors_in(output)
    for error in errors:
        shim.emit_build_error(*error)
    return bool(errors)


def _errors(lines: list[str], patterns: list[re.Pattern[str]]) -> Iterator[Error]:
    for number, line in enumerate(lines):
        found = next(filter(None, (pattern.match(line) for pattern in patterns)), None)
        if not found:
            continue
        path = found["file"]
        file = shim.in_repository(unquote(path[7:]) if path.startswith("file://") else path)
        after = lines[number + 1 : number + 4]
        # javac by itself quotes the line, and points at the column below it.
        pointers = (text.index("^") + 1 for text in after[:2] if text.strip() == "^")
        column = max(int(found["column"] or next(pointers, 0)), 0)
        message = found["message"].strip().replace(f"{shim.ROOT}/", "")
        if message == "cannot find symbol":
            message += "".join(
                f": {s[1]}" for s in list(filter(None, map(_SYMBOL.match, after)))[:1]
            )
        if file:
            yield Error(file, int(found["line"]), column, message)
