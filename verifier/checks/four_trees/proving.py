"""Runs again the tests that may prove a change, to see whether they really do."""

import re
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Self

from sandbox.checkpoint import Entry, File
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees.pruning import pruned_alike
from verifier.checks.four_trees.trees import Trees
from verifier.checks.probes import RunOptions
from verifier.checks.reruns import only, run_all, time_limit
from verifier.patch.changed_code import ChangedCode
from verifier.patch.diff import Diff, DiffHunk
from verifier.verdict import proof
from verifier.verdict.comparison import lost, passing
from verifier.verdict.log_text import timed_out
from verifier.verdict.observations import ObservedTests, Repeat
from verifier.verdict.suite_run import SuiteRun

# A test that tosses a coin survives each repeat one time in four, so it is repeated more often.
_CAREFUL_REPEATS = 4
_REPEAT_SECONDS = 60
_CHANCE = re.compile(
    r"(?i)random|\bsecrets\b|uuid[14]|getpid|\b(time(_ns)?|now|hash|id|hrtime)\(|perf_counter"
    r"|monotonic|\bDate\(\)"
)
_IMPORT = re.compile(r"\b(import|exports?|require|__all__)\b")


@dataclass(frozen=True)
class HeadStart:
    """Repeats that were made while B ran, of the tests that D's failures made likely candidates."""

    options: RunOptions | None = None
    repeats: tuple[Repeat, ...] = ()

    @classmethod
    def take(
        cls,
        executor: CheckExecutor,
        trees: Trees,
        diff: Diff,
        seen: ObservedTests,
        until: Callable[[], bool],
    ) -> Self:
        """`seen` has A and D."""
        run = seen.new_tests
        if not (run and run.complete and run.can.narrow) or any(
            t.uncollected for t in run.failures
        ):
            return cls()
        # What fails on the base as it was is more often broken than about to be mended.
        likely = {test.id for test in run.failures} - {test.id for test in seen.base.failures}
        options = replace(only(run, likely), timeout=time_limit(seen.base))
        repeats: list[Repeat] = []
        while likely and len(repeats) < _times_to_repeat(seen, diff, likely) and not until():
            repeats.append(_repeat(executor, trees, seen, options, is_first=not repeats))
            # One that also fails with the patch is no candidate, so more repeats would be wasted.
            if not passing(run, repeats[-1].with_patch) >= likely:
                break
        return cls(options, tuple(repeats))

    def repeat(self, number: int, options: RunOptions) -> Repeat | None:
        """The repeat with this number, if it was made, and of just these tests."""
        made = self.options
        if not made or (made.files, made.functions) != (options.files, options.functions):
            return None
        found = self.repeats[number] if number < len(self.repeats) else None
        # A limit may have been reached because B kept the machine busy.
        return None if found is None or any(map(_met_a_limit, found)) else found


def repeat_candidates(
    executor: CheckExecutor, trees: Trees, diff: Diff, seen: ObservedTests, ahead: HeadStart
) -> ObservedTests:
    deadline = time.monotonic() + _REPEAT_SECONDS
    standing, _ = proof.still_standing(seen)
    for number in range(_times_to_repeat(seen, diff, standing)):
        if not standing or (number and time.monotonic() > deadline):
            break
        options = only(seen.patch, standing)
        repeat = ahead.repeat(number, options)
        repeat = repeat or _repeat(executor, trees, seen, options, is_first=number == 0)
        if number == 0 and _tracing_disturbs(executor, seen, repeat.with_patch, standing):
            untraced = executor.run_tests(trees.patch, replace(options, timeout=None))
            repeat = repeat._replace(with_patch=untraced)
        seen = replace(seen, repeats=(*seen.repeats, repeat))
        standing, _ = proof.still_standing(seen)
    # A test may fail on the base's source only because its set-up was cut out.
    if standing and (run := seen.all_new_tests or seen.new_tests) and run.pruned:
        cut = {error.path for error in run.pruned}
        tree = pruned_alike(executor.checkpoint, trees.patch, trees.new_tests, cut)
        seen = replace(seen, pruned_alike=executor.run_tests(tree, only(seen.patch, standing)))
    if suspects := proof.may_rest_on_untraced_code(seen, standing):
        opaque = proof.untraced_paths(seen)
        tree = executor.checkpoint.overlay(trees.patch, _as_on_the_base(diff, opaque))
        seen = replace(seen, traced_only=executor.run_tests(tree, only(seen.patch, suspects)))
    suspects = proof.may_need_only_a_name(seen, standing)
    if not (suspects and (undone := _with_only_new_names(seen, diff))):
        return seen
    tree = executor.checkpoint.overlay(trees.patch, undone)
    return replace(seen, names_only=executor.run_tests(tree, only(seen.patch, suspects)))


def _times_to_repeat(seen: ObservedTests, diff: Diff, candidates: Collection[str]) -> int:
    # An old test that failed once on the base and passed once here may just be flaky.
    careful = any(test.id in candidates for test in seen.base.failures)
    careful = careful or any(_CHANCE.search(n.text) for file in diff.files for n in file.added)
    return _CAREFUL_REPEATS if careful else 1


def _repeat(
    executor: CheckExecutor,
    trees: Trees,
    seen: ObservedTests,
    options: RunOptions,
    *,
    is_first: bool,
) -> Repeat:
    on_patch = replace(options, trace=_watched(seen) if is_first else {}, timeout=None)
    return Repeat(*run_all(executor, [(trees.patch, on_patch), (trees.new_tests, options)]))


def _watched(seen: ObservedTests) -> dict[str, frozenset[int]]:
    return {change.path: change.watched for change in seen.changes}


def _met_a_limit(run: SuiteRun) -> bool:
    return bool(run.cut_short) or any(timed_out(test.message) for test in run.failures)


def _tracing_disturbs(
    executor: CheckExecutor, seen: ObservedTests, traced: SuiteRun, candidates: Collection[str]
) -> bool:
    """Whether tracing breaks the base's own tests too. A patch cannot opt out of it."""
    if not seen.patch.can.trace or passing(seen.patch, traced).issuperset(candidates):
        return False
    on_base = RunOptions(trace=_watched(seen), timeout=2 * time_limit(seen.base))
    return bool(lost(seen.base, executor.run_tests(executor.commit, on_base), same_tests=True))


def _as_on_the_base(diff: Diff, paths: Collection[str]) -> dict[str, Entry | None]:
    files = [file for file in diff.files if file.path in paths]
    return {file.path: None for file in files} | {f.old.path: f.old for f in files if f.old}


def _with_only_new_names(seen: ObservedTests, diff: Diff) -> dict[str, File]:
    """The source files whose changed code ran, each with only its new names and imports kept."""
    trace, files = proof.first_trace(seen), {file.path: file for file in diff.files}
    hits = {hit for found in trace.hits.values() for hit in found} if trace else set()
    undone = {}
    for change in seen.changes:
        file = files[change.path]
        own = (hit for hit in hits if hit.path == change.path)
        ran = {hit.line for hit in own if change.is_reached_at(hit.line, nested=hit.nested)}
        hunks = [hunk for hunk in file.hunks if ran and _alters_behaviour(hunk, ran, change)]
        if hunks and file.new:
            undone[file.path] = File(file.without(*hunks), file.new.mode)
    return undone


def _alters_behaviour(hunk: DiffHunk, ran: set[int], change: ChangedCode) -> bool:
    adds_name = any(name in line.text for line in hunk.added for name in change.new_names)
    imports = any(_IMPORT.search(line.text) for line in hunk.added)
    return any(line.number in ran for line in hunk.added) or not (adds_name or imports)
