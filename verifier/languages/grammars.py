"""Parses source with tree-sitter. The input is untrusted, so a process of its own does that."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Literal, NamedTuple

_SECONDS = 60
_POLL_SECONDS = 0.2


class Parsed(NamedTuple):
    errors: int
    first_error_line: int | None
    # Opening brackets less closing ones. No new version of a language makes that anything but 0.
    open_brackets: int


def parse_all(
    sources: Sequence[tuple[str, bytes]], stop_if_cancelled: Callable[[], None] = lambda: None
) -> list[Parsed | None]:
    """Takes each text with its grammar. None stands for one that crashed or stalled the parser."""
    found: list[Parsed | None] = []
    while len(found) < len(sources):
        rest = sources[len(found) :]
        answers, timed_out = ask_worker("describe", rest, stop_if_cancelled)
        found += [Parsed(*json.loads(answer)) for answer in answers]
        if len(answers) < len(rest):
            found += [None] * (len(rest) - len(answers) if timed_out else 1)
    return found


def ask_worker(
    job: Literal["describe", "flatten"],
    sources: Sequence[tuple[str, bytes]],
    stop_if_cancelled: Callable[[], None],
) -> tuple[list[bytes], bool]:
    """The answers that it got to, each in JSON, and whether it ran out of time."""
    request = b"".join(b"%b %d\n%b" % (name.encode(), len(text), text) for name, text in sources)
    command = [sys.executable, "-P", str(Path(__file__).with_name("grammar_worker.py")), job]
    deadline = time.monotonic() + _SECONDS
    with tempfile.TemporaryFile() as given:
        given.write(request)
        given.seek(0)
        with subprocess.Popen(command, stdin=given, stdout=PIPE, stderr=DEVNULL) as worker:
            try:
                while time.monotonic() < deadline:
                    stop_if_cancelled()
                    with suppress(subprocess.TimeoutExpired):
                        return worker.communicate(timeout=_POLL_SECONDS)[0].split(b"\n")[:-1], False
            finally:
                worker.kill()
            return worker.communicate()[0].split(b"\n")[:-1], True
