"""Handles Ctrl-C and the other signals that ask a command to stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def interruptible(cancelled: threading.Event | None = None) -> Iterator[None]:
    """Raise KeyboardInterrupt on any of these signals, so that containers are removed.

    `cancelled` is set first, since the clean-up waits for the threads that watch it.
    """

    def interrupt(_number: int, _frame: object) -> None:
        # A second Ctrl-C may cut the clean-up short, but a supervisor's second SIGTERM may not.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if cancelled is not None:
            cancelled.set()
        raise KeyboardInterrupt

    with _handling(interrupt):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold these signals back until the block is over."""
    held: list[int] = []
    try:
        with _handling(lambda number, _: held.append(number)):
            yield
    finally:
        for received in held:
            signal.raise_signal(received)


@contextmanager
def _handling(handler: Callable[[int, object], None]) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # respect nohup
        numbers.append(signal.SIGHUP)
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    previous = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
