"""Follows a suite while it runs: says which test it is at, and stops one that gets nowhere."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from verifier.languages.events import Event, parse_events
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
    # Is told of each of the project's own tests that fails, as it happens.
    on_failure: Callable[[Event], None] = lambda _: None
    # Set by whoever no longer needs the run's results.
    abandoned: threading.Event = field(default_factory=threading.Event)
    # Why the run was stopped, as in "was stuck in test_a for 60 s".
    why_stopped: str | None = None
    is_stuck: bool = False
    # The titles of the tests that were planted in the files' text.
    planted_titles: frozenset[str] = frozenset()
    _pending: bytes = b""
    _current: str = ""
    _passed: int = 0
    _failed: int = 0
    # How many results have wanted a service, since the last test that passed.
    _blocked: int = 0
    _planted: set[str] = field(default_factory=set)
    _heard_at: float | None = None
    _passed_at: float | None = None
    _said_at: float = 0

    def on_data(self, data: bytes) -> bool:
        now = self.clock()
        whole, _, self._pending = (self._pending + data).rpartition(b"\n")
        for event in parse_events(whole):
            self._heard_at = now
            if self._passed_at is None:
                self._passed_at = self._said_at = now
            if event.event == "planted" and event.id:
                self._planted.add(event.id)
            title = event.function.rpartition("::")[2]
            if event.id in self._planted or title in self.planted_titles:
                continue  # ours, and meant to fail
            # A file may connect as it is imported, and then the wait comes before any test.
            is_result = event.event in ("test", "uncollected", "unbuilt")
            if is_result or event.event == "start":
                self._current = head(event.id or event.file, 120) or self._current
            if event.event == "test" and event.status == "passed":
                self._passed, self._passed_at, self._blocked = self._passed + 1, now, 0
            elif is_result:
                self._failed += event.status != "skipped"
                self._blocked += needs_service(event.message)
                if event.status != "skipped":
                    self.on_failure(event)
        if self._current and now - self._said_at >= _SAY_EVERY_SECONDS:
            self._said_at = now
            self.say(f"  {self._passed} passed, {self._failed} failed, at {self._current}")
        self.why_stopped = self._why_stop(now)
        return self.why_stopped is not None

    def _why_stop(self, now: float) -> str | None:
        if self.abandoned.is_set():
            return "was stopped, since its results were no longer needed"
        limit = self.patience.stall_seconds
        if limit and self._heard_at is not None and now - self._heard_at > limit:
            self.is_stuck = True
            return f"was stuck at {self._current or 'its start'} for {limit:.0f} s"
        is_blocked = self._blocked >= _SERVICE_FAILURES
        waited = self._passed_at is not None and now - self._passed_at > _SERVICE_SECONDS
        if self.patience.stops_without_service and is_blocked and waited:
            return "was stopped, since test after test could not reach a service"
        return None
