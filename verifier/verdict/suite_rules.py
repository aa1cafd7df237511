"""The rules on what a believable run of the test suite shows."""

import re
from collections.abc import Sequence

from templates.wording import some
from verifier.evidence.document import NamedTest, ProvingTest
from verifier.languages.registry import STAND_INS
from verifier.verdict import tally
from verifier.verdict.comparison import depends_on_service, gist, skipped_for_want_of_something
from verifier.verdict.cures import cure_for
from verifier.verdict.log_text import NO_NETWORK, count, head, last_words, needs_service
from verifier.verdict.observations import ObservedCommand, ObservedTests
from verifier.verdict.proof import prove
from verifier.verdict.suite_run import SuiteRun


def a_test_newly_fails(seen: ObservedTests) -> str | None:
    if not (failing := tally.regressions(seen)):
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
    never_started = not (seen.base.complete or seen.base.any_passed) and tally.unexplained(seen)
    if never_started or not seen.patch.any_passed or depends_on_service(seen.patch):
        return why_it_cannot_run(seen.patch if seen.base.complete else seen.base)
    return None


def nearly_all_tests_are_skipped(seen: ObservedTests) -> str | None:
    """A patch that itself brings this about has lost tests, which a later row reports."""
    skipped = skipped_for_want_of_something(seen.patch)
    if not skipped or (seen.base.complete and not skipped_for_want_of_something(seen.base)):
        return None
    why = f": {gist(skipped[0]).rstrip('.')}" if skipped[0].message else ""
    return (
        f"The test suite skips {len(skipped)} of its {len(seen.patch.tests)} tests{why}. "
        "Provide what they need, or set `checks.test` to the tests that can run."
    )


def the_base_never_reached_a_failing_test(seen: ObservedTests) -> str | None:
    if not (unknown := tally.listed(tally.unexplained(seen))):
        return None
    return (
        f"The base's run never reached {_listing(unknown)}, so whether the patch is why "
        f"{'it fails' if len(unknown) == 1 else 'they fail'} is not known."
    )


def a_test_that_was_stuck_on_the_base_fails(seen: ObservedTests) -> str | None:
    """It may only have been slow there, and would have passed."""
    stuck = {test.id for test in seen.base.stuck}
    failing = [
        test
        for test in seen.patch.failures
        if not (test.stuck or stuck.isdisjoint([test.id, test.file]) or needs_service(test.message))
    ]
    if not failing:
        return None
    return (
        f"The base's run was stuck at {_listing(tally.listed(failing))}, so whether the patch is "
        f"why {'it fails' if len(failing) == 1 else 'they fail'} is not known. "
        "If that was only slow, raise `checks.timeout`."
    )


def changed_code_compiles_on_neither_side(seen: ObservedTests) -> str | None:
    changed = {_build_unit(change.path) for change in seen.changes}
    if not (errors := [e for e in seen.patch.build_errors if _build_unit(e.path) in changed]):
        return None
    why = head(str(errors[0]), 300).rstrip(".")
    cure = cure_for(errors[0].message)
    return f"The changed code is in a part that does not compile on the base either: {why}.{cure}"


def fails_without_our_probe(seen: ObservedTests) -> str | None:
    bare = seen.without_probe
    return _command_fails(bare) if bare and bare.exit_code and not bare.cut_short else None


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


def the_old_tests_fail_in_another_step(seen: ObservedTests) -> str | None:
    """A policy's command may go on to tests that the probe of a build tool does not see."""
    if not (seen.configured and seen.patch.runner in STAND_INS) or seen.patch.exit_code:
        return None
    return the_old_tests_fail_repeatably(seen)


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


def none_of_the_edited_tests_loads(seen: ObservedTests) -> str | None:
    edited = [test for test in seen.patch.tests.values() if test.file in seen.edited.files]
    if not edited or not all(test.uncollected for test in edited):
        return None
    why = gist(edited[0]).rstrip(".")
    return (
        f"The patch's tests, in {some([test.file for test in edited], 3)}, cannot be loaded "
        f"with or without it: {why}.{cure_for(why)}"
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
    elif run.cut_short:
        why = f"{run.cut_short} on the base"
    elif run.finished and run.failures:
        why = f"has no test that passes, with or without the patch: {gist(run.failures[0])}"
    elif run.finished and run.tests:
        skipped = next(iter(run.tests.values()))
        why = f"skips all of its {count(len(run.tests), 'test')}: {gist(skipped)}"
    elif run.finished:
        why = "has no tests"
    else:
        why = f"cannot run on the base either (exit status {run.exit_code}): {last_words(run.log)}"
    return f"The test suite {why.rstrip('.: ')}.{cure_for(why)}"


def _build_unit(path: str) -> str:
    """A file's crate or module, or else its folder, which is Go's package."""
    return re.sub(r"(^|/)((src|tests)/.*|[^/]*)$", "", path)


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
