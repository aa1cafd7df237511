"""Cuts one test out of its file, by indentation, which works in any language."""

import re
import textwrap
from itertools import takewhile

_MOST_LINES = 60


def excerpt(content: str, function: str) -> str:
    """The lines that define a test, given its id without parameters. Empty if that is unclear.

    What stands above them is left out, since a decorator may hold other tests' inputs.
    """
    name = re.escape(re.split(r"::| > ", function)[-1])
    opening = re.compile(rf"""\b(def|func|fn|fun|void) +{name}\b|\(\s*(['"`]){name}\2\s*,""")
    lines = content.splitlines()
    starts = [number for number, line in enumerate(lines) if opening.search(line)]
    if len(starts) != 1:
        return ""
    first, *rest = lines[starts[0] :]
    body = takewhile(lambda line: _belongs(line, _indent(first)), rest)
    return textwrap.dedent("\n".join([first, *body][:_MOST_LINES])).strip()


def _belongs(line: str, depth: int) -> bool:
    closes = _indent(line) == depth and line.lstrip().startswith((")", "}", "]"))
    return not line.strip() or _indent(line) > depth or closes


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
