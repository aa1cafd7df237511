"""Turns runs of the sealed tests into a second opinion. It never bears on the verdict."""

import re
from collections.abc import Collection, Iterator, Sequence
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
from verifier.screening.file_effects import holds_tests
from verifier.verdict.comparison import gist
from verifier.verdict.log_text import (
    blames_the_sandbox,
    count,
    head,
    lacks_package,
    last_words,
    tail,
)
from verifier.verdict.suite_run import ReportedTest, SuiteRun

MAX_TESTS = 500
_FAILURE_CHARACTERS = 600


def testers_part(
    run: SuiteRun, base: SuiteRun, paths: Sequence[str], sealed_ids: Collection[str] = ()
) -> SuiteRun:
    """The run with only the tests that the files at `paths` add to the base's suite."""
    if not (run.runner or base.runner or base.exit_code or base.cut_short):
        # The command gives only an exit status, and passes on the base, so that is the result.
        name, log = f"{paths[0]} (by exit status)", tail(run.log, _FAILURE_CHARACTERS)
        test = ReportedTest(name, name, paths[0], "failed" if run.exit_code else "passed", log)
        return replace(run, tests={name: test})
    own = {
        name: test
        for name, test in run.tests.items()
        if name in sealed_ids or name not in base.tests
        if test.file in paths or test.uncollected or not run.can.narrow
    }
    return replace(run, tests=own)


def steady_tests(
    first: SuiteRun, second: SuiteRun, files: Sequence[SealedFile]
) -> list[SealedTest]:
    """The tests that passed in both runs on the base, or failed in both."""
    return [
        SealedTest(
            id=test.id,
            file=test.file,
            before="passed" if test.passed else "failed",
            failure=_failure(test),
            source=_source(test, files),
        )
        for test in _innermost(first.tests.values())
        if (again := second.tests.get(test.id)) and not blames_the_sandbox(test.message)
        if (test.passed and again.passed) or (test.failed and again.failed)
    ]


def problems(tests: Sequence[SealedTest], files: Sequence[SealedFile], log: str) -> list[str]:
    """What the tester should hear of its files' run on the base."""
    if files and not tests:
        why = f" Its output says: {last_words(log)}" if log else ""
        return [f"The test command runs no new test that gives a steady result.{why}"]
    found = [f"`{test.file}` does not load: {test.failure}" for test in tests if not test.loads]
    reporting, paths = {test.file for test in tests}, {file.path for file in files}
    if reporting <= paths:  # or else the runner does not name files
        silent = [f.path for f in files if f.path not in reporting and holds_tests(f.content)]
        found += [f"The test command runs no new test in `{path}`." for path in silent]
    return found


def out_of_sight(tests: Sequence[IndependentTest]) -> list[IndependentTest]:
    """For an unverified patch. If no result differs, the tests may not have seen the change."""
    if any(test.after not in (test.before, "unknown") for test in tests):
        return list(tests)
    doubt = {"after": "unknown", "failure": "The tests may not have seen the change."}
    return [test.model_copy(update=doubt) if test.after == "failed" else test for test in tests]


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
        for each in _innermost(inside):
            yield test.model_copy(update={"id": each.id, "source": _source(each, files)})
        if not inside:
            yield test


def _innermost(tests: Collection[ReportedTest]) -> list[ReportedTest]:
    """A test that holds others only repeats their result, unless it fails while they all pass."""
    holding: dict[str, bool] = {}
    for test in tests:
        for separator in re.finditer(r" > |/", test.id):
            outer = test.id[: separator.start()]
            holding[outer] = holding.get(outer, False) or test.failed
    own = (t for t in tests if t.id not in holding or (t.failed and not holding[t.id]))
    return list(own)[:MAX_TESTS]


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
