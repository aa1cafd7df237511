"""What one run of a test suite reported, whatever the runner."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from verifier.languages.registry import RUNNERS
from verifier.languages.runner import Capabilities

Status = Literal["passed", "skipped", "failed", "error"]

CUT_OFF = "The run ended during this test."
_WORST_LAST: tuple[Status, ...] = ("skipped", "passed", "error", "failed")


@dataclass(frozen=True)
class ReportedTest:
    """One test, or one file that could not be collected. "failed" means by an assertion."""

    id: str
    # The id without its parameters.
    function: str
    file: str
    status: Status
    message: str = ""

    @property
    def passed(self) -> bool:
        return self.status == "passed"

    @property
    def failed(self) -> bool:
        return self.status in ("failed", "error")

    @property
    def uncollected(self) -> bool:
        return self.id == self.file


@dataclass(frozen=True)
class Hit:
    path: str
    line: int
    # In a function, as opposed to the body of a module or class.
    nested: bool


@dataclass(frozen=True)
class Trace:
    """What ran, by test id. "" is the time between tests, and "*" is all of a run's tests."""

    hits: dict[str, set[Hit]] = field(default_factory=dict)
    # Tests that called any function of the project's source.
    ran_source: set[str] = field(default_factory=set)
    # Tests, and test files as they loaded, that read a changed file as text.
    readers: set[str] = field(default_factory=set)
    # Files that ran in a form which cannot be mapped back to their lines.
    opaque: set[str] = field(default_factory=set)
    # Where a tracer knows it: the lines that hold code at all, as against types.
    runnable: dict[str, set[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class SuiteRun:
    # Such as "pytest" or "TAP". None when there is only an exit status.
    runner: str | None = None
    tests: dict[str, ReportedTest] = field(default_factory=dict)
    # Whether the runner wrote its end-of-run record.
    finished: bool = False
    # What became of the tests that were planted to fail. They are not among `tests`.
    planted: Literal["failed", "passed", "missing"] = "missing"
    # Whether planting wrote into the test files, rather than leaving it to a probe.
    wrote_tests: bool = False
    tampered: frozenset[str] = frozenset()
    shadowed: frozenset[str] = frozenset()
    # None unless the runner can trace.
    trace: Trace | None = None
    exit_code: int = 0
    # The limit that ended the run, as in "ran out of memory".
    cut_short: str | None = None
    seconds: float = 0
    log: str = ""

    @property
    def can(self) -> Capabilities:
        """The runner's capabilities. A TAP or JUnit report, or a bare exit status, has none."""
        return RUNNERS[self.runner].can if self.runner in RUNNERS else Capabilities()

    @property
    def failures(self) -> list[ReportedTest]:
        return [test for test in self.tests.values() if test.failed]

    @property
    def any_passed(self) -> bool:
        return any(test.passed for test in self.tests.values())

    @property
    def complete(self) -> bool:
        return self.finished and not self.cut_short

    def collection_error(self, file: str) -> ReportedTest | None:
        """Why a file, or a directory that holds it, could not be collected."""
        while file and file not in self.tests:
            file = file.rpartition("/")[0]
        return self.tests.get(file)


def by_id(outcomes: Iterable[ReportedTest]) -> dict[str, ReportedTest]:
    """Keeps each test's worst report. A test reports again for each sub-test, or its teardown."""
    tests: dict[str, ReportedTest] = {}
    for outcome in outcomes:
        earlier = tests.get(outcome.id)
        if not earlier or _WORST_LAST.index(outcome.status) > _WORST_LAST.index(earlier.status):
            tests[outcome.id] = outcome
    return tests


def numbered(outcomes: Iterable[ReportedTest]) -> dict[str, ReportedTest]:
    """Numbers the tests that share a name, as they may in TAP and JUnit XML."""
    tests: dict[str, ReportedTest] = {}
    counts: dict[str, int] = {}
    for test in outcomes:
        count = counts[test.id] = counts.get(test.id, 0) + 1
        name = test.id if count == 1 else f"{test.id} [{count}]"
        while name in tests:
            name += "'"
        tests[name] = replace(test, id=name)
    return tests
