"""Runs B beside the base's first run, so that a new base does not double the wait.

The base has yet to show what its suite tolerates, so B is made just as that run is. It is kept
only if it has nothing against the patch. Otherwise B is run again in the usual way, which means
that this run can neither reject a patch nor excuse one.
"""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from queue import SimpleQueue
from threading import Event

from verifier.checks.abandoning import abandonable
from verifier.checks.calibration import Baseline
from verifier.checks.executor import CheckExecutor
from verifier.checks.probes import RunOptions
from verifier.checks.watch import Patience, SuiteWatch
from verifier.verdict.comparison import lost
from verifier.verdict.suite_run import SuiteRun, short_id

# Stored results come sooner than this, and so do those of a suite too short to be worth a guess.
DELAY_SECONDS = 3.0
# With too few cores it slows the base's run, which must still end within its time limit.
_SHARE_OF_TIME_LIMIT = 1 / 3


class EarlyRun:
    def __init__(
        self,
        pool: Executor,
        executor: CheckExecutor,
        tree: str,
        changed: Collection[str],
        progress: Callable[[str], None],
    ) -> None:
        self._executor = executor
        self._too_late, self._abandoned = Event(), Event()
        # None says that the run has ended.
        self._failures: SimpleQueue[str | None] = SimpleQueue()
        self._watch = SuiteWatch(
            Patience(),
            progress,
            on_failure=lambda failure: self._failures.put(short_id(failure.id or failure.file)),
            counts_aloud=False,
        )
        timeout = executor.policy.timeout * _SHARE_OF_TIME_LIMIT
        options = RunOptions(plant_in=None, changed=changed, timeout=timeout, watch=self._watch)
        self._run = pool.submit(self._after_delay, tree, options)
        self._run.add_done_callback(lambda _: self._failures.put(None))

    def take(
        self, executor: CheckExecutor, baseline: Baseline, sites: Collection[str]
    ) -> SuiteRun | None:
        """B, if this run can stand for one by `executor` that plants in `sites`."""
        self._too_late.set()
        base, excused = baseline.run, {test.id for test in baseline.run.failures}
        is_alike = executor == self._executor and baseline.instrumentation == "tolerated"
        if is_alike and not base.stuck:
            self._watch.counts_aloud = True
            if all(name in excused for name in iter(self._failures.get, None)):
                run = self._run.result()
                return run and as_if_planted_in(sites, run, base)
        self.abandon()
        return None

    def abandon(self) -> None:
        self._too_late.set()
        self._abandoned.set()

    def _after_delay(self, tree: str, options: RunOptions) -> SuiteRun | None:
        if self._too_late.wait(DELAY_SECONDS):
            return None
        with abandonable(self._executor, abandoned=self._abandoned) as executor:
            return executor.run_tests(tree, options)


@contextmanager
def early_run(
    executor: CheckExecutor, tree: str, changed: Collection[str], progress: Callable[[str], None]
) -> Iterator[EarlyRun]:
    with ThreadPoolExecutor(1) as pool:
        early = EarlyRun(pool, executor, tree, changed, progress)
        try:
            yield early
        finally:
            early.abandon()


def as_if_planted_in(sites: Collection[str], run: SuiteRun, base: SuiteRun) -> SuiteRun | None:
    """A run that planted in every file, or None if the other plants may have made a difference."""
    failed, failed_before = ({test.id for test in each.failures} for each in (run, base))
    is_as_good = (
        run.complete
        and not (run.stuck or run.generation_error)
        and bool(run.exit_code) <= bool(base.exit_code)
        and failed <= failed_before
        and run.tampered <= base.tampered
        and not lost(base, run, same_tests=False)
    )
    plants_failed = run.planted != "passed" and all(run.plants.get(s) == "failed" for s in sites)
    if not (is_as_good and plants_failed):
        return None
    return replace(run, plants={site: run.plants[site] for site in sites})
