"""Stops runs whose results are no longer wanted, without cancelling the verification."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from verifier.checks.executor import CheckExecutor

_POLL_SECONDS = 0.1


@contextmanager
def abandonable(
    executor: CheckExecutor, seconds: float = math.inf, abandoned: threading.Event | None = None
) -> Iterator[CheckExecutor]:
    """An executor whose runs raise Cancelled after this long, or once the block is left.

    Another thread can stop them sooner by setting `abandoned`.
    """
    deadline, cancelled = time.monotonic() + seconds, executor.sandboxes.cancelled
    abandoned = abandoned or threading.Event()

    def follow() -> None:
        while not abandoned.is_set() and not cancelled.is_set() and time.monotonic() < deadline:
            abandoned.wait(_POLL_SECONDS)
        abandoned.set()

    threading.Thread(target=follow, daemon=True).start()
    try:
        yield replace(executor, sandboxes=replace(executor.sandboxes, cancelled=abandoned))
    finally:
        abandoned.set()
