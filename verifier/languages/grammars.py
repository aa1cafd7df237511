"""Parses source with tree-sitter. The input is untrusted, so a process of its own does that."""

import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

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
        answers, timed_out = ask_worker("describe", rest)
        found += [Parsed(*answer) for answer in answers]
        if len(answers) < len(rest):
            found += [None] * (len(rest) - len(answers) if timed_out else 1)
    return found


def ask_worker(
    job: Literal["describe", "flatten"], sources: Sequence[tuple[str, bytes]]
) -> tuple[list[Any], bool]:
    """The answers that it got to, and whether it ran out of time."""
    request = b"".join(b"%b %d\n%b" % (name.encode(), len(text), text) for name, text in sources)
    command = [sys.executable, "-P", str(Path(__file__).with_name("grammar_worker.py")), job]
    try:
        done = subprocess.run(
            command, input=request, capture_output=True, timeout=_SECONDS, check=False
        )
        output, timed_out = done.stdout, False
    except subprocess.TimeoutExpired as stopped:
        output, timed_out = stopped.stdout or b"", True
    return [json.loads(line) for line in output.split(b"\n")[:-1]], timed_out
