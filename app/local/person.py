"""Reads the user's answers from a terminal, or from a pipe, which gets only a short wait."""

import os
import re
import select
import sys
from dataclasses import dataclass
from typing import Literal

from app.local.terminal import say

PIPE_PATIENCE_SECONDS = 1.0
_LONGEST_PIPED_LINE = 20_000

_YES_OR_NO = re.compile(r"(?i)(?:(y|yes|approve)|n|no|reject)[.!]?\s*(?::(.*))?")


@dataclass(frozen=True)
class TypedAnswer:
    choice: Literal["yes", "no", "other"]
    text: str = ""


def parse_reply(line: str) -> TypedAnswer:
    """Parse an answer. A note needs a colon, so that "no need to touch it" is no refusal."""
    line = line.strip()
    if match := _YES_OR_NO.fullmatch(line):
        return TypedAnswer("yes" if match[1] else "no", (match[2] or "").strip())
    return TypedAnswer("other", line)


class Person:
    def __init__(self) -> None:
        self.at_terminal = bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())
        # Once a pipe has missed a question, its next line could be meant for that one.
        self._gone = False

    def ask(self, prompt: str) -> TypedAnswer | None:
        """Return the answer, or None if nobody is there."""
        if self.at_terminal:
            return _ask_at_terminal(prompt)
        line = None if self._gone else _piped_line()
        self._gone = line is None
        return None if line is None else parse_reply(line)


def confirm(question: str) -> bool:
    """Ask a yes-or-no question at the terminal. With nobody there, the answer is no."""
    if not Person().at_terminal:
        return False
    say(f"{question} [y/N] ", end="")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _ask_at_terminal(prompt: str) -> TypedAnswer:
    while True:
        print(f"\n{prompt} ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.buffer.readline().decode(errors="replace")
        if not line:  # Ctrl-D
            print(file=sys.stderr)
            return TypedAnswer("no")
        if line.strip():
            return parse_reply(line)


def _piped_line() -> str | None:
    """Read a line byte by byte, since a buffer would hide the next answer from `select`."""
    line = b""
    try:
        # A terminal whose output goes elsewhere shows no question, so it gives no answer.
        if sys.stdin is None or sys.stdin.isatty():
            return None
        descriptor = sys.stdin.fileno()
        while not line.endswith(b"\n"):
            ready, _, _ = select.select([descriptor], [], [], PIPE_PATIENCE_SECONDS)
            if not ready or len(line) > _LONGEST_PIPED_LINE:
                return None
            if not (byte := os.read(descriptor, 1)):
                break
            line += byte
    except (OSError, ValueError):
        return None
    return line.decode(errors="replace").strip() or None
