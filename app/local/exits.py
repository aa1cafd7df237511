"""How a command ends: it returns a Result or raises CommandError, and main does the rest."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from app.errors import ExplainedError

DONE, ERROR, NOT_VERIFIED, INTERRUPTED = 0, 1, 2, 130

_STATUS = {
    **dict.fromkeys(("proven", "passed", "no_change"), DONE),
    **dict.fromkeys(("review", "unverified", "rejected"), NOT_VERIFIED),
    **dict.fromkeys(("blocked", "stopped", "needs_human"), NOT_VERIFIED),
    "cancelled": INTERRUPTED,
    "error": ERROR,
}


class CommandError(ExplainedError):
    """Ends the command with status 1. The message names the cause, and the remedy if known."""


class Result(NamedTuple):
    data: Mapping[str, Any]  # what --json prints
    status: int = DONE


def status_of(outcome: str, verdict: str | None = None) -> int:
    """The exit status for an outcome or a verdict. A `fixed` run has that of its verdict."""
    return _STATUS[verdict if outcome == "fixed" and verdict else outcome]
