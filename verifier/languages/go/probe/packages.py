"""Asks `go list` for the packages, and reads from their files which tests must report."""

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from verifier.languages import shim

_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|`[^`]*`|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL
)
_FUNCTION = re.compile(r"\bfunc\s+(Test|Fuzz|Example)(\w*)\s*\(([^)]*)\)\s*\{")
_OUTPUT = re.compile(r"(?i)(//|/\*)\s*(unordered )?output:")


class Package(NamedTuple):
    # Its import path, and what to call it on a command line.
    name: str
    targets: tuple[str, ...]
    # From the repository's root.
    folder: str
    # Each test function's file, by the function's name.
    tests: dict[str, str]
    has_test_main: bool = False
    # False if an import is missing, say. Before Go 1.24, that stops every other package too.
    loads: bool = True


class Listing(NamedTuple):
    records: list[dict[str, Any]]
    status: int
    errors: str


def go_list(arguments: Sequence[str]) -> Listing:
    words = ["go", "list", "-e", "-json", *arguments]
    done = subprocess.run(
        words, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    records = json.loads("[" + done.stdout.replace("\n}\n{", "\n},{") + "]")
    return Listing(records, done.returncode, done.stderr)


def package_of(record: dict[str, Any], patterns: Sequence[str]) -> Package:
    name, folder = record["ImportPath"], record.get("Dir", "")
    tests, has_test_main = {}, False
    for file in (*record.get("TestGoFiles", ()), *record.get("XTestGoFiles", ())):
        path = Path(folder, file)
        for function in functions_in(path.read_text(encoding="utf-8", errors="replace")):
            if function is None:
                has_test_main = True
            else:
                tests[function] = shim.in_repository(path) or f"{name}/{file}"
    return Package(
        name,
        tuple(patterns) if name == "command-line-arguments" else (name,),
        shim.in_repository(folder or ".") or name,
        tests,
        has_test_main,
        loads=not (record.get("Error") or record.get("DepsErrors")),
    )


def functions_in(source: str) -> Iterator[str | None]:
    """The names of the functions that `go test` runs. None stands for `TestMain`."""
    code = _COMMENT_OR_LITERAL.sub(lambda found: " " * len(found[0]), source)
    for found in _FUNCTION.finditer(code):
        kind, suffix, parameters = found.groups()
        if suffix[:1].islower():
            continue
        if kind + suffix == "TestMain" and parameters.strip(", \n").endswith("M"):
            yield None
        elif kind != "Example" or _has_output(source[found.end() : _end(code, found.end())]):
            yield kind + suffix


def _end(code: str, start: int) -> int:
    """Where the block that is open at `start` closes."""
    depth = 1
    for brace in re.compile("[{}]").finditer(code, start):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return brace.start()
    return len(code)


def _has_output(body: str) -> bool:
    """An example is only compiled, unless its last group of comments starts with `Output:`."""
    first, end = "", 0
    for found in _COMMENT_OR_LITERAL.finditer(body):
        if found[0].startswith("/"):
            follows = first.strip("/ ") and re.fullmatch(
                r"[ \t]*\n?[ \t]*", body[end : found.start()]
            )
            first, end = first if follows else found[0], found.end()
    return bool(_OUTPUT.match(first))
