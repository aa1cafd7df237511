"""What was seen of a patch: plain facts, which `checks/` gathers and `table.py` judges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from verifier.evidence.document import CheckName, Finding, Level
from verifier.patch.changed_code import ChangedCode
from verifier.verdict.suite_run import SuiteRun

# What our probe was seen to do to the suite on the base, which passes without it.
Instrumentation = Literal["tolerated", "fails_tests", "breaks_the_run"]


@dataclass(frozen=True, kw_only=True)
class _ObservedCheck:
    name: CheckName
    command: str
    # Whether the policy names the command, which is otherwise detected.
    configured: bool
    # Whether the patch declares dependencies that were not installed.
    lacks_dependencies: bool = False
    # Whether it ran with the patch's own dependencies.
    own_install: bool = False
    # Its project's name, in a repository that has several.
    project: str | None = None
    # False for a project that only depends on the change.
    required: bool = True
    # B: the run on the patch.
    patch: SuiteRun


@dataclass(frozen=True, kw_only=True)
class ObservedCommand(_ObservedCheck):
    """A typecheck, lint or build."""

    # Run only if the command fails on the patch.
    base: SuiteRun = field(default_factory=SuiteRun)
    # With the patch's own settings. Run only if it changes them, and fails under the base's.
    own_settings: SuiteRun | None = None
    # From each renamed file's old path to its new one.
    renames: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class EditedTests:
    """What the patch does to tests, test data and test settings."""

    files: frozenset[str] = frozenset()
    added_files: frozenset[str] = frozenset()
    # The files that gain a test case.
    growing_files: Sequence[str] = ()
    # The test functions whose code differs.
    functions: frozenset[str] = frozenset()
    # From each renamed file's old path to its new one.
    renames: Mapping[str, str] = field(default_factory=dict)


class Repeat(NamedTuple):
    """The tests that may prove the change, run again on their own."""

    with_patch: SuiteRun
    without_patch: SuiteRun


@dataclass(frozen=True, kw_only=True)
class ObservedTests(_ObservedCheck):
    """The test suite on the four trees, and the reruns that its results called for."""

    name: CheckName = "test"
    # A: the base.
    base: SuiteRun
    # C: the patched source under the base's tests. None if the patch leaves the tests alone.
    old_tests: SuiteRun | None = None
    # D: the base's source under the patch's tests. None if it could show nothing new.
    new_tests: SuiteRun | None = None
    # The files to which D was narrowed, and D in full if those showed nothing.
    narrowed_to: Sequence[str] = ()
    all_new_tests: SuiteRun | None = None

    # Whether B was given up at its first confirmed regressions. A and B then hold only those.
    stopped_early: bool = False

    instrumentation: Instrumentation = "tolerated"
    # B once more, with no probe, where the probe makes some of the base's tests fail.
    without_probe: SuiteRun | None = None
    # Failing tests that the base's full run never reached, and that it turned out not to have.
    absent_from_base: frozenset[str] = frozenset()

    changes: Sequence[ChangedCode] = ()
    edited: EditedTests = EditedTests()
    has_test_files: bool = True
    # The project's files that hold tests, and under whose names B reported none.
    silent_files: Sequence[str] = ()
    # Changed source that set-up compiled, and that nothing compiles again.
    not_rebuilt: Sequence[str] = ()

    # For a suite with only an exit status: whether B, and C, failed and then passed on a rerun.
    patch_passes_again: bool = False
    old_tests_pass_again: bool = False
    # The tests that failed in B, and in C, and then passed on a rerun.
    flaky: frozenset[str] = frozenset()
    flaky_old_tests: frozenset[str] = frozenset()
    repeats: Sequence[Repeat] = ()
    # Some tests again, on the patch with its changed code undone and only its new names kept.
    names_only: SuiteRun | None = None
    # Some tests again, on the patch without its changes to code that cannot be traced.
    traced_only: SuiteRun | None = None
    # Some tests again, on the patch without the test code that D had to do without.
    pruned_alike: SuiteRun | None = None


SkipReason = Literal["one_is_enough", "no_command", "build_alone"]


class Skipped(NamedTuple):
    name: CheckName
    command: str | None
    why: SkipReason
    project: str | None = None
    required: bool = True


class SetupFailure(NamedTuple):
    message: str
    log: str
    # True if the base's set-up worked, and that of the patch's dependencies did not.
    of_patch: bool
    commands: Mapping[CheckName, str]
    project: str | None = None
    required: bool = True
    # The submodules and Git LFS files that set-up had to do without.
    lacking: Sequence[str] = ()


class Unseen(NamedTuple):
    """Changed files that can be broken without any check noticing."""

    # The manifest of their project, or None if they belong to none.
    manifest: str | None
    paths: Sequence[str]


class Unparsed(NamedTuple):
    """A file that our grammar cannot parse, and that no tool of the project was seen to accept."""

    path: str
    line: int | None
    # What is wrong with it. None if the grammar may just be older than the code.
    message: str | None


@dataclass(frozen=True)
class Observations:
    level: Level
    changes_files: bool = True
    guards: Sequence[Finding] = ()
    setup_failures: Sequence[SetupFailure] = ()
    # The projects that depend on the change, and were too many to check.
    left_out: Sequence[str] = ()
    # The manifests whose changes were not installed.
    not_installed: Sequence[str] = ()
    checks: Sequence[ObservedTests | ObservedCommand | Skipped] = ()
    # The workflows, and the policy file, that somebody else's patch changes.
    changed_rules: Sequence[str] = ()

    # The submodules and Git LFS files that could not be had, and those that the patch changes.
    not_fetched: Sequence[str] = ()
    changed_not_fetched: Sequence[str] = ()
    # The submodules that the checks saw at a new commit, and set-up at the old one.
    not_set_up: Sequence[str] = ()
    # Why generated code is as set-up left it, and the changed files that only a generator may read.
    stale_generation: str | None = None
    not_generated: Sequence[str] = ()
    unseen: Sequence[Unseen] = ()
    # Whether the patch also changes the source or dependencies of the project that was checked.
    changes_the_project: bool = True
    unparsed: Sequence[Unparsed] = ()

    @property
    def stopped_early(self) -> bool:
        return any(isinstance(each, ObservedTests) and each.stopped_early for each in self.checks)

    @property
    def manifests_not_installed(self) -> list[str]:
        """Without the submodules, which have a reason of their own."""
        return [path for path in self.not_installed if path not in self.not_fetched]
