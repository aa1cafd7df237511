"""Sorts the tests of the four trees into the groups that the rules and the evidence speak of."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from pathlib import PurePosixPath

from verifier.evidence.document import MAX_LISTED, Comparison, NamedTest
from verifier.patch.paths import printable
from verifier.verdict import comparison
from verifier.verdict.log_text import needs_service
from verifier.verdict.observations import ObservedTests
from verifier.verdict.proof import Proof
from verifier.verdict.suite_run import ReportedTest, SuiteRun


def failures(seen: ObservedTests) -> tuple[list[ReportedTest], list[ReportedTest]]:
    """The failures with the patch: those that are new, and those that it is not to blame for."""
    base = comparison.renamed(seen.base, seen.edited.renames)
    new, old = comparison.split_failures(base, seen.patch, seen.old_tests)
    if not comparison.depends_on_service(seen.base):
        return new, old
    blocked = [test for test in new if needs_service(test.message)]
    return [test for test in new if not needs_service(test.message)], old + blocked


def regressions(seen: ObservedTests) -> list[ReportedTest]:
    excused = seen.flaky | {test.id for test in unknown(seen, seen.patch)}
    return [test for test in failures(seen)[0] if test.id not in excused]


def unknown(seen: ObservedTests, run: SuiteRun) -> list[ReportedTest]:
    """A run's failures in tests that the base may have too, though its own run stopped short."""
    base, known_to_be_new = seen.base, seen.absent_from_base
    unreached = [
        test
        for test in run.failures
        if not (test.id in known_to_be_new or test.file in seen.edited.added_files)
        and not base.reached(test.file)
    ]
    before = comparison.counterparts(run, base) if unreached else {}
    return [test for test in unreached if test.id not in before]


def unexplained(seen: ObservedTests) -> list[ReportedTest]:
    """The tests that keep failing on the patched source, with no result from the base."""
    runs = filter(None, [seen.patch, seen.old_tests])
    found = {test.id: test for run in runs for test in unknown(seen, run)}
    return [test for name, test in found.items() if name not in seen.flaky]


def lost(seen: ObservedTests) -> dict[str, ReportedTest | None]:
    """The base's tests that stop passing on the patched source. None stands for a missing one."""
    run = seen.old_tests or seen.patch
    if run.planted == "passed":
        return dict.fromkeys(test.id for test in seen.base.tests.values() if test.passed)
    found = comparison.lost(seen.base, run, same_tests=True)
    # The old tests may miss a coverage threshold, and so stop a chain that B ran to its end.
    files = {seen.base.tests[name].file for name in found} - seen.edited.files
    unreached = {file for file in files if run.complete and not run.reached(file)}
    in_patch = comparison.lost(seen.base, seen.patch, same_tests=True) if unreached else {}
    return {
        name: now
        for name, now in found.items()
        if name in in_patch or seen.base.tests[name].file not in unreached
    }


def weakened(seen: ObservedTests) -> list[NamedTest]:
    """The lost tests that did not turn out to be flaky."""
    flaky = seen.flaky_old_tests if seen.old_tests else seen.flaky
    return [
        comparison.describe_loss(seen.base, seen.old_tests or seen.patch, name, now)
        for name, now in lost(seen).items()
        if not (now and now.failed and now.id in flaky)
    ]


def given_up(seen: ObservedTests) -> list[str]:
    """The tests and files that were stuck on the base, and were not seen to pass with the patch."""
    base = comparison.renamed(seen.base, seen.edited.renames)
    passes = {name for t in seen.patch.tests.values() if t.passed for name in (t.id, t.file)}
    return [test.id for test in base.stuck if test.id not in passes]


def never_run(seen: ObservedTests) -> list[str]:
    """The files that gain tests and report none. Empty if the runner does not name files."""
    return _silent(seen.patch, seen.edited.growing_files)


def _silent(run: SuiteRun, files: Sequence[str]) -> list[str]:
    reporting = {test.file for test in run.tests.values()}
    if "" in reporting:
        return []
    # By stem, since a compiled test runs from another folder and under another suffix.
    stems = {PurePosixPath(path).stem for path in reporting}
    return [printable(p) for p in files if PurePosixPath(p).stem not in stems]


def summary(seen: ObservedTests, proof: Proof | None) -> Comparison:
    """The evidence's account of the tests. `proof` is None if none was looked for."""
    base, patch = comparison.renamed(seen.base, seen.edited.renames), seen.patch
    after = comparison.counterparts(base, patch, same_tests=seen.old_tests is None)
    before = [test for test in base.tests.values() if not test.uncollected]
    removed = [t for t in before if t.id not in after and not patch.collection_error(t.file)]
    kept = [after[test.id] for test in before if test.passed and test.id in after]
    flaky = [patch.tests[name] for name in sorted(seen.flaky)]
    if seen.old_tests:
        flaky += [seen.old_tests.tests[n] for n in sorted(seen.flaky_old_tests - seen.flaky)]
    statuses = [test.status for test in patch.tests.values()]
    return Comparison(
        passed=statuses.count("passed"),
        failed=len(patch.failures),
        skipped=statuses.count("skipped"),
        proving=proof.proving[:MAX_LISTED] if proof else [],
        regressions=listed(regressions(seen)),
        already_failing=listed(failures(seen)[1]),
        flaky=listed(flaky),
        weakened=weakened(seen)[:MAX_LISTED] if proof else [],
        removed=[NamedTest(id=test.id) for test in removed[:MAX_LISTED]],
        newly_skipped=listed([test for test in kept if test.status == "skipped"]),
        rewritten=[NamedTest(id=name) for name in _rewritten(seen, kept)[:MAX_LISTED]],
        inconclusive=proof.inconclusive[:MAX_LISTED] if proof else [],
        files_not_run=_silent(patch, seen.silent_files) if patch.complete else [],
        deselected=patch.deselected,
    )


def joined(summaries: Sequence[Comparison]) -> Comparison | None:
    """One account of several projects' tests: counts are added, and so are lists."""
    if not summaries:
        return None
    fields = {name: [getattr(each, name) for each in summaries] for name in Comparison.model_fields}
    return Comparison(**{name: reduce(add, values) for name, values in fields.items()})


def listed(tests: Sequence[ReportedTest]) -> list[NamedTest]:
    return [NamedTest(id=test.id, detail=comparison.gist(test)) for test in tests[:MAX_LISTED]]


def _rewritten(seen: ObservedTests, kept: Sequence[ReportedTest]) -> list[str]:
    """Old tests whose code differs, or whose old and new versions disagree on one source."""
    edited = set(seen.edited.functions)
    for run in filter(None, [seen.old_tests, seen.new_tests]):
        edited |= {t.function for t in kept if t.passed and run.tests.get(t.id, t).failed}
    return list(dict.fromkeys(test.function for test in kept if test.function in edited))
