"""Waits that end when the run is cancelled."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Event, Thread
from typing import TypeVar

from sandbox.errors import raise_if

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    # A daemon, so that an abandoned request does not keep the process alive.
    Thread(target=run, daemon=True).start()
    return future


def result_of(future: Future[T], cancelled: Event, deadline: float = math.inf) -> T:
    """Raises TimeoutError at the deadline, which is on time.monotonic()."""
    while not wait([future], timeout=min(0.1, max(deadline - time.monotonic(), 0))).done:
        raise_if(cancelled)
        if time.monotonic() >= deadline:
            raise TimeoutError
    return future.result()
