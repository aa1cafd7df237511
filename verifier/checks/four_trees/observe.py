"""Runs the suite on the four trees, and then the reruns that its results call for.

A is the base, B the patch, C the patched source under the base's tests, and D the base's source
under the patch's tests. Each step returns the observation with more facts in it.
"""

from collections.abc import Callable, Collection
from dataclasses import replace

from verifier.checks.calibration import Baseline
from verifier.checks.early_run import EarlyRun
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees import controls
from verifier.checks.four_trees.first_wave import FirstWave
from verifier.checks.four_trees.proving import repeat_candidates
from verifier.checks.four_trees.pruning import until_it_compiles
from verifier.checks.four_trees.trees import Trees, mix
from verifier.checks.probes import RunOptions
from verifier.checks.reruns import find_flaky, limit_for, narrowed, passes_again
from verifier.patch.diff import Diff
from verifier.verdict import proof, table, tally
from verifier.verdict.observations import ObservedTests
from verifier.verdict.suite_rules import the_old_tests_fail_in_another_step


def observe_tests(
    executor: CheckExecutor,
    baseline: Baseline,
    tree: str,
    diff: Diff,
    foreign: Collection[str],
    progress: Callable[[str], None],
    early: EarlyRun,
    *,
    to_first_failure: bool = False,
) -> ObservedTests:
    checkpoint, project = executor.checkpoint, executor.project
    base, known = checkpoint.tree_of(executor.commit), baseline.run.tests.values()
    trees = mix(checkpoint, base, tree, project.commands["test"], project.path, known, foreign)
    wave = FirstWave(executor, baseline, trees, diff)
    seen = wave.run(progress, early, to_first_failure=to_first_failure)
    if seen.stopped_early:
        return seen
    seen = wave.with_old_tests(
        controls.without_our_interference(executor, baseline, trees, diff, seen)
    )
    if not table.is_believable(seen):
        return seen
    if not seen.patch.runner:
        return _rerun_failed_commands(executor, trees, seen)
    seen = controls.with_unreached_tests(executor, seen)
    new_failures = tally.failures(seen)[0]
    seen = replace(seen, flaky=find_flaky(executor, trees.patch, seen.patch, new_failures))
    if table.is_final(table.first_row(seen).verdict):
        return seen
    trees, seen = _with_what_compiles(executor, trees, seen, controls.full_run(baseline, diff))
    seen = _rerun_lost_tests(executor, trees, seen)
    if trees.old_tests and the_old_tests_fail_in_another_step(seen):
        seen = replace(seen, old_tests_pass_again=passes_again(executor, trees.old_tests))
    trees, seen = _widen_new_tests(executor, trees, seen)
    return repeat_candidates(executor, trees, diff, seen, wave.head_start)


def _rerun_failed_commands(
    executor: CheckExecutor, trees: Trees, seen: ObservedTests
) -> ObservedTests:
    if seen.patch.exit_code and not seen.base.exit_code:
        seen = replace(seen, patch_passes_again=passes_again(executor, trees.patch))
    if trees.old_tests and table.first_row(seen).verdict == "review":
        seen = replace(seen, old_tests_pass_again=passes_again(executor, trees.old_tests))
    return seen


def _with_what_compiles(
    executor: CheckExecutor, trees: Trees, seen: ObservedTests, full: RunOptions
) -> tuple[Trees, ObservedTests]:
    if trees.old_tests and seen.old_tests:
        tree, run = until_it_compiles(executor, trees.old_tests, seen.old_tests, full, seen.patch)
        trees, seen = replace(trees, old_tests=tree), replace(seen, old_tests=run)
    if seen.new_tests:
        options = narrowed(seen.narrowed_to, seen.base)
        tree, run = until_it_compiles(
            executor, trees.new_tests, seen.new_tests, options, seen.patch
        )
        trees, seen = replace(trees, new_tests=tree), replace(seen, new_tests=run)
    return trees, seen


def _rerun_lost_tests(executor: CheckExecutor, trees: Trees, seen: ObservedTests) -> ObservedTests:
    if not (trees.old_tests and seen.old_tests):
        return seen
    failing = [test for test in tally.lost(seen).values() if test and test.failed]
    # A test whose new version fails on the old source was changed on purpose, so one wave will do.
    on_purpose = {test.id for test in seen.new_tests.failures} if seen.new_tests else set()
    waves = 1 if any(test.id in on_purpose for test in failing) else 2
    flaky = find_flaky(executor, trees.old_tests, seen.old_tests, failing, waves)
    return replace(seen, flaky_old_tests=flaky)


def _widen_new_tests(
    executor: CheckExecutor, trees: Trees, seen: ObservedTests
) -> tuple[Trees, ObservedTests]:
    """Runs all tests on the base's source if the edited ones pass there, and helpers changed."""
    if not (seen.new_tests and seen.narrowed_to and seen.patch.can.narrow):
        return trees, seen
    ran = {test.file for test in seen.patch.tests.values()}.intersection(seen.narrowed_to)
    others = trees.moves_inline_tests and not (trees.spliced and ran.issuperset(trees.spliced))
    others = others or any(c.new and c.path not in ran for c in trees.test_side)
    if not others or proof.failing_on_old_source(seen):
        return trees, seen
    options = RunOptions(timeout=limit_for(seen.base))
    run = replace(executor.run_tests(trees.new_tests, options), pruned=seen.new_tests.pruned)
    tree, run = until_it_compiles(executor, trees.new_tests, run, options, seen.patch)
    return replace(trees, new_tests=tree), replace(seen, all_new_tests=run)
