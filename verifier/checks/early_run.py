"""Runs B beside the base's first run, so that a new base does not double the wait.

The base has yet to show what its suite tolerates, so B is made just as that run is. It is kept
only if it does as well as the base. Otherwise B is run again in the usual way.
"""

from collections.abc import Callable, Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from queue import SimpleQueue
from threading import Event

from verifier.checks.abandoning import abandonable
from verifier.checks.calibration import Baseline
from verifier.checks.executor import CheckExecutor
from verifier.checks.pace import STALL_SECONDS
from verifier.checks.probes import RunOptions
from verifier.checks.watch import Patience, SuiteWatch
from verifier.verdict.comparison import lost
from verifier.verdict.suite_run import SuiteRun, short_id

# A shorter suite is not worth a run that may be thrown away.
DELAY_SECONDS = 3.0
# With too few cores it slows the base's run, which must still end within its time limit.
_SHARE_OF_TIME_LIMIT = 1 / 3


class EarlyRun:
    """Does nothing until it is begun, and must be closed."""

    def __init__(
        self, tree: str, changed: Collection[str], progress: Callable[[str], None]
    ) -> None:
        self._tree, self._changed = tree, changed
        self._executor: CheckExecutor | None = None
        self._run: Future[SuiteRun | None] | None = None
        self._too_late, self._abandoned, self._started = Event(), Event(), Event()
        # None says that the run has ended.
        self._failures: SimpleQueue[str | None] = SimpleQueue()
        self._watch = SuiteWatch(
            Patience(),
            progress,
            on_failure=lambda failure: self._failures.put(short_id(failure.id or failure.file)),
            counts_aloud=False,
        )

    def begin(self, executor: CheckExecutor) -> None:
        self._executor, pool = executor, ThreadPoolExecutor(1)
        self._run = pool.submit(self._after_delay, executor)
        self._run.add_done_callback(lambda _: self._failures.put(None))
        pool.shutdown(wait=False)

    def end_within(self, seconds: float) -> bool:
        """Waits for the run, and gives it up after this long. Returns whether it had started."""
        self._too_late.set()
        if self._run:
            wait([self._run], seconds)
            self._abandoned.set()
            wait([self._run])
        return self._started.is_set()

    def close(self) -> None:
        self.end_within(0)

    def take(
        self, executor: CheckExecutor, baseline: Baseline, sites: Collection[str]
    ) -> SuiteRun | None:
        """B, if this run can stand for one by `executor` that plants in `sites`."""
        self._too_late.set()
        base, excused = baseline.run, {test.id for test in baseline.run.failures}
        is_alike = executor == self._executor and baseline.instrumentation == "tolerated"
        if self._run and is_alike and not base.stuck:
            self._watch.counts_aloud = True
            no_news = all(name in excused for name in iter(self._failures.get, None))
            # An error that still stands will be raised by the usual run.
            if no_news and not self._run.exception() and (run := self._run.result()):
                return as_if_planted_in(sites, run, base)
        self.close()
        return None

    def _after_delay(self, executor: CheckExecutor) -> SuiteRun | None:
        if self._too_late.wait(DELAY_SECONDS):
            return None
        self._started.set()
        options = RunOptions(
            plant_in=None,
            changed=self._changed,
            timeout=executor.policy.timeout * _SHARE_OF_TIME_LIMIT,
            watch=self._watch,
        )
        with abandonable(executor, abandoned=self._abandoned) as stoppable:
            return stoppable.run_tests(self._tree, options)


def as_if_planted_in(sites: Collection[str], run: SuiteRun, base: SuiteRun) -> SuiteRun | None:
    """A run that planted in every file, or None if the usual run might have shown more."""
    plants_failed = run.planted != "passed" and all(run.plants.get(s) == "failed" for s in sites)
    if not (plants_failed and _does_as_well(run, base)):
        return None
    return replace(run, plants={site: run.plants[site] for site in sites})


def _does_as_well(run: SuiteRun, base: SuiteRun) -> bool:
    # A plant may be why a file does not load, and that file may hold new tests.
    failed_before = {t.id: t.times_failed for t in base.failures if not t.uncollected}
    return (
        run.complete
        and not (run.stuck or run.build_errors or run.generation_error)
        and bool(run.exit_code) <= bool(base.exit_code)
        and all(failed_before.get(test.id) == test.times_failed for test in run.failures)
        and run.tampered <= base.tampered
        and not lost(base, run, same_tests=False)
        # Without the base's times, it waited for tests that the usual run gives up as stuck.
        and all(took < STALL_SECONDS + base.slow.get(name, 0) for name, took in run.slow.items())
    )
