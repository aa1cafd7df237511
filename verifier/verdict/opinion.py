"""Turns runs of the sealed tests into a second opinion. It never bears on the verdict."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from verifier.evidence.document import Evidence
from verifier.evidence.opinion import (
    IndependentTest,
    Sealed,
    SealedFile,
    SealedTest,
    Status,
)
from verifier.languages.excerpt import excerpt
from verifier.verdict.comparison import gist
from verifier.verdict.log_text import blames_the_sandbox, count, head, lacks_package, tail
from verifier.verdict.suite_run import ReportedTest, SuiteRun

MAX_TESTS = 500
_FAILURE_CHARACTERS = 600


def as_one_test(run: SuiteRun, base: SuiteRun, file: str) -> SuiteRun:
    """Where the command gives only an exit status, and passes on the base, that is the result."""
    if run.runner or base.runner or base.exit_code or base.cut_short:
        return run
    name, log = f"{file} (by exit status)", tail(run.log, _FAILURE_CHARACTERS)
    test = ReportedTest(name, name, file, "failed" if run.exit_code else "passed", log)
    return replace(run, tests={name: test})


def steady_tests(
    first: SuiteRun,
    second: SuiteRun,
    files: Sequence[SealedFile],
    is_testers: Callable[[ReportedTest], bool],
) -> list[SealedTest]:
    """The tester's tests that passed in both runs on the base, or failed in both."""
    return [
        SealedTest(
            id=test.id,
            file=test.file,
            before="passed" if test.passed else "failed",
            failure=_failure(test),
            source=_source(test, files),
        )
        for test in first.tests.values()
        if is_testers(test) and (again := second.tests.get(test.id))
        if (test.passed and again.passed) or (test.failed and again.failed)
        if not blames_the_sandbox(test.message)
    ][:MAX_TESTS]


def on_the_patch(
    tests: Sequence[SealedTest], files: Sequence[SealedFile], runs: Sequence[SuiteRun]
) -> list[IndependentTest]:
    """A test fails only if it does so in every run."""
    return [_outcome(test, runs) for test in _as_loaded(tests, files, runs[0])]


def conclude(tests: Sequence[IndependentTest], sealed: Sealed) -> tuple[Status, str]:
    total = count(len(tests), "test")
    if failing := [test for test in tests if test.after == "failed"]:
        verb = "fails" if len(failing) == 1 else "fail"
        broken = sum(test.before == "passed" for test in failing)
        also = f" {broken} of them passed before it." if broken else ""
        return "disputed", f"{len(failing)} of {total} written blind {verb} with this change.{also}"
    cured = [test for test in tests if (test.before, test.after) == ("failed", "passed")]
    if unseen := [test for test in cured if not test.seen]:
        verb = "goes" if len(unseen) == 1 else "go"
        others = {
            "passed before and after": sum(t.before == t.after for t in tests),
            "passed once the agent had seen it": len(cured) - len(unseen),
            "gave no result": sum(test.after == "unknown" for test in tests),
        }
        rest = ", ".join(f"{number} {what}" for what, number in others.items() if number)
        reason = f"{len(unseen)} of {total} written blind {verb} from red to green, and none fails."
        return "confirmed", f"{reason} Of the others, {rest}." if rest else reason
    if cured:
        return "inconclusive", "The only test that goes from red to green was shown to the agent."
    if unknown := [test for test in tests if test.after == "unknown"]:
        verdict = f"{len(unknown)} of {total} gave no result with this change."
        return "inconclusive", f"{verdict} {unknown[0].failure}"
    if tests:
        return "inconclusive", f"No test fails on the base. The tester wrote {total}."
    return "inconclusive", " ".join(sealed.problems) or "The tester had no tests to offer."


def after_dispute(evidence: Evidence, seen: Collection[str], answer: str) -> Evidence:
    """The evidence once the fixer has been shown these tests."""
    if not ((opinion := evidence.independent) and opinion.tests):
        return evidence
    tests = [test.model_copy(update={"seen": test.id in seen}) for test in opinion.tests]
    status, reason = conclude(tests, opinion.sealed)
    changes = {"tests": tests, "status": status, "reason": reason, "answer": answer}
    return evidence.model_copy(update={"independent": opinion.model_copy(update=changes)})


def _as_loaded(
    tests: Sequence[SealedTest], files: Sequence[SealedFile], run: SuiteRun
) -> Iterator[SealedTest]:
    """A file that needs a name from the patch has tests only once the patch is there."""
    for test in tests:
        inside = () if test.loads else [t for t in run.tests.values() if t.file == test.file]
        for each in inside[:MAX_TESTS]:
            yield test.model_copy(update={"id": each.id, "source": _source(each, files)})
        if not inside:
            yield test


def _outcome(test: SealedTest, runs: Sequence[SuiteRun]) -> IndependentTest:
    results = [run.tests.get(test.id) or run.collection_error(test.file) for run in runs]
    known = IndependentTest(id=test.id, before=test.before, after="passed", source=test.source)
    if all(result and result.passed for result in results):
        return known
    first, after = results[0], "unknown"
    if not (first and all(result and result.status != "skipped" for result in results)):
        why = "It was skipped, or never reached."
    elif not all(result and result.failed for result in results):
        why = "It is flaky."
    elif not test.loads or blames_the_sandbox(first.message) or lacks_package(first.message):
        why = f"It cannot run: {gist(first)}"
    else:
        after, why = "failed", _failure(first)
    return known.model_copy(update={"after": after, "failure": why})


def _failure(test: ReportedTest) -> str:
    # The error of a file that does not load may quote its other tests.
    return gist(test) if test.uncollected else head(test.message, _FAILURE_CHARACTERS)


def _source(test: ReportedTest, files: Sequence[SealedFile]) -> str:
    own = "\n".join(file.content for file in files if test.file in (file.path, ""))
    return "" if test.uncollected else excerpt(own, test.function)
