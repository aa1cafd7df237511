"""Calls a model within the run's remaining time, and records what failed calls cost."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from threading import Event

from agent.chat import ModelError, Models, Purpose, Reply, Request
from agent.journal import JSON


def ask(
    models: Models,
    purpose: Purpose,
    request: Request,
    seconds_left: float,
    cancelled: Event,
    record: Callable[[str, JSON], None],
) -> tuple[Reply, float]:
    """Return the reply, and the seconds that no `failure` entry has counted already."""
    counted_until = time.monotonic()

    def count(error: ModelError) -> None:
        nonlocal counted_until
        now = time.monotonic()
        facts = {"role": purpose, "reason": str(error), "usage": asdict(error.usage)}
        record("failure", {**facts, "seconds": now - counted_until})
        counted_until = now

    request = replace(request, deadline=counted_until + seconds_left)
    reply = models.complete(purpose, request, cancelled, count)
    return reply, time.monotonic() - counted_until
