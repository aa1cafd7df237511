"""What one run of a test suite reported, whatever the runner."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from verifier.languages.events import Status
from verifier.languages.registry import RUNNERS
from verifier.languages.runner import Capabilities
from verifier.verdict.log_text import head

PlantResult = Literal["failed", "passed", "missing"]

MAX_ID_LENGTH = 1000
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
    # A test may fail once for each sub-test, or in each run of a chain of commands.
    times_failed: int = 0
    # Whether we gave up waiting for it, which counts as an error.
    stuck: bool = False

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
class BuildError:
    """What a compiler refused. The line is 0 if it named none."""

    path: str
    line: int
    column: int
    message: str

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        return f"{place}: {self.message.strip().partition(chr(10))[0]}"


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
    # How many the command's own options left out.
    deselected: int = 0
    # Whether the runner wrote its end-of-run record.
    finished: bool = False
    # By file, what became of the test that was planted there to fail. None is among `tests`.
    plants: dict[str, PlantResult] = field(default_factory=dict)
    tampered: frozenset[str] = frozenset()
    shadowed: frozenset[str] = frozenset()
    # In the compiler's order. Each file that has one is also among `tests`, as not collected.
    build_errors: tuple[BuildError, ...] = ()
    # The changed files that were compiled, where the probe says so.
    compiled: frozenset[str] = frozenset()
    # The errors of the test code that was cut out of the tree, so that the rest could run.
    pruned: tuple[BuildError, ...] = ()
    # None unless a trace was asked for, and the runner can give one.
    trace: Trace | None = None
    exit_code: int = 0
    # The limit that ended the run, as in "ran out of memory".
    cut_short: str | None = None
    seconds: float = 0
    # The seconds that each of the slower tests and files took. "" is the time between them.
    slow: dict[str, float] = field(default_factory=dict)
    # Whether the runner used workers that our probe could have done without.
    parallel: bool = False
    log: str = ""
    # The output of a step that generates code, if it failed on this tree.
    generation_error: str | None = None

    @property
    def can(self) -> Capabilities:
        """The runner's capabilities. A TAP or JUnit report, or a bare exit status, has none."""
        return RUNNERS[self.runner].can if self.runner in RUNNERS else Capabilities()

    @property
    def planted(self) -> PlantResult | None:
        """What the planted tests show as a whole. None if none was planted."""
        return next((r for r in ("passed", "failed", "missing") if r in self.plants.values()), None)

    @property
    def failures(self) -> list[ReportedTest]:
        return [test for test in self.tests.values() if test.failed]

    @property
    def stuck(self) -> list[ReportedTest]:
        return [test for test in self.tests.values() if test.stuck]

    @property
    def any_passed(self) -> bool:
        return any(test.passed for test in self.tests.values())

    @property
    def complete(self) -> bool:
        return self.finished and not self.cut_short

    def reached(self, file: str) -> bool:
        """Whether the run got as far as this file's tests, if it has any."""
        # A chain of commands stops at the first that fails for a cause other than its tests.
        stopped = bool(self.exit_code) and self.can.clear_exit_status
        return self.complete and (not stopped or any(t.file == file for t in self.tests.values()))

    def build_error(self, file: str) -> BuildError | None:
        """The likeliest reason why a test of this file was not compiled, if it was not."""
        own = (error for error in (*self.pruned, *self.build_errors) if error.path == file)
        return next(own, next(iter(self.build_errors), None))

    def collection_error(self, file: str) -> ReportedTest | None:
        """Why a file, or a directory that holds it, could not be collected."""
        while file and file not in self.tests:
            file = file.rpartition("/")[0]
        return self.tests.get(file)


def by_id(outcomes: Iterable[ReportedTest]) -> dict[str, ReportedTest]:
    """Keeps each test's worst report. A test reports again for each sub-test, or its teardown."""
    tests: dict[str, ReportedTest] = {}
    failed: Counter[str] = Counter()
    for outcome in outcomes:
        earlier = tests.get(outcome.id)
        failed[outcome.id] += outcome.failed
        if not earlier or _WORST_LAST.index(outcome.status) > _WORST_LAST.index(earlier.status):
            tests[outcome.id] = outcome
    return tests | {n: replace(tests[n], times_failed=times) for n, times in (+failed).items()}


def short_id(name: str) -> str:
    """A name that is fit to store. A long one ends in its hash, so that no two become the same."""
    if len(name) <= MAX_ID_LENGTH:
        return head(name, MAX_ID_LENGTH)
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:12]
    return head(name, MAX_ID_LENGTH) + digest


def numbered(outcomes: Iterable[ReportedTest]) -> dict[str, ReportedTest]:
    """Numbers the tests that share a name, as they may in TAP and JUnit XML."""
    tests: dict[str, ReportedTest] = {}
    counts: dict[str, int] = {}
    for test in outcomes:
        count = counts[test.id] = counts.get(test.id, 0) + 1
        name = test.id if count == 1 else f"{test.id} [{count}]"
        while name in tests:
            name += "'"
        tests[name] = test if name == test.id else replace(test, id=name)
    return tests
