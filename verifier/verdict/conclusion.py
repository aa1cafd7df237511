"""Writes up observations for the evidence: the verdict, each check, and what was not checked."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from verifier.evidence.document import CHECKS, Check, Comparison, Level, Verdict
from verifier.verdict import sight_rules, table, tally
from verifier.verdict.log_text import (
    LOG_CHARACTERS,
    NO_NETWORK,
    count,
    last_words,
    needs_service,
    tail,
)
from verifier.verdict.observations import (
    Observations,
    ObservedCommand,
    ObservedTests,
    SetupFailure,
    Skipped,
)
from verifier.verdict.patch_rules import in_project
from verifier.verdict.proof import Proof, prove

_UNPROBED = "our probe disturbs this suite on the base, so it ran without."
_STATUS: dict[Verdict | None, Literal["failed", "not_run"]] = {
    "rejected": "failed",
    "unverified": "not_run",
    None: "not_run",
}


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    reasons: list[str]
    checks: list[Check]
    tests: Comparison | None
    not_checked: list[str]


class _Part(NamedTuple):
    checks: list[Check]
    not_checked: list[str]
    tests: Comparison | None = None


def conclude(seen: Observations) -> Conclusion:
    parts = [
        _before_checks(seen),
        *(_of_project(_not_set_up(each, seen.level), each.project) for each in seen.setup_failures),
        *(_of_project(_check(each), each.project) for each in seen.checks),
        _Part([], _rationed(seen)),
        _Part([], _out_of_sight(seen)),
    ]
    not_checked = [note for part in parts for note in part.not_checked]
    verdict, reasons = table.decide(table.check_verdicts(seen), *not_checked[:1])
    tests = tally.joined([part.tests for part in parts if part.tests])
    return Conclusion(verdict, reasons, [c for p in parts for c in p.checks], tests, not_checked)


def _of_project(part: _Part, project: str | None) -> _Part:
    checks = [check.model_copy(update={"project": project}) for check in part.checks]
    return _Part(checks, [in_project(project, note) for note in part.not_checked], part.tests)


def _before_checks(seen: Observations) -> _Part:
    if seen.guards:
        return _Part([], ["Nothing was run, because a guard tripped."])
    if seen.level == "low":
        return _Part([], ["Nothing was run: low risk calls for structural checks only."])
    manifests = seen.manifests_not_installed
    note = (
        f"The dependency changes in {', '.join(manifests[:5])} were not installed: "
        "the checks ran with the base's dependencies."
    )
    return _Part([], [note] if manifests and seen.checks else [])


def _rationed(seen: Observations) -> list[str]:
    skipped: dict[str | None, list[str]] = {}
    for each in seen.checks:
        if isinstance(each, Skipped) and each.why == "one_is_enough" and each.command:
            skipped.setdefault(each.project, []).append(each.name)
    return [in_project(project, _not_named(names)) for project, names in skipped.items()]


def _not_named(names: list[str]) -> str:
    checks, it = ("check", "it") if len(names) == 1 else ("checks", "them")
    listed = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    return f"The {listed} {checks}: the policy does not name {it}, and the risk is only medium."


def _out_of_sight(seen: Observations) -> list[str]:
    return sight_rules.not_checked(seen) if seen.checks else []


def _not_set_up(failure: SetupFailure, level: Level) -> _Part:
    names = [name for name in CHECKS if name in failure.commands] or ["test"]
    checks = [
        Check(
            name=name,
            command=failure.commands.get(name),
            required=failure.required,
            status="not_run",
            detail="Set-up failed.",
            log=tail(failure.log, LOG_CHARACTERS) if name == names[0] else "",
        )
        for name in (names if level == "high" else names[:1])
    ]
    why = "" if failure.required else f" {failure.message}"
    return _Part(checks, [f"Nothing was run, because set-up failed.{why}"])


def _check(seen: ObservedTests | ObservedCommand | Skipped) -> _Part:
    if isinstance(seen, Skipped):
        if seen.why == "one_is_enough":
            return _Part([], [])  # `_rationed` names all of these in one sentence
        if seen.why == "no_command":
            return _not_required(seen, f"No {seen.name} command was configured or detected.")
        return _not_required(seen, "The build check: alone, it says too little of a change.")
    verdict, reason = table.verdict_of(seen)
    check = Check(
        name=seen.name,
        command=seen.command,
        required=verdict is not None,
        status=_STATUS.get(verdict, "passed"),
        granularity="per_test" if seen.patch.runner else "exit_status",
        runner=seen.patch.runner,
        detail=reason,
        seconds=round(seen.patch.seconds, 2),
        log=seen.patch.log,
    )
    if isinstance(seen, ObservedTests):
        return _tests(seen, check) if verdict else _not_required(seen, reason)
    changes = {"log": tail(check.log, LOG_CHARACTERS)}
    if verdict == "passed":
        changes |= {"status": "already_failing"} if seen.patch.exit_code else {"detail": ""}
    return _Part([check.model_copy(update=changes)], [] if verdict else [reason])


def _not_required(seen: ObservedTests | Skipped, why: str) -> _Part:
    check = Check(
        name=seen.name, command=seen.command, required=False, status="not_run", detail=why
    )
    return _Part([check], [why])


def _tests(seen: ObservedTests, check: Check) -> _Part:
    if not table.is_believable(seen):
        return _Part([check], [])
    if not seen.patch.runner:
        excused = table.first_row(seen) != table.verdict_of(seen)
        return _Part([check], [] if excused else _not_checked_by_exit_status(seen))
    if check.status != "passed":
        rest = "The other tests and checks: verifying stopped at the first confirmed regression."
        return _Part([check], [rest] if seen.stopped_early else [], tally.summary(seen, None))
    proof = prove(seen)
    tests = tally.summary(seen, proof)
    detail = f"{tests.passed} passed, {tests.failed} failed, {tests.skipped} skipped"
    return _Part(
        [check.model_copy(update={"detail": detail})], _not_checked_per_test(seen, proof), tests
    )


def _not_checked_by_exit_status(seen: ObservedTests) -> list[str]:
    notes = [
        "Single tests were not compared: the test command gives only an exit status. "
        "JUnit XML or TAP from it would allow a proof."
    ]
    if seen.instrumentation == "breaks_the_run":
        notes = [f"Single tests were not compared: {_UNPROBED}"]
    if seen.patch_passes_again:
        notes.append("The test command is flaky: it failed, and then passed on a rerun.")
    return notes


def _not_checked_per_test(seen: ObservedTests, proof: Proof) -> list[str]:
    notes = []
    if files := tally.never_run(seen):
        notes.append(
            f"The new tests in {', '.join(files[:5])}: the test command does not run them."
        )
    if stuck := tally.given_up(seen):
        notes.append(
            f"Whatever is covered only by {', '.join(stuck)}: stuck on the base, and given up. "
            "If that is only slow, raise `checks.timeout`."
        )
    if failing := [test for test in tally.failures(seen)[1] if not test.stuck]:
        blocked = any(needs_service(test.message) for test in failing)
        why = f" At least one {NO_NETWORK}." if blocked else ""
        tests = count(len(failing), "test")
        notes.append(f"Whatever is covered only by the {tests} already failing.{why}")
    if seen.instrumentation == "fails_tests":
        notes.append("Those tests fail only under our probe, so the suite also ran without it.")
    if seen.instrumentation == "breaks_the_run":
        notes.append(f"Results are read from the suite's own report: {_UNPROBED}")
    if seen.base.exit_code and seen.base.complete and seen.base.can.clear_exit_status:
        notes.append(
            "Any later step of the test command, which also fails on the base: "
            f"{last_words(seen.base.log)}"
        )
    if not seen.base.complete:
        notes.append("The suite does not finish on the base, so old tests were not all compared.")
    if seen.patch.planted != "failed":
        notes.append("Whether the suite is able to fail: no test could be planted in it.")
    if proof.untraced:
        notes.append("Whether the proving tests run the changed code: it cannot be traced.")
    return notes
