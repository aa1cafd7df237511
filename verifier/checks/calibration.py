"""Measures the base's tests, and learns there how much of our instrumentation the suite tolerates.

A suite that is green with everything switched on takes one run. One whose failures we may have
caused is run again without the planted tests, and without the probes. If it uses workers, it is
tried in one process before the probes are given up.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from verifier.checks.executor import TOO_SLOW, CheckExecutor
from verifier.checks.probes import RunOptions
from verifier.checks.remedies import is_better
from verifier.checks.reruns import find_flaky, passes_again, run_all, time_limit
from verifier.checks.watch import STUCK_AT, SuiteWatch
from verifier.verdict.comparison import lost, passing
from verifier.verdict.log_text import lacks_package, needs_network, needs_service
from verifier.verdict.observations import Instrumentation
from verifier.verdict.suite_run import SuiteRun


@dataclass(frozen=True)
class Baseline:
    # A test that failed and then passed on a rerun counts as passing.
    run: SuiteRun
    # The files in which a planted test was seen to fail, and to disturb no other test.
    plantable: frozenset[str] = frozenset()
    instrumentation: Instrumentation = "tolerated"
    # False for a suite that works under our probe only in one process.
    parallel: bool = True

    @property
    def passed(self) -> int:
        return sum(test.passed for test in self.run.tests.values())

    @property
    def failing(self) -> list[str]:
        return [test.id for test in self.run.failures]


def first_run(executor: CheckExecutor, watch: SuiteWatch | None = None) -> SuiteRun:
    return executor.run_tests(executor.commit, RunOptions(plant_in=None, watch=watch))


def calibrate(
    executor: CheckExecutor,
    planted: SuiteRun | None = None,
    progress: Callable[[str], None] = lambda _: None,
) -> Baseline:
    """`planted` is the first run, if that has been made already."""
    if executor.project.test_command is None:
        return Baseline(SuiteRun())
    base = executor.commit
    planted = planted or first_run(executor)
    # A test that hung by chance would excuse every patch that makes it hang for good.
    planted = _cured(planted, find_flaky(executor, base, planted, planted.stuck, waves=1))
    if is_green(_without_excused(planted)) and (planted.can.plant or not planted.plants):
        return Baseline(planted, _plantable(planted, planted))
    progress("Running the base's tests again, to tell which failures are its own.")
    if planted.cut_short:
        # Without the probes nothing would tell us that it is stuck again.
        limit = 2 * planted.seconds if STUCK_AT in planted.cut_short else None
        plain, bare = planted, executor.run_tests(base, RunOptions(probe=False, timeout=limit))
        if is_green(bare):  # so the first run may just have met a busy machine
            planted = first_run(executor)
            plain = planted if is_green(planted) else executor.run_tests(base, RunOptions())
    elif planted.stuck:  # which only the probes can leave out
        executor = replace(executor, base_run=planted)
        plain, bare = executor.run_tests(base, RunOptions()), planted
    else:
        bare_options = RunOptions(probe=False, timeout=2 * time_limit(planted))
        plain, bare = run_all(executor, [(base, RunOptions()), (base, bare_options)])
    breaks_down = plain.can.narrow and (not plain.complete or bool(plain.exit_code))
    if _may_need_one_process(planted, plain, bare):
        progress("Running the base's tests in one process, since they do worse with workers.")
        serial = calibrate(replace(executor, parallel=False), progress=progress)
        if serial.instrumentation != "breaks_the_run" and is_better(serial.run, plain):
            return replace(serial, parallel=False)
    if (breaks_down or plain.cut_short) and is_green(bare):
        return Baseline(bare, instrumentation="breaks_the_run")
    settled = _settled(executor, plain, planted if planted.can.plant else bare)
    fails_only_with_us = settled.failures and plain.can.narrow and is_green(bare)
    instrumentation: Instrumentation = "fails_tests" if fails_only_with_us else "tolerated"
    return Baseline(settled, _plantable(planted, plain), instrumentation)


def _may_need_one_process(planted: SuiteRun, plain: SuiteRun, bare: SuiteRun) -> bool:
    """Workers may exhaust the container, disagree on what to collect, or not suit our probe."""
    if not plain.parallel:
        return False
    # One process would only be slower.
    breaks_down = not plain.complete and not (plain.cut_short or "").startswith(TOO_SLOW)
    return breaks_down or (is_green(bare) and not (is_green(plain) or is_green(planted)))


def is_green(run: SuiteRun) -> bool:
    return not (run.exit_code or run.cut_short or run.failures) and (run.finished or not run.runner)


def has_doubtful_failures(run: SuiteRun) -> bool:
    """Whether it came to its end with failures that we may have caused."""
    return not (run.cut_short or is_green(_without_excused(run)))


def _without_excused(run: SuiteRun) -> SuiteRun:
    """A test that lacks the network or a package would fail again, and not through our doing.

    One that was stuck gets another try on every tree.
    """
    excused = {t.id for t in run.failures if needs_network(t.message) or lacks_package(t.message)}
    excused.update(test.id for test in run.stuck)
    return replace(run, tests={n: test for n, test in run.tests.items() if n not in excused})


def _plantable(planted: SuiteRun, plain: SuiteRun) -> frozenset[str]:
    if planted.finished < plain.finished or bool(planted.exit_code) > bool(plain.exit_code):
        return frozenset()
    disturbed = {plain.tests[name].file for name in lost(plain, planted, same_tests=True)}
    failing = {file for file, result in planted.plants.items() if result == "failed"}
    return frozenset(failing - disturbed)


def _settled(executor: CheckExecutor, run: SuiteRun, other: SuiteRun) -> SuiteRun:
    """The run without the failures that do not repeat. Each would excuse a real regression."""
    if run.cut_short:
        return run
    if not run.runner:
        passes = run.exit_code and (not other.exit_code or passes_again(executor, executor.commit))
        return replace(run, exit_code=0) if passes else run
    if other.complete and (not run.complete or bool(other.exit_code) < bool(run.exit_code)):
        run, other = other, run
    # A file that could not be collected only once gives way to its tests.
    gone = {t.file for t in run.failures if t.uncollected and other.complete} - other.tests.keys()
    tests = {name: test for name, test in run.tests.items() if name not in gone}
    run = replace(run, tests=tests | {n: t for n, t in other.tests.items() if t.file in gone})
    flaky = {test.id for test in run.failures} & passing(run, other)
    doubtful = [
        test
        for test in run.failures
        if not (test.id in flaky or needs_service(test.message) or lacks_package(test.message))
        if not test.stuck
    ]
    flaky |= find_flaky(executor, executor.commit, run, doubtful, waves=1)
    return _cured(run, flaky)


def _cured(run: SuiteRun, flaky: Collection[str]) -> SuiteRun:
    cured = {
        n: replace(run.tests[n], status="passed", message="", times_failed=0, stuck=False)
        for n in flaky
    }
    return replace(run, tests=run.tests | cured)
