"""Sorts the tests of a trial into the groups that the evidence reports. Pure."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from verifier import comparison
from verifier.changes import python
from verifier.evidence.document import Comparison, NamedTest, ProvingTest
from verifier.patch import paths
from verifier.patch.diff import FileDiff
from verifier.runners.results import ReportedTest, SuiteRun
from verifier.screening.file_effects import adds_tests
from verifier.screening.syntax import parse_python

# Of each kind of test, the evidence names no more than this.
MAX_LISTED = 500


def tally(
    base: SuiteRun,
    patch: SuiteRun,
    old_tests: SuiteRun | None,
    new_tests: SuiteRun | None,
    test_files: Iterable[FileDiff],
) -> Comparison:
    """The counts, and what became of the base's tests. `test_files` are those that were edited."""
    after = comparison.counterparts(base, patch, same_tests=old_tests is None)
    before = [test for test in base.tests.values() if not test.uncollected]
    removed = [t for t in before if t.id not in after and not patch.collection_error(t.file)]
    kept = [after[test.id] for test in before if test.passed and test.id in after]
    rewritten = _rewritten(kept, test_files, filter(None, [old_tests, new_tests]))
    statuses = [test.status for test in patch.tests.values()]
    return Comparison(
        passed=statuses.count("passed"),
        failed=len(patch.failures),
        skipped=statuses.count("skipped"),
        removed=[NamedTest(id=test.id) for test in removed[:MAX_LISTED]],
        newly_skipped=listed([test for test in kept if test.status == "skipped"]),
        rewritten=[NamedTest(id=name) for name in rewritten[:MAX_LISTED]],
    )


def never_run(patch: SuiteRun, test_files: Iterable[FileDiff]) -> list[str]:
    """The files that gain tests and report none. Empty if the runner does not name files."""
    reporting = {test.file for test in patch.tests.values()}
    if patch.trace is None or "" in reporting:
        return []
    # By stem, since a compiled test runs from another folder and under another suffix.
    stems = {PurePosixPath(path).stem for path in reporting}
    gaining = (file.path for file in test_files if adds_tests(file))
    return [paths.printable(path) for path in gaining if PurePosixPath(path).stem not in stems]


def including(tests: Comparison, **groups: Sequence[NamedTest | ProvingTest]) -> Comparison:
    return tests.model_copy(update={name: group[:MAX_LISTED] for name, group in groups.items()})


def listed(tests: Sequence[ReportedTest]) -> list[NamedTest]:
    return [comparison.named(test) for test in tests[:MAX_LISTED]]


def _rewritten(
    kept: Sequence[ReportedTest], test_files: Iterable[FileDiff], mixed_runs: Iterable[SuiteRun]
) -> list[str]:
    """Old tests whose code differs, or whose old and new versions disagree on one source."""
    edited = set()
    for file in test_files:
        if file.path.endswith(".py"):
            old, new = parse_python(file.old_content), parse_python(file.new_content)
            if old and new:
                differing = python.functions(old).items() - python.functions(new).items()
                edited |= {"::".join([file.path, *name]) for name, _ in differing}
    for run in mixed_runs:
        edited |= {t.function for t in kept if t.passed and run.tests.get(t.id, t).failed}
    return list(dict.fromkeys(test.function for test in kept if test.function in edited))
