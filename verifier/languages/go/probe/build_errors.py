"""Reads what the compiler, the linker, vet and the go command say when a build fails."""

import re
from collections.abc import Callable
from typing import NamedTuple

_PLACED = re.compile(r"(?:vet: |go: )?(\S[^:]*\.\w+):(\d+)(?::(\d+))?: (.*)", re.DOTALL)
_NOISE = re.compile(r"#|FAIL\b|go: (downloading|warning|finding|writing)|.*: too many errors$")
_TEMPORARY = re.compile(r"(\$WORK|/tmp/go-(build|link-)\d+)\S*")
# These say nothing about the code.
_MACHINE = re.compile(r"signal: killed|no space left|cannot allocate|resource temporarily", re.I)


class BuildError(NamedTuple):
    file: str
    line: int
    column: int
    message: str


def build_errors(
    output: str, in_repository: Callable[[str], str | None], fallback: str
) -> list[BuildError]:
    """If no error names a file of the repository, what was said is put down to `fallback`."""
    if _MACHINE.search(output):
        return []
    entries = re.split(r"\n(?![ \t])", _TEMPORARY.sub("", output))
    entries = [entry.strip() for entry in entries if entry.strip() and not _NOISE.match(entry)]
    placed = [
        BuildError(file, int(found[2]), int(found[3] or 0), found[4])
        for found in map(_PLACED.fullmatch, entries)
        if found and (file := in_repository(found[1]))
    ]
    if placed or not entries:
        return list(dict.fromkeys(placed))
    return [BuildError(fallback, 0, 0, " ".join(" ".join(entries).split()))]
