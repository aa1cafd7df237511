"""Runs B, C and D side by side, and uses the wait for B on what would otherwise follow it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

from verifier.checks.abandoning import abandonable
from verifier.checks.calibration import Baseline
from verifier.checks.early_run import EarlyRun
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees import controls, first_failure, old_tests
from verifier.checks.four_trees.first_failure import FirstFailure
from verifier.checks.four_trees.proving import HeadStart
from verifier.checks.four_trees.trees import Trees
from verifier.checks.reruns import limit_for, narrowed
from verifier.checks.silent_files import silent_files
from verifier.checks.watch import Patience, SuiteWatch
from verifier.languages.changes import changed_code
from verifier.languages.file_kinds import is_code, is_test, is_test_config
from verifier.languages.other import COMPILED_SUFFIXES
from verifier.languages.registry import language_of
from verifier.patch.diff import Diff
from verifier.patch.paths import suffix_of
from verifier.screening.file_effects import adds_tests
from verifier.verdict import table
from verifier.verdict.observations import EditedTests, ObservedTests
from verifier.verdict.suite_run import SuiteRun

# B, C, D and the likeliest tests.
_RUNS = 4


class FirstWave:
    def __init__(
        self, executor: CheckExecutor, baseline: Baseline, trees: Trees, diff: Diff
    ) -> None:
        self._executor, self._baseline, self._trees, self._diff = executor, baseline, trees, diff
        self._full = controls.full_run(baseline, diff)
        # None if C runs them all.
        self._old_files: list[str] | None = None
        self.head_start = HeadStart()

    def run(
        self, progress: Callable[[str], None], early: EarlyRun, *, to_first_failure: bool
    ) -> ObservedTests:
        """Where C was spared some tests, `with_old_tests` has yet to fill them in."""
        base, trees = self._baseline.run, self._trees
        # In this order, whatever still runs is stopped before the pool waits for it.
        with (
            ThreadPoolExecutor(_RUNS) as pool,
            abandonable(self._executor) as executor,
            closing(early),
        ):
            finder = FirstFailure(executor, base, trees.patch)
            watch = SuiteWatch(Patience(), progress, on_failure=finder.hear)
            whole = pool.submit(self._whole_suite, executor, watch, early)
            old = pool.submit(self._old_tests, executor)
            seen = self._before_any_run()
            new = pool.submit(self._new_tests, executor, seen, whole)
            is_hasty = to_first_failure and first_failure.is_worth_it(self._baseline)
            if is_hasty and (failed := finder.find(pool, self._diff.paths, whole)):
                return _stopped_at(seen, failed)
            seen = replace(
                seen, patch=whole.result(), old_tests=old.result(), new_tests=new.result()
            )
        return replace(seen, silent_files=silent_files(self._executor, trees.patch, seen.patch))

    def with_old_tests(self, seen: ObservedTests) -> ObservedTests:
        tree, edits = self._trees.old_tests, self._trees.test_side
        if tree is None or self._old_files is None or not seen.patch.complete:
            return seen
        if whole := old_tests.pieced_together(seen.base, seen.patch, edits, seen.old_tests):
            return replace(seen, old_tests=whole)
        # C could add nothing to what B's own report has against the patch.
        if seen.patch.tampered <= seen.base.tampered and not table.is_believable(seen):
            return replace(seen, old_tests=None)
        return replace(seen, old_tests=self._executor.run_tests(tree, self._full))

    def _before_any_run(self) -> ObservedTests:
        executor, trees, base = self._executor, self._trees, self._baseline.run
        project, edited = executor.project, _edited_tests(trees, self._diff)
        changes = changed_code(file for file in self._diff.files if file.path not in edited.files)
        known = {test.file for test in base.tests.values()}
        # D starts with the edited test files alone, and is widened later for helpers and data.
        narrowed_to = [
            change.path
            for change in trees.test_side
            if change.new and (change.path in known or (not change.old and _is_script(change.path)))
        ]
        compiled = [each.path for each in changes if suffix_of(each.path) in COMPILED_SUFFIXES]
        return ObservedTests(
            command=project.commands["test"],
            configured="test" in project.configured,
            base=base,
            instrumentation=self._baseline.instrumentation,
            patch=SuiteRun(),
            narrowed_to=[*narrowed_to, *trees.spliced],
            changes=changes,
            edited=edited,
            has_test_files=any(map(is_test, executor.checkpoint.entries(trees.patch))),
            not_rebuilt=compiled if project.built_once else (),
        )

    def _whole_suite(self, executor: CheckExecutor, watch: SuiteWatch, early: EarlyRun) -> SuiteRun:
        made = early.take(self._executor, self._baseline, self._full.plant_in or ())
        return made or executor.run_tests(self._trees.patch, replace(self._full, watch=watch))

    def _old_tests(self, executor: CheckExecutor) -> SuiteRun | None:
        trees, base, command = self._trees, self._baseline.run, executor.project.commands["test"]
        self._old_files = files = old_tests.files_to_run(executor.checkpoint, trees, base, command)
        if trees.old_tests is None or files == []:
            return None
        options = replace(self._full, timeout=3 * (limit_for(base) or 0))
        if files:
            sites = [path for path in options.plant_in or () if path in files]
            options = replace(options, files=files, plant_in=sites)
        return executor.run_tests(trees.old_tests, options)

    def _new_tests(
        self, executor: CheckExecutor, seen: ObservedTests, whole: Future[SuiteRun]
    ) -> SuiteRun | None:
        trees, base = self._trees, seen.base
        # A base that succeeds and names no tests has a command that never will.
        if not (trees.brings_tests and seen.changes and (base.runner or base.exit_code)):
            return None
        run = executor.run_tests(trees.new_tests, narrowed(seen.narrowed_to, base))
        seen = replace(seen, new_tests=run)
        self.head_start = HeadStart.take(executor, trees, self._diff, seen, until=whole.done)
        return run


def _stopped_at(seen: ObservedTests, failed: SuiteRun) -> ObservedTests:
    """The tests that were not waited for are left out of the base too, or they would seem lost."""
    base = replace(seen.base, tests={name: seen.base.tests[name] for name in failed.tests})
    return replace(seen, base=base, patch=failed, stopped_early=True)


def _edited_tests(trees: Trees, diff: Diff) -> EditedTests:
    paths = frozenset(change.path for change in trees.test_side)
    files = [file for file in diff.files if file.path in paths]
    return EditedTests(
        files=paths,
        added_files=frozenset(change.path for change in trees.test_side if change.old is None),
        growing_files=[file.path for file in files if adds_tests(file)],
        functions=frozenset(name for f in files for name in language_of(f.path).edited_tests(f)),
        renames={file.old_path: file.path for file in files if file.old_path},
    )


def _is_script(path: str) -> bool:
    return is_code(path) and not is_test_config(path)
