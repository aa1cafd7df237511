"""Finds a regression long before the suite ends, for a patch whose author can still repair it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from concurrent.futures import Executor, Future
from dataclasses import replace
from pathlib import PurePosixPath
from queue import SimpleQueue

from verifier.checks.calibration import Baseline
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees.old_tests import imports_of_tests
from verifier.checks.probes import RunOptions
from verifier.checks.reruns import AT_ONCE, only, run_all, time_limit
from verifier.checks.watch import Patience, SuiteWatch
from verifier.languages.events import Event
from verifier.verdict.log_text import timed_out
from verifier.verdict.suite_run import SuiteRun, short_id

# A shorter suite is waited for, so that the author hears of every failure at once.
WORTH_IT_SECONDS = 10
# The likeliest files hold at most this share of the tests, since the whole run repeats them.
_LIKELY_SHARE = 0.2
# Failures that keep turning out to be flaky are left to the whole run.
_ATTEMPTS = 3
_CONFIRMED_AT_ONCE = 20


def is_worth_it(baseline: Baseline) -> bool:
    base, is_undisturbed = baseline.run, baseline.instrumentation == "tolerated"
    return is_undisturbed and base.can.narrow and base.complete and base.seconds >= WORTH_IT_SECONDS


def likeliest(base: SuiteRun, changed: Collection[str], imports: Mapping[str, str]) -> list[str]:
    """The test files that are edited, named after a changed file, or import one, in that order."""
    sizes = Counter(test.file for test in base.tests.values())
    names = {_name_of(path) for path in changed}

    def score(file: str) -> tuple[bool, bool, bool]:
        stem = PurePosixPath(file).stem
        words = {
            *re.split(r"[\W_]+", stem),
            re.sub(r"(?i)^tests?_?|[._-]?(tests?|spec)$", "", stem),
        }
        imported = {word.strip("_") for word in re.split(r"[^\w-]+", imports.get(file, ""))}
        return file in changed, not names.isdisjoint(words), not names.isdisjoint(imported)

    chosen: list[str] = []
    room = _LIKELY_SHARE * len(base.tests)
    for file in sorted(filter(None, sizes), key=score, reverse=True):
        if any(score(file)) and sizes[file] <= room:
            chosen.append(file)
            room -= sizes[file]
    return chosen


def _name_of(path: str) -> str:
    file = PurePosixPath(path)
    return (file.parent.name if file.stem in ("__init__", "index", "mod") else file.stem).strip("_")


class FirstFailure:
    """Hears of failures from any run on the patch, and confirms them while that run goes on."""

    def __init__(self, executor: CheckExecutor, base: SuiteRun, tree: str) -> None:
        self._executor, self._base, self._tree = executor, base, tree
        # None says that the whole run has ended.
        self._suspects: SimpleQueue[str | None] = SimpleQueue()

    def hear(self, failure: Event) -> None:
        before = self._base.tests.get(short_id(failure.id or ""))
        # A test's own time limit may have been reached because we keep the machine busy.
        if before and before.passed and not timed_out(failure.message):
            self._suspects.put(before.id)

    def find(
        self, pool: Executor, changed: Collection[str], whole: Future[SuiteRun]
    ) -> SuiteRun | None:
        """A run with only confirmed regressions in it, or None once `whole` has ended."""
        whole.add_done_callback(lambda _: self._suspects.put(None))
        executor, known = self._executor, {test.file for test in self._base.tests.values()}
        imports = imports_of_tests(executor.checkpoint, self._tree, known)
        if files := likeliest(self._base, changed, imports):
            watch = SuiteWatch(Patience(), lambda _: None, on_failure=self.hear)
            options = RunOptions(files=files, timeout=time_limit(self._base), watch=watch)
            pool.submit(executor.run_tests, self._tree, options)
        tried: set[str | None] = set()
        attempts = 0
        while attempts < _ATTEMPTS:
            heard = {self._suspects.get()}
            while not self._suspects.empty():
                heard.add(self._suspects.get())
            if None in heard:
                return None
            if suspects := sorted(filter(None, heard - tried))[:_CONFIRMED_AT_ONCE]:
                tried.update(suspects)
                attempts += 1
                if confirmed := self._confirm(suspects):
                    return confirmed
        return None

    def _confirm(self, suspects: Collection[str]) -> SuiteRun | None:
        """A test must fail four reruns, and pass beside them on the base, under the same load."""
        executor, options = self._executor, only(self._base, suspects)
        jobs = [(tree, options) for tree in (executor.commit, *[self._tree] * AT_ONCE)]
        failing = set(suspects)
        for _ in range(2):
            control, *reruns = run_all(executor, jobs)
            failing &= {test.id for test in control.tests.values() if test.passed}
            if not (failing := _failing_in_all(reruns, failing)):
                return None
        tests = {name: reruns[0].tests[name] for name in sorted(failing)}
        return replace(reruns[0], tests=tests)


def _failing_in_all(runs: Collection[SuiteRun], names: Collection[str]) -> set[str]:
    failed = [
        {t.id for t in run.failures if run.complete and not timed_out(t.message)} for run in runs
    ]
    return set(names).intersection(*failed)
