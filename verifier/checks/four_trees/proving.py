"""Runs again the tests that may prove a change, to see whether they really do."""

import re
import time
from collections.abc import Collection
from dataclasses import replace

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


def repeat_candidates(
    executor: CheckExecutor, trees: Trees, diff: Diff, seen: ObservedTests
) -> ObservedTests:
    deadline = time.monotonic() + _REPEAT_SECONDS
    standing, _ = proof.still_standing(seen)
    # An old test that failed once on the base and passed once here may just be flaky.
    careful = any(test.id in standing for test in seen.base.failures)
    careful = careful or any(_CHANCE.search(n.text) for file in diff.files for n in file.added)
    for number in range(_CAREFUL_REPEATS if careful else 1):
        if not standing or (number and time.monotonic() > deadline):
            break
        options = only(seen.patch, standing)
        watched = {change.path: change.watched for change in seen.changes if number == 0}
        on_patch = replace(options, trace=watched, timeout=None)
        runs = run_all(executor, [(trees.patch, on_patch), (trees.new_tests, options)])
        if number == 0 and _tracing_disturbs(executor, seen, runs[0], standing, on_patch):
            runs[0] = executor.run_tests(trees.patch, replace(on_patch, trace={}))
        seen = replace(seen, repeats=(*seen.repeats, Repeat(*runs)))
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


def _tracing_disturbs(
    executor: CheckExecutor,
    seen: ObservedTests,
    traced: SuiteRun,
    candidates: Collection[str],
    options: RunOptions,
) -> bool:
    """Whether tracing breaks the base's own tests too. A patch cannot opt out of it."""
    if not seen.patch.can.trace or passing(seen.patch, traced).issuperset(candidates):
        return False
    on_base = RunOptions(trace=options.trace, timeout=2 * time_limit(seen.base))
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
