"""The rules on what a believable run of the test suite shows."""

from collections.abc import Sequence

from templates.wording import some
from verifier.evidence.document import NamedTest, ProvingTest
from verifier.verdict import tally
from verifier.verdict.comparison import depends_on_service, gist
from verifier.verdict.log_text import NO_NETWORK, count, last_words, needs_service
from verifier.verdict.observations import ObservedCommand, ObservedTests
from verifier.verdict.proof import prove
from verifier.verdict.suite_run import SuiteRun


def a_test_newly_fails(seen: ObservedTests) -> str | None:
    """Where the base's suite never got going, only tests in new files are the patch's fault."""
    failing = tally.regressions(seen)
    all_added = all(test.file in seen.edited.added_files for test in failing)
    if not failing or not (seen.base.complete or seen.base.any_passed or all_added):
        return None
    tests, verb = tally.listed(failing), "fails" if len(failing) == 1 else "fail"
    return (
        f"{count(len(failing), 'test')} {verb} with the patch and did not on the base: "
        f"{_listing(tests)}. The first says: {_first_sentence(tests[0].detail)}"
    )


def no_test_runs_any_more(seen: ObservedTests) -> str | None:
    if seen.base.any_passed and not (seen.patch.any_passed or seen.patch.failures):
        return "Tests pass on the base, and with the patch none runs."
    return None


def too_few_tests_can_run(seen: ObservedTests) -> str | None:
    if tally.regressions(seen) or not seen.patch.any_passed or depends_on_service(seen.patch):
        return why_it_cannot_run(seen.patch if seen.base.complete else seen.base)
    return None


def fails_for_a_cause_other_than_tests(seen: ObservedTests) -> str | None:
    explained = seen.patch.failures and not seen.patch.can.clear_exit_status
    newly_fails = seen.patch.exit_code and not seen.base.exit_code
    return _command_fails(seen.patch) if newly_fails and not explained else None


def an_old_test_is_lost(seen: ObservedTests) -> str | None:
    if not (lost := tally.weakened(seen)):
        return None
    return (
        f"{count(len(lost), 'test')} passed on the base and, in the base's version, "
        f"no longer {'does' if len(lost) == 1 else 'do'} on the patched source: "
        f"{_listing(lost)}. A person should confirm that this change of behaviour is meant."
    )


def a_test_proves_the_change(seen: ObservedTests) -> str | None:
    if not (proving := prove(seen).proving):
        return None
    fail, passes = ("fails", "passes") if len(proving) == 1 else ("fail", "pass")
    weak = all(test.failed_by == "error" for test in proving)
    how = ", by an error rather than an assertion," if weak else ""
    return (
        f"{count(len(proving), 'test')} {fail} without the patch{how} and {passes} "
        f"with it, repeatably: {_listing(proving)}. No test that passed before is broken."
    )


def no_test_is_broken(seen: ObservedTests) -> str:
    reason = "No test is broken, but none tells the patched code from the base's."
    for test in prove(seen).inconclusive[:1]:
        reason += f" {test.id} is not proof. {test.detail}"
    return reason


def fails_on_the_base_too(seen: ObservedTests) -> str | None:
    return why_it_cannot_run(seen.patch) if seen.patch.exit_code and seen.base.exit_code else None


def newly_fails_repeatably(seen: ObservedTests) -> str | None:
    fails = seen.patch.exit_code and not seen.patch_passes_again
    return _command_fails(seen.patch) if fails else None


def the_old_tests_fail_repeatably(seen: ObservedTests) -> str | None:
    old = seen.old_tests
    if not (old and old.exit_code) or seen.base.exit_code or seen.old_tests_pass_again:
        return None
    return f"The base's version of the tests fails on the patched source: {last_words(old.log)}"


def exits_with_success(_: ObservedTests) -> str:
    return "The test command succeeds, judged by its exit status alone."


def the_project_has_no_tests(seen: ObservedTests | ObservedCommand) -> str | None:
    if not isinstance(seen, ObservedTests) or seen.configured or seen.base.tests:
        return None
    finds_none = seen.patch.finished and not seen.patch.tests
    return "The project has no tests." if finds_none or not seen.has_test_files else None


def ran_on_the_build_of_the_base(seen: ObservedTests) -> str | None:
    if not seen.not_rebuilt:
        return None
    return (
        f"The tests ran against the base's build, without the change to {seen.not_rebuilt[0]}. "
        "Set `checks.test` to a command that builds the project and then tests it."
    )


def why_it_cannot_run(run: SuiteRun) -> str:
    """For a suite that gives no usable results, through no fault of the patch."""
    blocked = [test for test in run.failures if needs_service(test.message)]
    if blocked or (not run.tests and needs_service(run.log)):
        why = f"{NO_NETWORK}: {gist(blocked[0]) if blocked else last_words(run.log)}"
    elif run.finished and run.failures:
        why = f"has no test that passes, with or without the patch: {gist(run.failures[0])}"
    elif run.finished and run.tests:
        skipped = next(iter(run.tests.values()))
        why = f"skips all of its {count(len(run.tests), 'test')}: {gist(skipped)}"
    elif run.finished:
        why = "has no tests"
    else:
        why = f"cannot run on the base either (exit status {run.exit_code}): {last_words(run.log)}"
    return f"The test suite {why.rstrip('.: ')}."


def _command_fails(patch: SuiteRun) -> str:
    return (
        f"The test command succeeds on the base, and exits with status {patch.exit_code} "
        f"with the patch: {last_words(patch.log)}"
    )


def _listing(tests: Sequence[NamedTest | ProvingTest]) -> str:
    return some([test.id for test in tests], 3)


def _first_sentence(message: str) -> str:
    """Its first line, and the next too if the first ends in a colon."""
    first, *rest = [line.strip() for line in message.splitlines() if line.strip()] or [""]
    return " ".join([first, *rest[:1]]) if first.endswith(":") else first
