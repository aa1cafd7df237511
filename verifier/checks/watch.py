"""Follows a suite while it runs: says which test it is at, and stops one that gets nowhere."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from verifier.checks.reports.events import parse_events
from verifier.verdict.log_text import head, needs_service

_SAY_EVERY_SECONDS = 10
# A client that retries makes each test wait, so a missing service can use up the whole time limit.
_SERVICE_SECONDS = 10
_SERVICE_FAILURES = 3


@dataclass(frozen=True)
class Patience:
    """When to give up on a run, short of its time limit."""

    # Seconds without a result, once the runner has begun.
    stall_seconds: float | None = None
    stops_without_service: bool = False


@dataclass
class SuiteWatch:
    patience: Patience
    say: Callable[[str], None]
    clock: Callable[[], float] = time.monotonic
    # Why the run was stopped, as in "was stuck in test_a for 60 s".
    why_stopped: str | None = None
    _pending: bytes = b""
    _current: str = ""
    _passed: int = 0
    _failed: int = 0
    # The failures that want a service, since the last test that passed.
    _blocked: list[str] = field(default_factory=list)
    _heard_at: float | None = None
    _passed_at: float | None = None
    _said_at: float | None = None

    def on_data(self, data: bytes) -> bool:
        now = self.clock()
        whole, _, self._pending = (self._pending + data).rpartition(b"\n")
        for event in parse_events(whole):
            self._heard_at, self._passed_at = now, self._passed_at or now
            if event.event in ("start", "test") and event.id:
                self._current = head(event.id, 120)
            if event.event == "test" and event.status == "passed":
                self._passed, self._passed_at, self._blocked = self._passed + 1, now, []
            elif event.event == "test" and event.status != "skipped":
                self._failed += 1
                self._blocked += [event.message] * needs_service(event.message)
        self._said_at = self._said_at or now
        if self._current and now - self._said_at >= _SAY_EVERY_SECONDS:
            self._said_at = now
            self.say(f"  {self._passed} passed, {self._failed} failed, at {self._current}")
        self.why_stopped = self._why_stop(now)
        return self.why_stopped is not None

    def _why_stop(self, now: float) -> str | None:
        limit = self.patience.stall_seconds
        if limit and self._heard_at and now - self._heard_at > limit:
            return f"was stuck at {self._current or 'its start'} for {limit:.0f} s"
        is_blocked = len(self._blocked) >= _SERVICE_FAILURES
        waited = now - (self._passed_at or now) > _SERVICE_SECONDS
        if self.patience.stops_without_service and is_blocked and waited:
            return "was stopped, since test after test could not reach a service"
        return None
