"""Runs failed tests again, before a patch is blamed for them or the base excuses them."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from verifier.checks.executor import CheckExecutor
from verifier.checks.probes import RunOptions
from verifier.verdict.comparison import passing
from verifier.verdict.log_text import timed_out
from verifier.verdict.suite_run import MAX_ID_LENGTH, ReportedTest, SuiteRun

# How many containers one step of a verification keeps busy.
AT_ONCE = 2


def run_all(executor: CheckExecutor, jobs: Sequence[tuple[str, RunOptions]]) -> list[SuiteRun]:
    with ThreadPoolExecutor(max(len(jobs), 1)) as pool:
        return list(pool.map(lambda job: executor.run_tests(*job), jobs))


def only(run: SuiteRun, ids: Collection[str]) -> RunOptions:
    """The options that run just these tests of an earlier run."""
    tests = [run.tests[name] for name in ids]
    files, functions = {test.file for test in tests}, {test.function for test in tests}
    # A runner cannot find a test by a name that was shortened, nor one that was never collected.
    by_name = not any(test.uncollected or len(test.function) > MAX_ID_LENGTH for test in tests)
    return RunOptions(
        files=None if "" in files else files,
        functions=functions if by_name else None,
        timeout=_rerun_limit(run),
    )


def narrowed(files: Collection[str], base: SuiteRun) -> RunOptions:
    return RunOptions(files=files or None, timeout=limit_for(base))


def passes_again(executor: CheckExecutor, tree: str) -> bool:
    return any(run.exit_code == 0 for run in run_all(executor, [(tree, RunOptions())] * AT_ONCE))


def time_limit(run: SuiteRun) -> float:
    """Seconds to wait for a tree that may well hang, given a run of the suite that did not."""
    return 20 + 4 * run.seconds


def limit_for(base: SuiteRun) -> float | None:
    """A base on which nothing passed says nothing of how long its tests take."""
    return time_limit(base) if base.any_passed else None


def _rerun_limit(run: SuiteRun) -> float | None:
    """A run's time leaves out the tests that were stuck, so it says nothing of theirs."""
    return None if run.stuck else time_limit(run)


def find_flaky(
    executor: CheckExecutor,
    tree: str,
    run: SuiteRun,
    failures: Collection[ReportedTest],
    waves: int = 2,
) -> frozenset[str]:
    """The ids of the failures that are seen to pass on a rerun."""
    suspects = {test.id for test in failures if not (test.uncollected or run.cut_short)}
    flaky: set[str] = set()
    passed_alone: set[str] = set()
    for wave in range(waves):
        # Three hangs in a row are enough, at a minute each.
        suspects = {name for name in suspects if not (wave and run.tests[name].stuck)}
        if not suspects:
            break
        options, runner = only(run, suspects), executor
        if wave and run.parallel:
            # Workers may have parted a test from one before it in its file, which it needs.
            options, runner = replace(options, functions=None), replace(executor, parallel=False)
        # A test's own time limit may have been reached because we kept the machine busy.
        alone = any(timed_out(run.tests[name].message) for name in suspects)
        passes = _passes(runner, tree, run, options, alone=alone)
        for name in [name for name in suspects if any(name in seen for seen in passes)]:
            steady = wave == 0 and all(name in seen for seen in passes) and run.can.narrow
            (passed_alone if steady else flaky).add(name)
            suspects.remove(name)
    # A test that always passes alone may be broken by what the patch leaves behind in another.
    for _ in range(waves):
        if passed_alone - flaky:
            alone = any(timed_out(run.tests[name].message) for name in passed_alone)
            passes = _passes(
                executor, tree, run, RunOptions(timeout=_rerun_limit(run)), alone=alone
            )
            flaky |= passed_alone.intersection(set().union(*passes))
    return frozenset(flaky)


def _passes(
    executor: CheckExecutor, tree: str, run: SuiteRun, options: RunOptions, *, alone: bool
) -> list[set[str]]:
    jobs = [(tree, options)] * AT_ONCE
    reruns = [executor.run_tests(*job) for job in jobs] if alone else run_all(executor, jobs)
    return [passing(run, rerun) if rerun.complete else set() for rerun in reruns]
