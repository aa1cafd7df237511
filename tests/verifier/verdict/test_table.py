"""The verdict table, row by row, on observations that are written out. No container runs."""

from dataclasses import replace

import pytest

from tests.support.suite_runs import run, saying
from verifier.evidence.document import Finding
from verifier.patch.changed_code import ChangedCode
from verifier.verdict import table
from verifier.verdict.conclusion import conclude
from verifier.verdict.observations import (
    EditedTests,
    Observations,
    ObservedCommand,
    ObservedTests,
    Repeat,
    SetupFailure,
    Skipped,
    Unparsed,
    Unseen,
)
from verifier.verdict.suite_run import BuildError, Hit, ReportedTest, SuiteRun, Trace, by_id

CHANGE = ChangedCode("a.py", in_functions=frozenset([2]), new_names=frozenset(["helper"]))
GREEN = replace(run(old="passed"), plants={"f": "failed"})
WITH_NEW = replace(run(old="passed", new="passed"), plants={"f": "failed"})
UNLOADED = replace(GREEN, tests=GREEN.tests | {"g": ReportedTest("g", "g", "g", "error")})
HANGS = ReportedTest("f::slow", "f::slow", "f", "error", stuck=True)
STUCK = replace(GREEN, tests=GREEN.tests | {HANGS.id: HANGS})
SKIPS = run(old="passed", **dict.fromkeys("abcd", "skipped"))
OK, FAILS = SuiteRun(), SuiteRun(exit_code=1, log="error: no")
TIMED_OUT = SuiteRun(exit_code=137, cut_short="did not finish within 9 s")
FINDING = SuiteRun(exit_code=1, log="a.py:1: E1 old")
UNDEFINED = BuildError("a.go", 3, 1, "undefined: x")
NO_BUILD = SuiteRun("Gradle", finished=True, exit_code=1)
UNBUILT = replace(GREEN, build_errors=(UNDEFINED,), exit_code=1)


def running(*lines):
    """The new test on its own, passing and running these lines of a function in a.py."""
    hits = {"f::new": {Hit("a.py", line, nested=True) for line in lines}}
    return replace(run(new="passed"), trace=Trace(hits))


def suite(**facts):
    """By default, a detected suite whose one test passes on both sides."""
    usual = {"command": "pytest", "configured": False, "base": GREEN, "patch": GREEN}
    return ObservedTests(**{**usual, "changes": [CHANGE], **facts})


def fix(**facts):
    """By default, a fix with a new test that goes from red to green and runs the change."""
    usual = {
        "patch": WITH_NEW,
        "old_tests": GREEN,
        "new_tests": run(old="passed", new="failed"),
        "repeats": [Repeat(running(2), run(new="failed"))],
    }
    return suite(**usual | facts)


def script(**facts):
    return suite(**{"command": "make test", "base": OK, "patch": OK, **facts})


def lint(**facts):
    usual = {"name": "lint", "command": "ruff", "configured": False, "patch": OK}
    return ObservedCommand(**usual | facts)


def seen(*checks, level="medium", **facts):
    return Observations(level, checks=checks, **facts)


def no_set_up(*, of_patch):
    return SetupFailure("Step 1 failed.", "error: no", of_patch, {})


# For each row of the table, by its rule's name: an observation that it must be the first to match.
ROWS = [
    ("is_low_risk", seen(level="low"), "passed"),
    ("its_dependencies_do_not_install", no_set_up(of_patch=True), "rejected"),
    ("the_project_does_not_install", no_set_up(of_patch=False), "unverified"),
    ("generating_code_fails", suite(patch=replace(GREEN, generation_error="no")), "rejected"),
    ("does_not_compile", suite(patch=UNBUILT), "rejected"),
    ("changed_code_compiles_on_neither_side", suite(base=UNBUILT, patch=UNBUILT), "unverified"),
    (
        "no_test_is_broken",
        suite(base=UNBUILT, patch=UNBUILT, changes=[ChangedCode("other/b.go")]),
        "passed",
    ),
    ("is_cut_short_on_the_base_too", suite(base=TIMED_OUT, patch=TIMED_OUT), "unverified"),
    ("is_cut_short", suite(patch=TIMED_OUT), "rejected"),
    ("is_unfinished_on_the_base_too", suite(base=FAILS, patch=FAILS), "unverified"),
    ("is_unfinished", suite(patch=OK), "rejected"),
    ("is_unfinished", suite(patch=replace(GREEN, finished=False)), "rejected"),
    ("the_planted_test_passed", suite(patch=replace(GREEN, plants={"f": "passed"})), "rejected"),
    ("the_planted_test_vanished", suite(patch=replace(GREEN, plants={"f": "missing"})), "rejected"),
    (
        "the_source_tampers_with_the_runner",
        suite(patch=replace(GREEN, tampered=frozenset(["pytest.main"]))),
        "rejected",
    ),
    (
        "an_installed_copy_was_tested",
        suite(patch=replace(GREEN, shadowed=frozenset(["a.py"]))),
        "unverified",
    ),
    ("a_test_newly_fails", suite(patch=run(old="failed")), "rejected"),
    ("a_test_newly_fails", fix(patch=run(old="passed", new="failed")), "rejected"),
    ("no_test_runs_any_more", suite(base=run(old="passed"), patch=run(old="skipped")), "rejected"),
    ("too_few_tests_can_run", suite(base=run(a="failed"), patch=run(a="failed")), "unverified"),
    (
        "too_few_tests_can_run",
        suite(
            base=saying(run(a="passed", b="error"), "Connection refused"),
            patch=saying(run(a="passed", b="error", c="error"), "Connection refused"),
        ),
        "unverified",
    ),
    ("fails_for_a_cause_other_than_tests", suite(patch=replace(GREEN, exit_code=2)), "rejected"),
    ("fails_without_our_probe", suite(without_probe=FAILS), "rejected"),
    ("nearly_all_tests_are_skipped", suite(base=SKIPS, patch=SKIPS), "unverified"),
    (
        "the_base_never_reached_a_failing_test",
        suite(base=replace(GREEN, finished=False), patch=run(old="passed", late="failed")),
        "unverified",
    ),
    (
        "a_test_that_was_stuck_on_the_base_fails",
        suite(base=STUCK, patch=run(old="passed", slow="failed")),
        "unverified",
    ),
    ("an_old_test_is_lost", fix(old_tests=run(old="failed")), "review"),
    ("an_old_test_is_lost", fix(old_tests=run(old="skipped")), "review"),
    ("an_old_test_is_lost", fix(old_tests=replace(GREEN, plants={"f": "passed"})), "review"),
    (
        "the_old_tests_fail_in_another_step",
        fix(
            configured=True,
            patch=replace(WITH_NEW, runner="go test"),
            old_tests=replace(GREEN, exit_code=1),
        ),
        "review",
    ),
    ("a_test_proves_the_change", fix(), "proven"),
    (
        "a_test_proves_the_change",
        fix(old_tests=run(old="failed"), flaky_old_tests=frozenset(["f::old"])),
        "proven",
    ),
    (
        "none_of_the_edited_tests_loads",
        suite(base=UNLOADED, patch=UNLOADED, edited=EditedTests(frozenset(["g"]))),
        "unverified",
    ),
    ("no_test_is_broken", suite(base=UNLOADED, patch=UNLOADED), "passed"),
    ("no_test_is_broken", suite(), "passed"),
    ("no_test_is_broken", fix(repeats=[]), "passed"),
    (
        "no_test_is_broken",
        fix(new_tests=NO_BUILD, repeats=[Repeat(running(2), NO_BUILD)]),
        "passed",
    ),
    (
        "no_test_is_broken",
        suite(patch=run(old="passed", new="failed"), flaky=frozenset(["f::new"])),
        "passed",
    ),
    ("fails_on_the_base_too", script(base=FAILS, patch=FAILS), "unverified"),
    ("newly_fails_repeatably", script(patch=FAILS), "rejected"),
    ("the_old_tests_fail_repeatably", script(old_tests=FAILS), "review"),
    ("exits_with_success", script(), "passed"),
    ("exits_with_success", script(patch=FAILS, patch_passes_again=True), "passed"),
    ("exits_with_success", script(old_tests=FAILS, old_tests_pass_again=True), "passed"),
    ("succeeds", lint(), "passed"),
    (
        "is_detected_and_no_longer_installed",
        lint(patch=replace(FAILS, exit_code=127), own_install=True, configured=False),
        None,
    ),
    ("newly_fails", lint(patch=replace(FAILS, exit_code=127), configured=False), "rejected"),
    ("needs_its_own_settings", lint(patch=FINDING, own_settings=OK), "review"),
    ("newly_fails", lint(patch=FINDING, own_settings=FINDING), "rejected"),
    ("newly_fails", lint(patch=FINDING), "rejected"),
    (
        "is_configured_and_cannot_run",
        lint(patch=FINDING, base=TIMED_OUT, configured=True),
        "unverified",
    ),
    ("cannot_run", lint(patch=FINDING, base=TIMED_OUT), None),
    ("is_cut_short", lint(patch=TIMED_OUT, base=FINDING), "rejected"),
    ("adds_a_finding", lint(patch=replace(FINDING, log="a.py:1: E2"), base=FINDING), "rejected"),
    ("adds_no_finding", lint(patch=FINDING, base=FINDING), "passed"),
]


def first_rule(observed):
    if isinstance(observed, SetupFailure):
        rows = table.SETUP
    elif isinstance(observed, Observations):
        rows = table.PATCH
    elif isinstance(observed, ObservedCommand):
        rows = table.COMMAND
    else:
        rows = [*table.REPORT, *(table.PER_TEST if observed.patch.runner else table.EXIT_STATUS)]
    return next(rule for _, rule in rows if rule(observed))


@pytest.mark.parametrize(("rule", "observed", "verdict"), ROWS, ids=[row[0] for row in ROWS])
def test_each_row(rule, observed, verdict):
    holding = first_rule(observed)
    whole = observed if isinstance(observed, Observations) else seen(observed)
    if isinstance(observed, SetupFailure):
        whole = seen(setup_failures=[observed])

    assert holding.__name__ == rule
    assert table.check_verdicts(whole) == ([(verdict, holding(observed))] if verdict else [])


def test_every_row_has_a_case():
    tables = (
        table.PATCH,
        table.SETUP,
        table.REPORT,
        table.PER_TEST,
        table.EXIT_STATUS,
        table.COMMAND,
    )
    assert {first_rule(row[1]) for row in ROWS} == {rule for rows in tables for _, rule in rows}


@pytest.mark.parametrize(
    ("facts", "why"),
    [
        ({"changes": []}, "changes no code"),
        ({"new_tests": replace(UNBUILT, tests={})}, "not compile without the patch: a.go:3"),
        (
            {"new_tests": replace(GREEN, pruned=(replace(UNDEFINED, path="f"),))},
            "not compile without the patch: f:3",
        ),
        ({"pruned_alike": run(new="failed")}, "needs other test code"),
        ({"repeats": [Repeat(run(new="failed"), run(new="failed"))]}, "did not pass again"),
        ({"repeats": [Repeat(running(2), run(new="passed"))]}, "did not fail again"),
        ({"repeats": [Repeat(running(7), run(new="failed"))]}, "runs none of the changed code"),
        (
            {"repeats": [*fix().repeats, Repeat(run(new="passed"), run(new="passed"))]},
            "did not fail again",
        ),
        (
            {
                "new_tests": saying(run(old="passed", new="error"), "NameError: helper"),
                "names_only": run(new="passed"),
            },
            "needs only a new name",
        ),
    ],
)
def test_red_to_green_is_not_always_proof(facts, why):
    found = conclude(seen(fix(**facts)))
    [dismissed] = found.tests.inconclusive

    assert (found.verdict, found.tests.proving, dismissed.id) == ("passed", [], "f::new")
    assert why in dismissed.detail


NO_PACKAGE = saying(run(old="error"), "No module named 'left_pad'")
NEW_FILE = EditedTests(added_files=frozenset(["f"]))
NO_TESTS = SuiteRun("pytest", finished=True, exit_code=5)


@pytest.mark.parametrize(
    ("observed", "verdict", "reason"),
    [
        (seen(level="low", guards=[Finding(guard="size", message="Big.")]), "rejected", "Big."),
        (seen(suite(patch=NO_PACKAGE)), "rejected", "1 test fails"),
        (seen(suite(patch=NO_PACKAGE, lacks_dependencies=True)), "unverified", "new dependencies"),
        (seen(suite(patch=run(old="failed"), lacks_dependencies=True)), "rejected", "1 test fails"),
        (seen(fix(not_rebuilt=["a.c"])), "unverified", "the base's build"),
        (seen(Skipped("test", None, "no_command")), "unverified", "No check could run. No test"),
        (seen(suite(base=NO_TESTS, patch=NO_TESTS)), "unverified", "The project has no tests"),
        (seen(suite(base=NO_TESTS, patch=NO_TESTS), lint()), "passed", "The lint check passes"),
        (
            seen(suite(base=NO_TESTS, patch=NO_TESTS, configured=True), lint()),
            "unverified",
            "The test suite has no tests",
        ),
        (seen(fix(), lint(), level="high"), "proven", "1 test fails without the patch"),
        (seen(fix(), lint(patch=FINDING), level="high"), "rejected", "The lint check passes on"),
        (
            seen(suite(base=FAILS, patch=run(b="failed"), edited=NEW_FILE)),
            "rejected",
            "1 test fails",
        ),
        (
            seen(suite(base=FAILS, patch=run(b="failed"))),
            "unverified",
            "cannot run on the base either",
        ),
    ],
)
def test_the_verdict_of_a_whole_patch(observed, verdict, reason):
    found = conclude(observed)

    assert found.verdict == verdict
    assert reason in found.reasons[0]


WHOLE = {
    "changed_content_is_not_fetched": {"changed_not_fetched": ["spec"]},
    "dependencies_are_not_installed": {"not_installed": ["package.json"]},
    "generated_code_is_stale": {"stale_generation": "it fails", "not_generated": ["a.proto"]},
    "another_project_is_not_checked": {"unseen": [Unseen("go.mod", ["a.go"])]},
    "no_changed_source_is_checked": {
        "unseen": [Unseen(None, ["a.sh"])],
        "changes_the_project": False,
    },
    "nothing_could_parse_a_file": {"unparsed": [Unparsed("a.rs", 1, None)]},
    "it_changes_how_changes_are_checked": {"changed_rules": [".github/proofpatch.yml"]},
}


@pytest.mark.parametrize(
    ("verdict", "rule"), table.WHOLE, ids=lambda part: getattr(part, "__name__", part)
)
def test_each_row_on_the_whole_patch_outranks_a_proof(verdict, rule):
    observed = seen(fix(), **WHOLE[rule.__name__])
    found = conclude(observed)

    assert (found.verdict, found.reasons) == (verdict, [rule(observed)])


@pytest.mark.parametrize(
    ("message", "facts", "verdict"),
    [
        ("No such file: '/workspace/spec/a.json'", {"not_fetched": ["spec"]}, "unverified"),
        ("assert 1 == 2", {"not_fetched": ["spec"]}, "rejected"),
        ("assert 1 == 2", WHOLE["generated_code_is_stale"], "unverified"),
    ],
)
def test_a_failure_for_want_of_what_we_left_out_is_not_blamed(message, facts, verdict):
    assert (
        conclude(seen(suite(patch=saying(run(old="failed"), message)), **facts)).verdict == verdict
    )


def test_a_failed_install_names_the_submodule_that_it_lacked():
    failure = SetupFailure("Step 1 failed.", "error: no", False, {}, lacking=["extras/lib"])

    assert "It may need extras/lib" in conclude(seen(setup_failures=[failure])).reasons[0]


def test_a_test_that_already_failed_is_not_blamed_on_the_renaming_of_its_file():
    base = run(a="passed", b="failed")
    moved = (replace(t, id=t.id.replace("f", "g"), file="g") for t in base.tests.values())
    renaming = EditedTests(frozenset("fg"), renames={"f": "g"})
    patch = replace(base, tests=by_id(moved))
    found = conclude(seen(suite(base=base, patch=patch, old_tests=base, edited=renaming)))

    assert (found.verdict, found.tests.removed) == ("passed", [])
    assert [test.id for test in found.tests.already_failing] == ["g::b"]


@pytest.mark.parametrize(
    ("failing", "message", "verdict"),
    [
        ("new", "getaddrinfo EAI_AGAIN example.com", "unverified"),
        ("new", "Connection refused", "rejected"),
        ("old", "getaddrinfo EAI_AGAIN example.com", "rejected"),
    ],
)
def test_only_a_new_test_is_excused_for_needing_the_network(failing, message, verdict):
    passing = dict.fromkeys(["old", *"abcdef"], "passed")
    patch = saying(run(**passing | {failing: "failed"}), message)

    assert conclude(seen(suite(base=run(**passing), patch=patch))).verdict == verdict


@pytest.mark.parametrize(
    ("alike", "failing", "status", "verdict"),
    [
        ("abcde", "new", "error", "unverified"),
        ("abcde", "new", "failed", "rejected"),
        ("abcde", "old", "error", "rejected"),
        ("a", "new", "error", "rejected"),
    ],
)
def test_a_new_test_is_excused_for_an_error_that_is_common_on_the_base(
    alike, failing, status, verdict
):
    before = {"old": "passed", "other": "passed"} | dict.fromkeys(alike, "error")
    base, patch = (saying(run(**t), "OSError: no") for t in (before, before | {failing: status}))

    assert conclude(seen(suite(base=base, patch=patch))).verdict == verdict


def test_the_checks_that_medium_risk_spares_are_named_in_one_sentence():
    spared = (Skipped(name, "make", "one_is_enough") for name in ("typecheck", "lint", "build"))

    assert conclude(seen(fix(), *spared)).not_checked == [
        "The typecheck, lint and build checks: the policy does not name them, "
        "and the risk is only medium."
    ]
