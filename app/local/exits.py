"""How a command ends: it returns a Result or raises CommandError, and main does the rest."""

import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
    """Ends the command with status 1. The message names the cause, and the cure if it can."""


class Result(NamedTuple):
    data: Mapping[str, Any]  # what --json prints
    status: int = DONE


def status_of(verdict_or_outcome: str) -> int:
    """`fixed` has no status of its own: pass the verdict."""
    return _STATUS[verdict_or_outcome]


@contextmanager
def interruptible(cancelled: threading.Event | None = None) -> Iterator[None]:
    """Make every signal to stop unwind as Ctrl-C does, so that containers are removed.

    `cancelled` is set first, since unwinding waits for the threads that watch it.
    """

    def interrupt(_number: int, _frame: object) -> None:
        # A second Ctrl-C may cut the clean-up short; a supervisor that repeats itself may not.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if cancelled is not None:
            cancelled.set()
        raise KeyboardInterrupt

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # respect nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {number: signal.signal(number, interrupt) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
