"""The evidence document: everything the verifier saw, as versioned JSON."""

import re
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict

from verifier.evidence.opinion import Independent

Verdict = Literal["rejected", "unverified", "review", "proven", "passed"]
Level = Literal["low", "medium", "high"]
CheckName = Literal["test", "typecheck", "lint", "build"]
# In the order in which they run.
CHECKS: tuple[CheckName, ...] = get_args(CheckName)
# Of each kind of test, the evidence names no more than this.
MAX_LISTED = 500

_ABSENCE = re.compile(
    r"ImportError|ModuleNotFound|NameError|ReferenceError|(?<!'NoneType' object )has no attribute"
    r"|unexpected keyword|is not a (function|constructor)|Cannot find|does not provide"
)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class Reason(Record):
    """One contribution to the risk score."""

    rule: str
    points: int
    text: str
    paths: list[str] = []


class Risk(Record):
    score: int
    level: Level
    reasons: list[Reason]


class Finding(Record):
    """A guard that tripped. The message never repeats a secret."""

    guard: str
    message: str
    path: str | None = None
    line: int | None = None


class PatchWarning(Record):
    """Something that a reviewer should see first. It does not decide the verdict."""

    kind: str
    message: str
    path: str | None = None
    line: int | None = None


class ChangedFile(Record):
    path: str
    status: Literal["added", "modified", "deleted", "renamed"]
    old_path: str | None = None
    added: int = 0
    removed: int = 0
    binary: bool = False
    # Too large to compare with the base's version, so the counts of lines say nothing.
    unread: bool = False
    outside_plan: bool = False


class Check(Record):
    """A check that the risk level called for, and what became of it."""

    name: CheckName
    command: str | None
    required: bool
    status: Literal["passed", "failed", "already_failing", "not_run"]
    granularity: Literal["per_test", "exit_status"] = "exit_status"
    # What the results were read from, such as "pytest", "TAP" or "JUnit XML".
    runner: str | None = None
    detail: str = ""
    seconds: float = 0
    log: str = ""
    # Which project it is of, in a repository that has several.
    project: str | None = None


class Fact(Record):
    """Something about a project's environment that was read from the repository."""

    # Such as "python", "service" or "variables".
    what: str
    value: str
    # The file that says so.
    source: str
    project: str | None = None


class NamedTest(Record):
    id: str
    detail: str = ""


class ProvingTest(Record):
    """Fails on the base's source, passes on the patch's, and runs the changed code."""

    id: str
    failed_by: Literal["assertion", "error"]
    failure: str

    @property
    def weak(self) -> bool:
        """It failed only for want of something that the patch adds. A crash does not count."""
        return self.failed_by == "error" and bool(_ABSENCE.search(self.failure) or not self.failure)


class Comparison(Record):
    """The base's tests against the patch's."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    proving: list[ProvingTest] = []
    regressions: list[NamedTest] = []
    already_failing: list[NamedTest] = []
    flaky: list[NamedTest] = []
    # Passed on the base, but the base's version fails, is skipped or is missing on the new source.
    weakened: list[NamedTest] = []
    removed: list[NamedTest] = []
    newly_skipped: list[NamedTest] = []
    rewritten: list[NamedTest] = []
    # Went from red to green but proves nothing. The detail says why.
    inconclusive: list[NamedTest] = []
    # What the command leaves out: files that hold tests, and tests that pytest deselects.
    files_not_run: list[str] = []
    deselected: int = 0

    @property
    def failures(self) -> dict[str, int]:
        """The counts by kind, which add up to `failed` although the lists may be cut short."""
        lists = {"newly failing": self.regressions, "already failing": self.already_failing}
        counts = {kind: len(tests) for kind, tests in lists.items()}
        # A test can also be flaky only in the base's version, and then it counts as passed.
        counts["flaky"] = min(len(self.flaky), max(self.failed - sum(counts.values()), 0))
        cut = next((kind for kind, number in counts.items() if number >= MAX_LISTED), None)
        rest, kind = max(self.failed - sum(counts.values()), 0), cut or "failing otherwise"
        return counts | {kind: counts.get(kind, 0) + rest}


class Hunk(Record):
    """A source hunk, by its lines in the patched file."""

    path: str
    start: int
    end: int
    state: Literal["pinned", "unpinned", "not_tried"]


class Lines(Record):
    path: str
    start: int
    end: int


class Evidence(Record):
    version: Literal[1] = 1
    verdict: Verdict
    reasons: list[str]
    base_commit: str
    tree: str
    image: str | None = None
    risk: Risk
    files: list[ChangedFile]
    guards: list[Finding] = []
    warnings: list[PatchWarning] = []
    checks: list[Check] = []
    tests: Comparison | None = None
    hunks: list[Hunk] = []
    unexecuted: list[Lines] = []
    not_checked: list[str] = []
    seconds: float = 0
    # Seconds by phase: setup, baseline, test, typecheck, lint, build, sight, hunks, lines and
    # second_opinion.
    phases: dict[str, float] = {}
    # What a replay needs: the verifier's sections of the policy, and how the image was made.
    policy: dict[str, Any] = {}
    base_image: str | None = None
    setup: list[str] = []
    # Whether the patch's own dependencies were installed, rather than the base's.
    new_setup: bool = False
    # The exact versions of the runtimes and services, as in "python 3.12.4".
    runtimes: list[str] = []
    facts: list[Fact] = []
    # The second opinion, if one was asked for. It has no bearing on the verdict.
    independent: Independent | None = None

    @property
    def too_large(self) -> bool:
        """The size guard refused the patch, which was therefore neither read nor stored."""
        return any(finding.guard == "size" for finding in self.guards)

    @property
    def blocked(self) -> bool:
        return fails_closed(self.verdict, self.risk.level)


def fails_closed(verdict: Verdict | None, level: Level | None) -> bool:
    """Whether a change must not be published because its risk is high and it went unchecked."""
    return verdict == "unverified" and level == "high"
