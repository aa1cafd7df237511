"""Compares runs of a suite test by test."""

import re
from collections import defaultdict, deque
from collections.abc import Mapping
from dataclasses import replace

from verifier.evidence.document import NamedTest
from verifier.languages.registry import STAND_INS
from verifier.verdict.log_text import head, needs_service
from verifier.verdict.suite_run import ReportedTest, SuiteRun

# When this share of a suite needs a service, the other tests say too little about a patch.
_SERVICE_SHARE = 0.2
_SKIPPED_SHARE = 0.8
# As our probes report tests that nobody meant to run, or to pass.
_ON_PURPOSE = ("expected to fail", "not selected")
_SERVICE = re.compile(
    r"(?i)database|\bdb\b|postgres|mysql|maria|redis|mongo|rabbit|kafka|elastic|docker|server"
    r"|service|broker|network|internet|connect|_(url|uri|dsn|host)\b|credential|api.key"
)
_NUMBER = re.compile(r"(0x)?[0-9a-f]*\d[0-9a-f]*")
_TIME_OR_ADDRESS = re.compile(
    r"(\d+(:\d+)+|\d{4}-\d\d-\d\d|\d\d-\d\d-\d{4}|(?=\w*\d)[0-9a-fx]{6,})(\.\d+)?"
)
# A Python exception of a library comes with its module, and need not be called an error.
_RAISED = re.compile(r"(?m)^(?:E +|\s*)(\w*(?:Error\b|Cannot find).*|(?:\w+\.)+[A-Z]\w+: .*)")


def counterparts(
    reference: SuiteRun, run: SuiteRun, *, same_tests: bool = True
) -> dict[str, ReportedTest]:
    """The run's outcomes, under the ids that the same tests have in the reference.

    An id may hold the time or a random value. Those without an exact match are paired in order,
    within their test function. If the tests were edited, they may differ only in such values.
    """

    def group(test: ReportedTest) -> str:
        return _NUMBER.sub("0", test.function) if same_tests else _TIME_OR_ADDRESS.sub("0", test.id)

    spare: dict[str, deque[ReportedTest]] = defaultdict(deque)
    for test in run.tests.values():
        if test.id not in reference.tests and not test.uncollected:
            spare[group(test)].append(test)
    found = {}
    for test in reference.tests.values():
        if test.id in run.tests:
            found[test.id] = run.tests[test.id]
        elif spare and (candidates := spare.get(group(test))):
            found[test.id] = candidates.popleft()
    return found


def renamed(run: SuiteRun, renames: Mapping[str, str]) -> SuiteRun:
    """The run as it would be reported if these files had their new paths."""

    def moved(test: ReportedTest) -> ReportedTest:
        old, new = test.file, renames[test.file]
        name, function = (text.replace(old, new, 1) for text in (test.id, test.function))
        return replace(test, id=name, function=function, file=new)

    tests = (moved(test) if test.file in renames else test for test in run.tests.values())
    return replace(run, tests={test.id: test for test in tests}) if renames else run


def passing(reference: SuiteRun, run: SuiteRun) -> set[str]:
    """The tests that pass in the run, by the ids that they have in the reference."""
    return {name for name, test in counterparts(reference, run).items() if test.passed}


def split_failures(
    base: SuiteRun, patch: SuiteRun, old_tests: SuiteRun | None
) -> tuple[list[ReportedTest], list[ReportedTest]]:
    """The patch's failures: those that are new, and those that the base already had."""
    before = counterparts(patch, base, same_tests=old_tests is None)
    unedited = counterparts(patch, old_tests or patch, same_tests=False)
    new: list[ReportedTest] = []
    old: list[ReportedTest] = []
    for test in patch.failures:
        if test.id in before:
            earlier = before[test.id]
            failed_before = earlier.failed and test.times_failed <= max(earlier.times_failed, 1)
        else:
            # An old test in a file that the base could not even collect.
            failed_before = bool(base.collection_error(test.file)) and test.id in unedited
            failed_before = failed_before and unedited[test.id].failed
        (old if failed_before else new).append(test)
    return new, old


def lost(base: SuiteRun, run: SuiteRun, *, same_tests: bool) -> dict[str, ReportedTest | None]:
    """The tests that passed on the base and do not in the run. None stands for a missing one."""
    after = counterparts(base, run, same_tests=same_tests)
    found = {test.id: after.get(test.id) for test in base.tests.values() if test.passed}
    return {name: test for name, test in found.items() if test is None or not test.passed}


def describe_loss(base: SuiteRun, run: SuiteRun, name: str, now: ReportedTest | None) -> NamedTest:
    if now is None and (unbuilt := run.build_error(base.tests[name].file)):
        why = f"does not compile: {head(str(unbuilt), 300)}"
    elif now is None:
        error = run.collection_error(base.tests[name].file)
        why = f"cannot be collected: {gist(error)}" if error else "is missing"
    else:
        why = f"{'fails' if now.failed else 'is skipped'}: {gist(now)}".removesuffix(": ")
    return NamedTest(id=name, detail=why)


def red_to_green(
    patch: SuiteRun, before: SuiteRun, old_ids: Mapping[str, object]
) -> dict[str, ReportedTest]:
    """The tests that pass with the patch and fail in `before`, each with that failure."""
    earlier = counterparts(patch, before)
    found = {}
    for test in patch.tests.values():
        if not test.passed:
            continue
        if test.id in earlier:
            if earlier[test.id].failed:
                found[test.id] = earlier[test.id]
        elif test.id not in old_ids and (error := _could_not_start(before, test.file)):
            # An old test that is merely uncollectable proves nothing.
            found[test.id] = error
    return found


def _could_not_start(run: SuiteRun, file: str) -> ReportedTest | None:
    if run.build_error(file):
        return None  # any test that names something new would be red, whatever it asserts
    if error := run.collection_error(file):
        return error
    # A build tool that gets to no test has failed to build, whether or not we could read why.
    if not run.tests and run.exit_code and not run.cut_short and run.runner not in STAND_INS:
        return ReportedTest(file, file, file, "error", run.log[-2000:])
    return None


def depends_on_service(run: SuiteRun) -> bool:
    blocked = sum(needs_service(test.message) for test in run.failures)
    ran = sum(test.status != "skipped" for test in run.tests.values())
    return blocked > 0 and blocked >= _SERVICE_SHARE * ran


def skipped_for_want_of_something(run: SuiteRun) -> list[ReportedTest]:
    """The skipped tests, if they are nearly the whole suite, or half of it and need a service."""
    meant = [test for test in run.tests.values() if test.message not in _ON_PURPOSE]
    skipped = [test for test in meant if test.status == "skipped"]
    waiting = [test for test in skipped if _SERVICE.search(test.message)]
    if len(waiting) > len(meant) / 2:
        return waiting
    return skipped if len(skipped) >= _SKIPPED_SHARE * len(meant) else []


def gist(test: ReportedTest) -> str:
    """A failure in a line or two. For a collection error, that is its last exception."""
    if test.uncollected:
        errors = _RAISED.findall(test.message)
        return head(errors[-1] if errors else test.message[-300:], 300)
    return head(test.message, 300)
