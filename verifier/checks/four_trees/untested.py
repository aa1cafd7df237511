"""Where a reviewer should look: hunks that no proving test needs, and lines that no test runs."""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace

from sandbox.checkpoint import EXECUTABLE, REGULAR, File
from verifier.checks.executor import CheckExecutor
from verifier.checks.probes import RunOptions
from verifier.checks.reruns import AT_ONCE, only, time_limit
from verifier.evidence.document import Hunk, Lines
from verifier.languages.changes import is_code_hunk
from verifier.patch.changed_code import ChangedCode
from verifier.patch.diff import Diff, DiffHunk, FileDiff
from verifier.patch.paths import printable
from verifier.verdict.comparison import passing
from verifier.verdict.observations import Observations, ObservedTests
from verifier.verdict.proof import first_trace, is_opaque, prove
from verifier.verdict.suite_run import Trace

# Seconds after which no further hunk is tried.
PINNING_BUDGET = 60
# A suite that takes longer than this is not run once more just to trace it.
TRACING_BUDGET = 120
MAX_HUNKS = 200


def find_untested_in_all(
    executors: Mapping[str | None, CheckExecutor],
    tree: str,
    diff: Diff,
    seen: Observations,
    progress: Callable[[str], None],
) -> tuple[list[Hunk], list[Lines] | None]:
    """Over several projects: a hunk is pinned if any pins it, and a line is run if any runs it."""
    suites = [c for c in seen.checks if isinstance(c, ObservedTests) and c.patch.runner]
    suites = [suite for suite in suites if suite.required] or suites[:1]
    hunks: dict[tuple[str, int], Hunk] = {}
    not_run: dict[str, list[Lines]] = {}
    is_known = True
    for suite in suites:
        tried, unexecuted = _find_untested(executors[suite.project], tree, diff, suite, progress)
        hunks |= {
            (hunk.path, hunk.start): hunk
            for hunk in tried
            if hunks.get((hunk.path, hunk.start), hunk).state != "pinned" or hunk.state == "pinned"
        }
        is_known = is_known and unexecuted is not None
        for path in (printable(change.path) for change in suite.changes):
            own = [lines for lines in unexecuted or () if lines.path == path]
            not_run[path] = [lines for lines in own if lines in not_run.get(path, own)]
    return list(hunks.values()), [
        n for each in not_run.values() for n in each
    ] if is_known else None


def _find_untested(
    executor: CheckExecutor,
    tree: str,
    diff: Diff,
    seen: ObservedTests,
    progress: Callable[[str], None],
) -> tuple[list[Hunk], list[Lines] | None]:
    """The source hunks, and the changed lines that no test runs, or None if that cannot be told."""
    hunks = []
    # One extra, since each of these short runs spends much of its time waiting for a start.
    with ThreadPoolExecutor(AT_ONCE + 1) as pool:
        tracing = pool.submit(_find_unexecuted, executor, tree, seen)
        if proving := [test.id for test in prove(seen).proving]:
            progress("Undoing each hunk to see which the tests depend on.")
            hunks = _pin_hunks(pool, executor, tree, diff, seen, proving)
    return hunks, tracing.result()


def _pin_hunks(
    pool: Executor,
    executor: CheckExecutor,
    tree: str,
    diff: Diff,
    seen: ObservedTests,
    proving: Collection[str],
) -> list[Hunk]:
    """Undo each source hunk in turn. It is pinned if a proving test then stops passing."""
    source = {change.path for change in seen.changes}
    # A link or a submodule has no lines to undo.
    files = [f for f in diff.files if f.path in source and f.new_mode in (REGULAR, EXECUTABLE)]
    found = [(file, hunk) for file in files for hunk in file.hunks]
    hunks = [(file, hunk) for file, hunk in found[:MAX_HUNKS] if is_code_hunk(file, hunk)]
    options = only(seen.patch, proving)
    deadline = time.monotonic() + PINNING_BUDGET

    def attempt(file: FileDiff, hunk: DiffHunk) -> Hunk:
        if len(hunks) == len(seen.changes) == 1 and file.status != "renamed":
            # Undoing it gives the base's source.
            hangs = any(repeat.without_patch.cut_short for repeat in seen.repeats)
            return _hunk(file, hunk, pinned=None if hangs else True)
        if time.monotonic() >= deadline or file.new is None:
            return _hunk(file, hunk, pinned=None)
        undone = executor.checkpoint.overlay(
            tree, {file.path: File(file.without(hunk), file.new.mode)}
        )
        run = executor.run_tests(undone, options)
        # Code that no longer compiles shows nothing about what the tests check.
        if run.cut_short or len(run.build_errors) > len(seen.patch.build_errors):
            return _hunk(file, hunk, pinned=None)
        return _hunk(file, hunk, pinned=not passing(seen.patch, run).issuperset(proving))

    tried = list(pool.map(lambda pair: attempt(*pair), hunks))
    return tried + [_hunk(file, hunk, pinned=None) for file, hunk in found[MAX_HUNKS:]]


def _hunk(file: FileDiff, hunk: DiffHunk, *, pinned: bool | None) -> Hunk:
    start = hunk.new_start if hunk.added else max(hunk.new_start - 1, 1)
    return Hunk(
        path=printable(file.path),
        start=start,
        end=start + max(len(hunk.added) - 1, 0),
        state="not_tried" if pinned is None else "pinned" if pinned else "unpinned",
    )


def _find_unexecuted(executor: CheckExecutor, tree: str, seen: ObservedTests) -> list[Lines] | None:
    run, known = seen.patch, first_trace(seen)
    remaining = [_not_run(change, known) if known else change for change in seen.changes]
    remaining = [change for change in remaining if change.statements]
    if not remaining:
        return []
    if not run.can.trace or run.seconds > TRACING_BUDGET:
        return None
    watched = {change.path: set().union(*change.statements) for change in remaining}
    options = RunOptions(trace=watched, per_test=False, timeout=time_limit(run) * 2)
    traced = executor.run_tests(tree, options)
    if not traced.complete or traced.trace is None:
        return None
    return [lines for change in remaining for lines in _merged(_not_run(change, traced.trace))]


def _not_run(change: ChangedCode, trace: Trace) -> ChangedCode:
    if is_opaque(change, trace):
        return replace(change, statements=())
    ran = {hit.line for hits in trace.hits.values() for hit in hits if hit.path == change.path}
    runnable = trace.runnable.get(change.path)
    statements = (s for s in change.statements if runnable is None or runnable.intersection(s))
    return replace(change, statements=tuple(s for s in statements if ran.isdisjoint(s)))


def _merged(change: ChangedCode) -> Iterator[Lines]:
    spans: list[list[int]] = []
    for statement in sorted(change.statements, key=lambda lines: lines.start):
        if spans and statement.start <= spans[-1][1] + 1:
            spans[-1][1] = max(spans[-1][1], statement[-1])
        else:
            spans.append([statement.start, statement[-1]])
    return (Lines(path=printable(change.path), start=start, end=end) for start, end in spans)
