"""Where a reviewer should look: hunks that no proving test needs, and lines that no test runs."""

import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from sandbox.checkpoint import EXECUTABLE, REGULAR, File
from sandbox.errors import Cancelled, raise_if
from verifier.checks.abandoning import abandonable
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees.loose_ends import LooseEnds
from verifier.checks.probes import RunOptions
from verifier.checks.reruns import AT_ONCE, only, time_limit
from verifier.checks.stopwatch import Stopwatch
from verifier.checks.watch import Patience, SuiteWatch
from verifier.evidence.document import Evidence, Hunk, Lines
from verifier.languages.changes import is_code_hunk
from verifier.languages.events import Event
from verifier.patch.diff import Diff, DiffHunk, FileDiff
from verifier.patch.paths import printable
from verifier.verdict.comparison import passing
from verifier.verdict.suite_run import SuiteRun

# Seconds for all of a patch's hunks, of which the last few are for removing containers.
PINNING_BUDGET = 60
_CLOSING_SECONDS = 3
# A suite that takes longer than this is not run once more just to trace it.
TRACING_BUDGET = 120
_TRACING_SLOWDOWN = 1.5
MAX_HUNKS = 200

NOT_MARKED = "Which parts of the change the tests depend on. That is tried after the verdict."
_NOT_TRACED = "Which of the changed lines the tests run."


def needs_runs(suites: Sequence[LooseEnds], diff: Diff) -> bool:
    """Whether finding the untested code takes any time."""
    return any(
        _can_be_traced(ends) or (_hunks_of(ends, diff) and not _is_one_hunk(ends, diff))
        for ends in suites
    )


@dataclass(frozen=True)
class Untested:
    """Over several projects: a hunk is pinned if any pins it, and a line is run if any runs it."""

    executors: Mapping[str | None, CheckExecutor]
    tree: str
    diff: Diff

    def add_to(self, evidence: Evidence, suites: Sequence[LooseEnds]) -> Evidence:
        started, stopwatch = time.monotonic(), Stopwatch()

        def trace() -> list[Lines] | None:
            with stopwatch.timing("lines"):
                return self._unexecuted(suites)

        with ThreadPoolExecutor(1) as pool:
            tracing = pool.submit(trace)
            with stopwatch.timing("hunks"):
                hunks = self._pin_hunks(suites)
        for executor in self.executors.values():
            raise_if(executor.sandboxes.cancelled)  # to a hunk, that looks like the budget's end
        unexecuted = tracing.result()
        notes = [note for note in evidence.not_checked if note != NOT_MARKED or unexecuted is None]
        changes = {
            "hunks": hunks,
            "unexecuted": unexecuted or [],
            "not_checked": [_NOT_TRACED if note == NOT_MARKED else note for note in notes],
            "seconds": round(evidence.seconds + time.monotonic() - started, 2),
            "phases": evidence.phases | stopwatch.seconds,
        }
        return evidence.model_copy(update=changes)

    def _pin_hunks(self, suites: Sequence[LooseEnds]) -> list[Hunk]:
        """Undo each source hunk in turn. It is pinned if a proving test then stops passing."""
        with ThreadPoolExecutor(AT_ONCE) as pool, ExitStack() as stack:
            seconds = PINNING_BUDGET - _CLOSING_SECONDS
            hasty = {
                n: stack.enter_context(abandonable(e, seconds)) for n, e in self.executors.items()
            }
            attempts = [
                pool.submit(
                    self._attempt, hasty[ends.project] if n < MAX_HUNKS else None, ends, *pair
                )
                for ends in suites
                for n, pair in enumerate(_hunks_of(ends, self.diff))
            ]
            tried = [hunk for attempt in attempts if (hunk := attempt.result())]
        pinned = {(hunk.path, hunk.start): hunk for hunk in tried if hunk.state == "pinned"}
        return list(({(hunk.path, hunk.start): hunk for hunk in tried} | pinned).values())

    def _attempt(
        self, executor: CheckExecutor | None, ends: LooseEnds, file: FileDiff, hunk: DiffHunk
    ) -> Hunk | None:
        """None for a hunk that changes no code."""
        if executor is None or executor.sandboxes.cancelled.is_set():
            return _hunk(file, hunk, pinned=None)
        if not is_code_hunk(file, hunk):
            return None
        if _is_one_hunk(ends, self.diff):
            return _hunk(file, hunk, pinned=None if ends.hangs_without_patch else True)
        assert file.new
        proof, undone = ends.proof, {file.path: File(file.without(hunk), file.new.mode)}
        tree = executor.checkpoint.overlay(self.tree, undone)
        return _hunk(file, hunk, pinned=_stops_passing(executor, tree, proof))

    def _unexecuted(self, suites: Sequence[LooseEnds]) -> list[Lines] | None:
        not_run: dict[str, list[Lines]] = {}
        for ends in suites:
            if (found := self._unexecuted_by(ends)) is None:
                return None
            for path in (code.path for code in ends.code):
                own = [lines for lines in found if lines.path == path]
                not_run[path] = [lines for lines in own if lines in not_run.get(path, own)]
        return [lines for each in not_run.values() for lines in each]

    def _unexecuted_by(self, ends: LooseEnds) -> list[Lines] | None:
        paths = {printable(path): path for path in self.diff.paths}
        remaining = {paths[code.path]: code for code in ends.code if code.statements}
        if not (remaining and _can_be_traced(ends)):
            return None if remaining else []
        watched = {
            path: {n for first, last in code.statements for n in range(first, last + 1)}
            for path, code in remaining.items()
        }
        timeout = min(time_limit(ends.proof) * 2, TRACING_BUDGET * _TRACING_SLOWDOWN)
        options = RunOptions(trace=watched, per_test=False, timeout=timeout)
        traced = self.executors[ends.project].run_tests(self.tree, options)
        if not traced.complete or (trace := traced.trace) is None:
            return None
        return [n for path, code in remaining.items() for n in code.after(trace, path).spans()]


def _stops_passing(executor: CheckExecutor, tree: str, proof: SuiteRun) -> bool | None:
    """None if the run cannot tell. It ends at the first failure, which settles the question."""
    failed = threading.Event()
    with suppress(Cancelled), abandonable(executor) as stoppable:

        def hear(failure: Event) -> None:
            if failure.event == "test" and failure.id in proof.tests:
                failed.set()
                stoppable.sandboxes.cancelled.set()

        watch = SuiteWatch(Patience(), lambda _: None, on_failure=hear)
        run = stoppable.run_tests(tree, replace(only(proof, proof.tests), watch=watch))
        # Code that no longer compiles shows nothing about what the tests check.
        if not run.cut_short and len(run.build_errors) <= len(proof.build_errors):
            return not passing(proof, run).issuperset(proof.tests)
    return True if failed.is_set() else None


def _can_be_traced(ends: LooseEnds) -> bool:
    is_quick = ends.proof.can.trace and ends.proof.seconds <= TRACING_BUDGET
    return is_quick and any(code.statements for code in ends.code)


def _hunks_of(ends: LooseEnds, diff: Diff) -> list[tuple[FileDiff, DiffHunk]]:
    source = {code.path for code in ends.code} if ends.proof.tests else set()
    # A link or a submodule has no lines to undo.
    files = (f for f in diff.files if f.new_mode in (REGULAR, EXECUTABLE))
    return [(file, hunk) for file in files if printable(file.path) in source for hunk in file.hunks]


def _is_one_hunk(ends: LooseEnds, diff: Diff) -> bool:
    """Undoing such a change gives the base's source, on which the tests are known to fail."""
    hunks = _hunks_of(ends, diff)
    return len(hunks) == len(ends.code) == 1 and hunks[0][0].status != "renamed"


def _hunk(file: FileDiff, hunk: DiffHunk, *, pinned: bool | None) -> Hunk:
    start = hunk.new_start if hunk.added else max(hunk.new_start - 1, 1)
    return Hunk(
        path=printable(file.path),
        start=start,
        end=start + max(len(hunk.added) - 1, 0),
        state="not_tried" if pinned is None else "pinned" if pinned else "unpinned",
    )
