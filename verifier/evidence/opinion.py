"""The second opinion's part of the evidence: the sealed tests, and what they say of a patch."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Status = Literal["confirmed", "disputed", "inconclusive"]
# What a script says of an input: the issue gives it, or its result was right on the base.
Mark = Literal["reported", "working", ""]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True)


class SealedFile(_Record):
    path: str
    content: str


class Script(SealedFile):
    """Prints a line for each input: the input, its result and perhaps a mark, between tabs."""

    command: str


class SealedTest(_Record):
    """A test that gave the same result twice on the base, or a file that does not load there."""

    id: str
    file: str
    before: Literal["passed", "failed"]
    failure: str = ""
    # Its own lines, if they can be told from the other tests'.
    source: str = ""

    @property
    def loads(self) -> bool:
        return self.id != self.file


class Sealed(_Record):
    """All that a tester handed in. It is enough to judge any patch, with no model."""

    files: list[SealedFile] = []
    script: Script | None = None
    # Of the files and the script.
    sha256: str = ""
    # The commit on which the tests gave these results.
    base_commit: str = ""
    tests: list[SealedTest] = []
    # The tester's own words.
    summary: str = ""
    # What was left out and why, or why there is nothing.
    problems: list[str] = []

    @property
    def reproducing(self) -> list[SealedTest]:
        return [test for test in self.tests if test.before == "failed" and test.loads]


class IndependentTest(_Record):
    id: str
    before: Literal["passed", "failed"]
    after: Literal["passed", "failed", "unknown"]
    # Why it fails on the patch, or why that is unknown.
    failure: str = ""
    source: str = ""
    # Whether the fixer was shown it, after which it cannot confirm anything.
    seen: bool = False


class Difference(_Record):
    input: str
    before: str
    after: str
    mark: Mark = ""


class BeforeAndAfter(_Record):
    # Inputs whose results repeat on both sides, those of them that changed, and all the others.
    compared: int
    changed: int
    dropped: int
    only_reported: bool
    # Some of the changes, the most telling first.
    differences: list[Difference]


class Independent(_Record):
    status: Status
    reason: str
    tests: list[IndependentTest] = []
    before_and_after: BeforeAndAfter | None = None
    # Why the fixer holds that the test which it was shown is wrong.
    answer: str = ""
    sealed: Sealed = Sealed()

    @property
    def failing(self) -> list[IndependentTest]:
        """The test that the fixer answered for comes first, and then what the patch breaks."""
        found = (test for test in self.tests if test.after == "failed")
        return sorted(found, key=lambda test: (not test.seen, test.before == "failed"))
