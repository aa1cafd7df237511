"""The verdict table. This is the only module that says which fact leads to which verdict.

Each row is a verdict and a rule. A rule returns the sentence that a reviewer will read if it holds,
and None if it does not. A check's verdict is that of its first row that holds, and the patch's
verdict is the gravest of its checks'.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from verifier.evidence.document import Verdict
from verifier.verdict import command_rules as command
from verifier.verdict import patch_rules as patch
from verifier.verdict import report_rules as report
from verifier.verdict import sight_rules as sight
from verifier.verdict import suite_rules as suite
from verifier.verdict.observations import (
    Observations,
    ObservedCommand,
    ObservedTests,
    SetupFailure,
    Skipped,
)
from verifier.verdict.tally import regressions

Seen = TypeVar("Seen")
# A row with no verdict says that the check does not count, because the project lacks it.
Table = Sequence[tuple[Verdict | None, Callable[[Seen], str | None]]]

GRAVEST_FIRST: tuple[Verdict, ...] = ("rejected", "unverified", "review", "proven", "passed")

# Before any check is run.
PATCH: Table[Observations] = (("passed", patch.is_low_risk),)
# A project that could not be set up.
SETUP: Table[SetupFailure] = (
    ("rejected", patch.its_dependencies_do_not_install),
    ("unverified", patch.the_project_does_not_install),
)
# Can the suite's report be believed? These rows come before either table below.
REPORT: Table[ObservedTests] = (
    ("rejected", report.generating_code_fails),
    ("rejected", report.does_not_compile),
    ("unverified", report.is_cut_short_on_the_base_too),
    ("rejected", report.is_cut_short),
    ("unverified", report.is_unfinished_on_the_base_too),
    ("rejected", report.is_unfinished),
    ("rejected", report.the_planted_test_passed),
    ("rejected", report.the_planted_test_vanished),
    ("rejected", report.the_source_tampers_with_the_runner),
    ("unverified", report.an_installed_copy_was_tested),
)
# A suite that reports each test.
PER_TEST: Table[ObservedTests] = (
    ("rejected", suite.a_test_newly_fails),
    ("rejected", suite.no_test_runs_any_more),
    ("unverified", suite.too_few_tests_can_run),
    ("rejected", suite.fails_for_a_cause_other_than_tests),
    ("rejected", suite.fails_without_our_probe),
    ("unverified", suite.nearly_all_tests_are_skipped),
    ("unverified", suite.the_base_never_reached_a_failing_test),
    ("unverified", suite.a_test_that_was_stuck_on_the_base_fails),
    ("unverified", suite.changed_code_compiles_on_neither_side),
    ("review", suite.an_old_test_is_lost),
    ("review", suite.the_old_tests_fail_in_another_step),
    ("proven", suite.a_test_proves_the_change),
    ("unverified", suite.none_of_the_edited_tests_loads),
    ("passed", suite.no_test_is_broken),
)
# A suite that gives only an exit status.
EXIT_STATUS: Table[ObservedTests] = (
    ("unverified", suite.fails_on_the_base_too),
    ("rejected", suite.newly_fails_repeatably),
    ("review", suite.the_old_tests_fail_repeatably),
    ("passed", suite.exits_with_success),
)
# A typecheck, lint or build.
COMMAND: Table[ObservedCommand] = (
    ("passed", command.succeeds),
    (None, command.is_detected_and_no_longer_installed),
    ("review", command.needs_its_own_settings),
    ("rejected", command.newly_fails),
    ("unverified", command.is_configured_and_cannot_run),
    (None, command.cannot_run),
    ("rejected", command.is_cut_short),
    ("rejected", command.adds_a_finding),
    ("passed", command.adds_no_finding),
)
# After the checks. Every row that holds counts, beside the checks' own verdicts.
WHOLE: Table[Observations] = (
    ("unverified", sight.changed_content_is_not_fetched),
    ("unverified", sight.dependencies_are_not_installed),
    ("unverified", sight.generated_code_is_stale),
    ("unverified", sight.another_project_is_not_checked),
    ("unverified", sight.no_changed_source_is_checked),
    ("unverified", sight.nothing_could_parse_a_file),
    ("review", patch.it_changes_how_changes_are_checked),
)


class CheckVerdict(NamedTuple):
    verdict: Verdict | None
    reason: str


def check_verdicts(seen: Observations) -> list[CheckVerdict]:
    """The verdicts that count towards the patch's. Empty if no check could run."""
    if findings := [*seen.guards, *sight.syntax_findings(seen)]:
        return [CheckVerdict("rejected", patch.describe_guard(finding)) for finding in findings]
    if row := _first(PATCH, seen):
        return [row]
    found = [row for failure in seen.setup_failures if (row := verdict_of_setup(failure)).verdict]
    counted = set()
    for check in seen.checks:
        if not isinstance(check, Skipped) and (rows := _rows_of(check, seen)):
            found += [CheckVerdict(v, patch.in_project(check.project, why)) for v, why in rows]
            counted.add(check.project)
    if not counted:
        return list(dict.fromkeys(found))
    for project in dict.fromkeys(c.project for c in seen.checks if c.required):
        if project not in counted:
            reason = patch.in_project(project, patch.no_check_could_run(""))
            found.append(CheckVerdict("unverified", reason))
    whole = [CheckVerdict(verdict, why) for verdict, rule in WHOLE if (why := rule(seen))]
    return list(dict.fromkeys(found + whole))


def verdict_of_setup(failure: SetupFailure) -> CheckVerdict:
    row = _first(SETUP, failure)
    assert row, "the table's last row always holds"
    counts = failure.required or row.verdict == "rejected"
    return CheckVerdict(
        row.verdict if counts else None, patch.in_project(failure.project, row.reason)
    )


def _rows_of(check: ObservedTests | ObservedCommand, seen: Observations) -> list[CheckVerdict]:
    if (row := verdict_of(check)).verdict is None:
        return []
    rows = [row]
    if row.verdict == "rejected" and (why := sight.a_failure_may_be_ours(seen, check.project)):
        rows = [CheckVerdict("unverified", why), row._replace(verdict="unverified")]
    if isinstance(check, ObservedTests) and (why := suite.ran_on_the_build_of_the_base(check)):
        rows.append(CheckVerdict("unverified", why))
    return rows


def verdict_of(check: ObservedTests | ObservedCommand) -> CheckVerdict:
    """The check's first row that holds, unless it blames the patch or the project unfairly."""
    row = first_row(check)
    if row.verdict == "rejected":
        failing = []
        if isinstance(check, ObservedTests) and is_believable(check):
            failing = regressions(check)
        if why := patch.fails_for_want_of_its_dependencies(check, failing):
            return CheckVerdict("unverified", why)
    if row.verdict == "unverified" and (why := suite.the_project_has_no_tests(check)):
        return CheckVerdict(None, why)
    return row._replace(verdict=None) if row.verdict == "unverified" and not check.required else row


def first_row(check: ObservedTests | ObservedCommand) -> CheckVerdict:
    if isinstance(check, ObservedCommand):
        row = _first(COMMAND, check)
    else:
        row = _first([*REPORT, *(PER_TEST if check.patch.runner else EXIT_STATUS)], check)
    assert row, "the last row of each of these tables always holds"
    return row


def decide(found: Sequence[CheckVerdict], first_unchecked: str = "") -> tuple[Verdict, list[str]]:
    """The verdict, with its own reasons first and then any other cause for concern."""
    if not found:
        return "unverified", [patch.no_check_could_run(first_unchecked)]
    verdict = next(v for v in GRAVEST_FIRST if any(row.verdict == v for row in found))
    shown = [v for v in GRAVEST_FIRST if v == verdict or v not in ("proven", "passed")]
    return verdict, [row.reason for v in shown for row in found if row.verdict == v]


def is_believable(tests: ObservedTests) -> bool:
    return _first(REPORT, tests) is None


def is_final(verdict: Verdict | None) -> bool:
    """Whether looking for lost tests, a proof or unpinned hunks would add nothing."""
    return verdict in ("rejected", "unverified")


def _first(table: Table[Seen], seen: Seen) -> CheckVerdict | None:
    return next(
        (CheckVerdict(verdict, why) for verdict, rule in table if (why := rule(seen))), None
    )
