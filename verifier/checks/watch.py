"""Follows a suite while it runs: says how far it is, and stops one that gets nowhere."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from verifier.checks.lanes import Lanes, Step
from verifier.checks.pace import STALL_SECONDS, Pace
from verifier.checks.reports.files import MAX_REPORT_BYTES
from verifier.languages.events import Event, parse_events
from verifier.verdict.log_text import head, needs_service

STUCK_AT = "was stuck at"

# Progress is kept in a run's journal, so each line waits longer than the last.
_SAY_EVERY_SECONDS = 10
_SAY_EVERY_SHARE = 0.15
_MAX_NOTICES = 20
# A client that retries makes each test wait, so a missing service can use up the whole time limit.
_SERVICE_SECONDS = 10
_SERVICE_FAILURES = 3


@dataclass(frozen=True)
class Patience:
    """When to give up on a run, short of its time limit."""

    stops_without_service: bool = False


@dataclass
class _Count:
    """How far one attempt at the run has come."""

    # As the probe says.
    total: int = 0
    done: set[str] = field(default_factory=set)
    failed: set[str] = field(default_factory=set)
    planted: set[str] = field(default_factory=set)
    current: str = ""
    # How many results have wanted a service, since the last test that passed.
    blocked: int = 0
    passed_at: float | None = None
    pending: bytearray = field(default_factory=bytearray)
    received: int = 0


@dataclass
class SuiteWatch:
    patience: Patience
    say: Callable[[str], None]
    clock: Callable[[], float] = time.monotonic
    # Is told of each of the project's own tests that fails or gets stuck, once, as it happens.
    on_failure: Callable[[Event], None] = lambda _: None
    # False says only what seems to be stuck.
    counts_aloud: bool = True
    # Why the run was stopped, as in "was stuck at test_a for 60 s".
    why_stopped: str | None = None
    # What it was stuck at, each with the seconds that it was given.
    stuck: list[tuple[Event, float]] = field(default_factory=list)
    # The titles of the tests that were planted in the files' text.
    planted_titles: frozenset[str] = frozenset()
    pace: Pace = field(default_factory=Pace)
    _expected: int = 0
    _given_up: int = 0
    _count: _Count = field(default_factory=_Count)
    _lanes: Lanes | None = None
    _told: set[str] = field(default_factory=set)
    _noticed: set[str] = field(default_factory=set)
    _began_at: float | None = None
    _said_at: float = 0

    def begin(self, pace: Pace, expected: int = 0, given_up: int = 0) -> None:
        """Starts an attempt at the run. `expected` is the base's number of tests, if it applies."""
        self.pace, self._expected, self._given_up = pace, expected, given_up
        self._count, self._lanes, self.why_stopped, self.stuck = _Count(), None, None, []

    @property
    def is_stuck(self) -> bool:
        return bool(self.stuck)

    @property
    def slow(self) -> dict[str, float]:
        return self._lanes.slow if self._lanes else {}

    def on_data(self, data: bytes) -> bool:
        now, count = self.clock(), self._count
        if self._began_at is None:
            self._began_at = self._said_at = now
        lanes = self._lanes = self._lanes or Lanes(now, self.pace.stall / 60)
        count.received += len(data)
        if count.received > MAX_REPORT_BYTES:
            return False  # such a report is refused when the run ends
        count.pending += data
        if b"\n" in data:
            whole, _, count.pending = count.pending.rpartition(b"\n")
            for event in parse_events(bytes(whole)):
                lanes.take(event, now)
                self._take(event, now)
        self._say_progress(lanes, now, now - self._began_at)
        self.why_stopped = self._why_stop(lanes, now)
        return self.why_stopped is not None

    def is_planted(self, event: Event) -> bool:
        title = event.function.rpartition("::")[2]
        return event.id in self._count.planted or title in self.planted_titles

    def tell_of(self, failure: Event) -> None:
        if (name := failure.id or failure.file) not in self._told:
            self._told.add(name)
            self.on_failure(failure)

    def _take(self, event: Event, now: float) -> None:
        count = self._count
        if count.passed_at is None and event.event == "begin":
            count.passed_at = now
        if event.event == "planted" and event.id:
            count.planted.add(event.id)
        if event.event == "collected":
            count.total += event.count
        if self.is_planted(event):
            return  # ours, and meant to fail
        # A file may connect as it is imported, and then the wait comes before any test.
        is_result, name = event.event in ("test", "uncollected", "unbuilt"), event.id or event.file
        if is_result or event.event in ("start", "enter"):
            count.current = name or count.current
        if event.event == "test":
            count.done.add(name)
        if event.event == "test" and event.status == "passed":
            count.passed_at, count.blocked = now, 0
        elif is_result:
            count.blocked += needs_service(event.message)
            if event.status != "skipped":
                count.failed.add(name)
                self.tell_of(event)

    def _say_progress(self, lanes: Lanes, now: float, elapsed: float) -> None:
        oldest, count = lanes.steps[0], self._count
        waited, at = now - oldest.since, head(oldest.name or count.current, 120)
        is_news = oldest.name not in self._noticed and len(self._noticed) < _MAX_NOTICES
        if is_news and waited >= min(self.pace.stall, STALL_SECONDS):
            self._noticed.add(oldest.name)
            self._said_at = now
            what = f"Still at {at} after" if at else "The test command has reported nothing for"
            self.say(f"  {what} {waited:.0f} s.")
        is_due = now - self._said_at >= max(_SAY_EVERY_SECONDS, _SAY_EVERY_SHARE * elapsed)
        if at and is_due and self.counts_aloud:
            self._said_at, done = now, len(count.done)
            # A chain of commands tells of its tests one command at a time.
            total = count.total if count.total >= max(done, 1) else self._expected
            of_total = f" of {total:,}" if total >= max(done, 1) else ""
            self.say(f"  {done:,}{of_total} tests, {len(count.failed):,} failed, at {at}")

    def _why_stop(self, lanes: Lanes, now: float) -> str | None:
        steps = lanes.steps if lanes.are_reported else []
        if stuck := [step for step in steps if self._is_overdue(step, lanes, now)]:
            # Each worker imports every file, so several may be stuck at the same one.
            self.stuck = [*{step.name: (step.event, now - step.since) for step in stuck}.values()]
            at = head(stuck[0].name, 200) or f"what follows {head(self._count.current, 200)}"
            return f"{STUCK_AT} {at} for {self.stuck[0][1]:.0f} s"
        count = self._count
        is_blocked = count.blocked >= _SERVICE_FAILURES
        waited = count.passed_at is not None and now - count.passed_at > _SERVICE_SECONDS
        if self.patience.stops_without_service and is_blocked and waited:
            return "was stopped, since test after test could not reach a service"
        return None

    def _is_overdue(self, step: Step, lanes: Lanes, now: float) -> bool:
        wait = self.pace.wait_for(step.name, step.event.file, self._given_up)
        return now - step.since >= wait.busy or lanes.idle_for(step) >= wait.idle
