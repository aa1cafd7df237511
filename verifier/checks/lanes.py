"""What each process of a running suite is at and since when, and whether any of them uses CPU."""

from dataclasses import dataclass, field
from typing import NamedTuple

from verifier.languages.events import Event
from verifier.verdict.suite_run import short_id

# Of one CPU. A loop that polls or retries stays below this.
_IDLE_SHARE = 0.02
# Events are untrusted, so what is kept of them is bounded.
_MAX_KEPT = 1000


class Step(NamedTuple):
    """A test, a file, a step of the runner, which has no file, or nameless time between those."""

    event: Event
    since: float

    @property
    def name(self) -> str:
        return short_id(self.event.id or "")


_BETWEEN = Event(event="enter")


@dataclass
class Lanes:
    # When the last event came, other than one of CPU time.
    heard_at: float
    # Anything that takes less than this many seconds is not noted as slow.
    notable: float
    slow: dict[str, float] = field(default_factory=dict)
    # Whether the probe says what it is at. If not, silence may be an honest test.
    are_reported: bool = False
    _open: dict[str, Step] = field(default_factory=dict)
    # The last reading of CPU time with its own time, and since when the readings show no use.
    _reading: tuple[int, float] | None = None
    _idle_since: float | None = None

    def take(self, event: Event, now: float) -> None:
        if event.event == "cpu":
            self._read(event.count, now)
            return
        if not self._open:
            self._note(Step(_BETWEEN, self.heard_at), now)
        self.heard_at = now
        if event.event == "end":
            for lane in list(self._open):
                self._note(self._open.pop(lane), now)
        elif event.lane and event.event in ("start", "enter", "leave"):
            self.are_reported = True
            if step := self._open.pop(event.lane, None):
                self._note(step, now)
            if event.id and len(self._open) < _MAX_KEPT:
                self._open[event.lane] = Step(event, now)

    @property
    def steps(self) -> list[Step]:
        """The oldest first."""
        return list(self._open.values()) or [Step(_BETWEEN, self.heard_at)]

    def idle_for(self, step: Step) -> float:
        """Where CPU time cannot be read, nothing counts as idle."""
        if self._reading is None or self._idle_since is None:
            return 0
        return self._reading[1] - max(self._idle_since, step.since)

    def _read(self, microseconds: int, now: float) -> None:
        if self._reading:
            used, then = self._reading
            if not 0 <= microseconds - used <= max(_IDLE_SHARE * (now - then), 0.005) * 1e6:
                self._idle_since = None
            elif self._idle_since is None:
                self._idle_since = then
        self._reading = microseconds, now

    def _note(self, step: Step, now: float) -> None:
        if now - step.since >= self.notable and len(self.slow) < _MAX_KEPT:
            self.slow[step.name] = max(self.slow.get(step.name, 0), round(now - step.since, 2))
