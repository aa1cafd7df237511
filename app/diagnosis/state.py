"""What a diagnosis has found so far. It is stored with a run: add fields only with defaults."""

import hashlib
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from verifier.evidence.document import CheckName

# The `environment`, `checks` and `projects` of a policy file, with only the keys that are set.
Keys = dict[str, Any]


class _Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class Fact(_Value):
    what: str
    value: str
    source: str


class CheckResult(_Value):
    name: CheckName
    command: str | None = None
    result: str = "was not tried"
    cause: str = ""
    cure: str = ""
    log: str = ""
    # The rest is for the test check. `detail` is a longer log, for a model to read.
    state: Literal["untried", "runs", "no_tests", "broken"] = "untried"
    passed: int = 0
    detail: str = ""
    # What its failures point at: items for `environment.services`, and names of packages.
    services: list[Keys] = []
    packages: list[str] = []


class ProjectResult(_Value):
    path: str
    # None for the only project. Two in different languages may share a path.
    name: str | None = None
    facts: list[Fact] = []
    setup: list[str] = []
    # Its services, whether detected or configured, as the shortest items that name them.
    services: list[Keys] = []
    checks: list[CheckResult]
    # Why set-up failed, if it did.
    problem: str = ""
    problem_log: str = ""
    cure: str = ""

    @property
    def test(self) -> CheckResult:
        return next(check for check in self.checks if check.name == "test")

    @property
    def broken(self) -> bool:
        return bool(self.problem) or self.test.state == "broken"


class Trial(_Value):
    """Each project's results under one set of keys."""

    policy_keys: Keys
    projects: list[ProjectResult]

    @property
    def broken(self) -> bool:
        return any(project.broken for project in self.projects)

    @property
    def runs(self) -> bool:
        return not self.broken and any(each.test.state == "runs" for each in self.projects)

    @property
    def passed(self) -> int:
        return sum(project.test.passed for project in self.projects)

    @property
    def score(self) -> tuple[int, int]:
        """Passes count first in suites that run, since one that is cut short gives no verdict."""
        tests = [project.test for project in self.projects]
        return sum(test.passed for test in tests if test.state == "runs"), self.passed


class Proposal(_Value):
    policy_keys: Keys
    # What a person reads: as YAML, all the keys that differ from the repository's own.
    text: str
    by: Literal["logs", "model"]
    reason: str = ""

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


class Diagnosis(_Value):
    # The keys that the repository has already.
    start: Keys = {}
    trials: list[Trial] = []
    # Keys that need no approval, or have it, and are tried next.
    due: Keys | None = None
    # Keys that wait for approval. In a diagnosis that is done, they never got it.
    proposal: Proposal | None = None
    guesses: int = 0
    proposals: int = 0
    # Why each of the model's unusable answers was sent back.
    mistakes: list[str] = []
    # How many trials the model has been told about, and what it is told next.
    told: int = 0
    feedback: str = ""
    # Why no more keys are tried. It may be empty.
    stopped: str | None = None
    # The best trial, with its other checks run and its detected services among its keys.
    result: Trial | None = None

    @property
    def best(self) -> Trial:
        """Of equals the earliest wins, so keys are kept only if they made more tests pass."""
        return max(self.trials, key=lambda trial: trial.score)

    @property
    def waiting(self) -> bool:
        return self.proposal is not None and self.stopped is None

    @property
    def failed(self) -> bool:
        """Whether a suite or a set-up was tried, and nothing made it work."""
        return any(trial.broken for trial in self.trials) and not self.best.runs
