"""Further runs that tell what the patch caused from what we, the machine or the base did."""

import random
from dataclasses import replace

from verifier.checks.calibration import Baseline
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees.trees import Trees
from verifier.checks.probes import RunOptions
from verifier.checks.reruns import narrowed, only, time_limit
from verifier.patch.diff import Diff
from verifier.verdict import tally
from verifier.verdict.comparison import counterparts
from verifier.verdict.log_text import timed_out
from verifier.verdict.observations import ObservedTests
from verifier.verdict.suite_run import SuiteRun

# Of the test files that a patch edits, and of the others, this many get a planted test.
_PLANTS = 3


def full_run(baseline: Baseline, diff: Diff, *, in_edited: bool = True) -> RunOptions:
    """The whole suite, with planted tests. `in_edited` allows them in the patch's own files."""
    kept = [file for file in diff.files if file.new and in_edited]
    edited = [file.path for file in kept if file.paths[0] in baseline.plantable]
    others = sorted(baseline.plantable.difference(diff.paths))
    sites = edited[:_PLANTS] + random.sample(others, min(_PLANTS, len(others)))
    return RunOptions(plant_in=sites, changed=diff.paths)


def without_our_interference(
    executor: CheckExecutor, baseline: Baseline, trees: Trees, diff: Diff, seen: ObservedTests
) -> ObservedTests:
    """Repeats, alone, each run that our own load or planted tests may have spoilt."""
    base, patch = seen.base, seen.patch
    full = full_run(baseline, diff)
    if patch.cut_short and not base.cut_short:
        patch = executor.run_tests(trees.patch, full)
        # The base's time may date from a quieter moment, which matters if it had little to spare.
        if patch.cut_short and time_limit(base) > executor.policy.timeout:
            again = executor.run_tests(executor.commit, RunOptions())
            base = again if again.cut_short else base
    elif _may_have_been_slowed(base, patch):
        patch = executor.run_tests(trees.patch, full)
    elif _may_be_upset_by_a_plant(base, patch, diff):
        # The base vouches only for planting in the files as they were.
        patch = executor.run_tests(trees.patch, full_run(baseline, diff, in_edited=False))
    seen = replace(seen, base=base, patch=patch)
    old, new = seen.old_tests, seen.new_tests
    is_spoilt = old and (old.cut_short or _may_have_been_slowed(base, old))
    if trees.old_tests and is_spoilt and not patch.cut_short:
        seen = replace(seen, old_tests=executor.run_tests(trees.old_tests, full))
    if new and _may_have_been_slowed(base, new):
        options = narrowed(seen.narrowed_to, base)
        seen = replace(seen, new_tests=executor.run_tests(trees.new_tests, options))
    if baseline.instrumentation == "fails_tests":
        bare = executor.run_tests(trees.patch, RunOptions(probe=False))
        bare = executor.run_tests(trees.patch, RunOptions(probe=False)) if bare.exit_code else bare
        seen = replace(seen, without_probe=bare)
    return seen


def with_unreached_tests(executor: CheckExecutor, seen: ObservedTests) -> ObservedTests:
    """Asks the base about the tests that fail on the patched source, and that it never reached."""
    for run in filter(None, [seen.patch, seen.old_tests]):
        if not ((unknown := [test.id for test in tally.unknown(seen, run)]) and run.can.narrow):
            continue
        asked = executor.run_tests(executor.commit, only(run, unknown))
        answers = {n: test for n, test in counterparts(run, asked).items() if n in unknown}
        absent = {n for n in unknown if n not in answers and asked.reached(run.tests[n].file)}
        known = {name: replace(test, id=name) for name, test in answers.items()}
        seen = replace(
            seen,
            base=replace(seen.base, tests=known | seen.base.tests),
            absent_from_base=seen.absent_from_base | absent,
        )
    return seen


def _may_have_been_slowed(base: SuiteRun, run: SuiteRun) -> bool:
    """Whether a runner's own time limit struck, and a rerun of that test would not make up for it.

    A limit on a whole file drops the rest of its tests, and may fail one that no other run has.
    """
    failed_before = {test.id for test in base.failures}
    new = (test for test in run.failures if test.id not in failed_before)
    late = [test for test in new if timed_out(f"{test.id} {test.message}")]
    if not (late and run.can.narrow):
        return bool(late)
    after = counterparts(base, run)
    shortened = {test.file for test in base.tests.values() if test.id not in after}
    return any(test.uncollected or test.file in shortened for test in late)


def _may_be_upset_by_a_plant(base: SuiteRun, patch: SuiteRun, diff: Diff) -> bool:
    edited = patch.plants.keys() & set(diff.paths)
    if not edited or patch.planted == "passed" or patch.cut_short:
        return False
    uncollected = any(patch.collection_error(path) for path in edited)
    newly_fails = bool(patch.exit_code) > bool(base.exit_code)
    return uncollected or newly_fails or patch.finished < base.finished
