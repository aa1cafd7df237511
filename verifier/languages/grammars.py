"""Parses source with tree-sitter. The input is untrusted, so a process of its own does that."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

_SECONDS = 60


class Parsed(NamedTuple):
    errors: int
    first_error_line: int | None
    # Opening brackets less closing ones. No new version of a language makes that anything but 0.
    open_brackets: int


def parse_all(sources: Sequence[tuple[str, bytes]]) -> list[Parsed | None]:
    """Takes each text with its grammar. None stands for one that crashed or stalled the parser."""
    found: list[Parsed | None] = []
    while len(found) < len(sources):
        rest = sources[len(found) :]
        answers, timed_out = _ask_worker(rest)
        found += answers
        if len(answers) < len(rest):
            found += [None] * (len(rest) - len(answers) if timed_out else 1)
    return found


def _ask_worker(sources: Sequence[tuple[str, bytes]]) -> tuple[list[Parsed], bool]:
    request = b"".join(b"%b %d\n%b" % (name.encode(), len(text), text) for name, text in sources)
    command = [sys.executable, "-P", str(Path(__file__).with_name("grammar_worker.py"))]
    try:
        done = subprocess.run(
            command, input=request, capture_output=True, timeout=_SECONDS, check=False
        )
        output, timed_out = done.stdout, False
    except subprocess.TimeoutExpired as stopped:
        output, timed_out = stopped.stdout or b"", True
    return [Parsed(*json.loads(line)) for line in output.splitlines()], timed_out
