"""Where a reviewer should look: hunks that no proving test needs, and lines that no test runs."""

import time
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace

from sandbox.checkpoint import File
from verifier.changes.find import is_code_hunk
from verifier.comparison import counterparts
from verifier.evidence.document import Hunk, Lines
from verifier.patch import paths
from verifier.patch.changed_code import ChangedCode
from verifier.patch.diff import Diff, DiffHunk, FileDiff
from verifier.proof import is_opaque
from verifier.reruns import only, patience
from verifier.runners.bench import Bench, Orders
from verifier.runners.results import SuiteRun, Trace

# Seconds after which no further hunk is tried.
PINNING_BUDGET = 60
# A suite that takes longer than this is not run once more just to trace it.
TRACING_BUDGET = 120
MAX_HUNKS = 200


def pin_hunks(
    pool: Executor,
    bench: Bench,
    tree: str,
    diff: Diff,
    changes: Sequence[ChangedCode],
    run: SuiteRun,
    proving: Collection[str],
    budget: float = PINNING_BUDGET,
) -> list[Hunk]:
    """Undo each source hunk in turn. It is pinned if a proving test then stops passing."""
    source = {change.path for change in changes}
    found = [(f, hunk) for f in diff.files if f.path in source and f.new for hunk in f.hunks]
    hunks = [(file, hunk) for file, hunk in found[:MAX_HUNKS] if is_code_hunk(file, hunk)]
    orders = only([run.tests[name] for name in proving], patience(run))
    deadline = time.monotonic() + budget

    def attempt(file: FileDiff, hunk: DiffHunk) -> Hunk:
        if len(hunks) == len(changes) == 1 and file.status != "renamed":
            return _hunk(file, hunk, pinned=True)  # undoing it gives the base's source
        if time.monotonic() >= deadline or file.new is None:
            return _hunk(file, hunk, pinned=None)
        undone = bench.checkpoint.overlay(
            tree, {file.path: File(file.without(hunk), file.new.mode)}
        )
        after = counterparts(run, bench.run_tests(undone, orders))
        return _hunk(file, hunk, pinned=not all(n in after and after[n].passed for n in proving))

    tried = list(pool.map(lambda pair: attempt(*pair), hunks))
    return tried + [_hunk(file, hunk, pinned=None) for file, hunk in found[MAX_HUNKS:]]


def _hunk(file: FileDiff, hunk: DiffHunk, *, pinned: bool | None) -> Hunk:
    start = hunk.new_start if hunk.added else max(hunk.new_start - 1, 1)
    return Hunk(
        path=paths.printable(file.path),
        start=start,
        end=start + max(len(hunk.added) - 1, 0),
        state="not_tried" if pinned is None else "pinned" if pinned else "unpinned",
    )


def find_unexecuted(
    bench: Bench, tree: str, changes: Sequence[ChangedCode], run: SuiteRun, known: Trace | None
) -> list[Lines] | None:
    """None if it cannot be told. `known` is what some of the tests were already seen to run."""
    remaining = [_not_run(change, known) for change in changes] if known else list(changes)
    remaining = [change for change in remaining if change.statements]
    if not remaining:
        return []
    if run.trace is None or run.seconds > TRACING_BUDGET:
        return None
    watched = {change.path: set().union(*change.statements) for change in remaining}
    traced = bench.run_tests(tree, Orders(trace=watched, per_test=False, timeout=patience(run) * 2))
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
    return (Lines(path=paths.printable(change.path), start=start, end=end) for start, end in spans)
