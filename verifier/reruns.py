"""Runs failed tests again before the patch is blamed for them."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor

from verifier.comparison import counterparts
from verifier.runners.bench import Bench, Orders
from verifier.runners.results import ReportedTest, SuiteRun

# How many containers one step of a verification keeps busy.
AT_ONCE = 2


def run_all(bench: Bench, jobs: Sequence[tuple[str, Orders]]) -> list[SuiteRun]:
    with ThreadPoolExecutor(max(len(jobs), 1)) as pool:
        return list(pool.map(lambda job: bench.run_tests(*job), jobs))


def only(tests: Collection[ReportedTest], timeout: float | None = None) -> Orders:
    files = {test.file for test in tests}
    return Orders(
        files=None if "" in files else files,
        functions={test.function for test in tests},
        timeout=timeout,
    )


def patience(run: SuiteRun) -> float:
    """Seconds to wait for a tree that may well hang, given a run of the suite that did not."""
    return 20 + 4 * run.seconds


def find_flaky(
    bench: Bench, tree: str, run: SuiteRun, failures: Collection[ReportedTest], waves: int = 2
) -> set[str]:
    """The ids of the failures that are seen to pass on a rerun."""
    suspects = {test.id: test for test in failures if not (test.uncollected or run.cut_short)}
    flaky: set[str] = set()
    passed_alone: set[str] = set()
    for wave in range(waves):
        if not suspects:
            break
        passes = _passes(bench, tree, run, only(suspects.values(), patience(run)))
        for name in [name for name in suspects if any(name in seen for seen in passes)]:
            # Only where a probe reports can a run be narrowed to some of its tests.
            steady = wave == 0 and all(name in seen for seen in passes) and run.trace is not None
            (passed_alone if steady else flaky).add(name)
            del suspects[name]
    # A test that always passes alone may be broken by what the patch leaves behind in another.
    for _ in range(waves):
        if passed_alone - flaky:
            passes = _passes(bench, tree, run, Orders(timeout=patience(run)))
            flaky |= passed_alone.intersection(set().union(*passes))
    return flaky


def _passes(bench: Bench, tree: str, run: SuiteRun, orders: Orders) -> list[set[str]]:
    reruns = run_all(bench, [(tree, orders)] * AT_ONCE)
    return [
        {name for name, test in counterparts(run, rerun).items() if test.passed and rerun.complete}
        for rerun in reruns
    ]
