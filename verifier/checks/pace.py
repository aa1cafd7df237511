"""Tells a test that is stuck from one that is slow, by the base's times and by the use of CPU."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from verifier.verdict.suite_run import ReportedTest, SuiteRun

# The least that anything is waited for, unless it is known to hang.
STALL_SECONDS = 60.0
# A project that raises its time limit has slower tests, so the wait grows with that.
_STALLS_IN_A_TIME_LIMIT = 15
_TRACING_SLOWDOWN = 5
# How much slower a test may be on a busy machine.
_LOAD = 4
# After two hangs, the next test that waits is likely to wait for the same thing. So each gets half
# the time of the one before, down to this share.
_LEAST_SHARE = 1 / 8


def stall_seconds(time_limit: float, *, traced: bool) -> float:
    scale = max(1, time_limit / (60 * _STALLS_IN_A_TIME_LIMIT))
    return STALL_SECONDS * scale * (_TRACING_SLOWDOWN if traced else 1)


class Wait(NamedTuple):
    """The seconds after which something is given up."""

    # While the container uses no CPU.
    idle: float
    # In any case.
    busy: float


@dataclass(frozen=True)
class Pace:
    stall: float = STALL_SECONDS
    # None while the base itself is measured.
    base: SuiteRun | None = None
    is_edited: Callable[[str], bool] = lambda _: False
    exists: Callable[[str], bool] = lambda _: True

    @property
    def pulse_seconds(self) -> float:
        return self.stall / 30

    def wait_for(self, name: str, file: str, given_up: int) -> Wait:
        """`name` is a test, a file, a step of the runner, or "" for the time between those.

        `given_up` is how many hangs this run has found so far.
        """
        stall, base = self.stall, self.base
        own = base.slow.get(name, 0) if base else 0
        if not name:  # it may be a compiler, or a runner that does not name its tests
            return Wait(4 * stall + _LOAD * own, float("inf"))
        if name in self._hangs:
            return Wait(stall / 6, stall / 6)  # enough to see that a patch has cured it
        if base and self._ran_on_the_base(base, name, file):
            # Whichever test comes first pays for a fixture that they share.
            shared, stall = self._longest, stall * _share(given_up)
            return Wait(stall + max(_LOAD * own, min(shared, stall)), stall + _LOAD * shared)
        # It is the patch's own, and to give it up rejects the patch.
        if base and not base.cut_short:
            return Wait(4 * stall + _LOAD * own, 8 * stall + _LOAD * self._longest)
        stall *= _share(given_up + len(self._hangs))
        return Wait(stall, 5 * stall)

    def known_hangs(self) -> list[ReportedTest]:
        """The base's, in files that the tree still has."""
        return [test for test in self.base.stuck if self.exists(test.file)] if self.base else []

    def is_news(self, name: str) -> bool:
        """Whether a patch would be blamed if this were stuck."""
        return self.base is not None and name not in self._hangs

    def _ran_on_the_base(self, base: SuiteRun, name: str, file: str) -> bool:
        if file and self.is_edited(file):  # any of its tests may have become slow on purpose
            return False
        if name == file:
            return file in self._files
        if name in base.tests:
            return base.tests[name].passed or (base.complete and base.tests[name].failed)
        return not file and base.complete

    @cached_property
    def _hangs(self) -> set[str]:
        return {test.id for test in self.base.stuck} if self.base else set()

    @cached_property
    def _files(self) -> set[str]:
        return (
            {test.file for test in self.base.tests.values() if test.passed} if self.base else set()
        )

    @cached_property
    def _longest(self) -> float:
        slow = self.base.slow if self.base else {}
        return max((seconds for name, seconds in slow.items() if name), default=0)


def _share(hangs: int) -> float:
    return max(0.5 ** max(hangs - 1, 0), _LEAST_SHARE)
