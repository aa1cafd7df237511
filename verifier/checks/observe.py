"""Runs the checks that a patch's risk calls for, and returns what was seen."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from verifier.checks.baseline import Base
from verifier.checks.early_run import EarlyRun
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees import trees
from verifier.checks.four_trees.observe import observe_tests
from verifier.checks.stopwatch import Stopwatch
from verifier.evidence.document import CHECKS, CheckName, Level
from verifier.patch.diff import Diff
from verifier.projects.project import Project
from verifier.projects.scope import Scope
from verifier.verdict import table
from verifier.verdict.observations import (
    Observations,
    ObservedCommand,
    ObservedTests,
    Skipped,
    SkipReason,
)


@dataclass(frozen=True)
class Observer:
    base: Base
    # For the patch, whose environment differs from the base's if its dependencies were installed.
    executor: CheckExecutor
    tree: str
    # The part of the patch that can matter to the project.
    diff: Diff
    scope: Scope
    stopwatch: Stopwatch
    progress: Callable[[str], None]
    early: EarlyRun
    to_first_failure: bool = False

    def observe(self, seen: Observations) -> Observations:
        """Returns `seen` with each of the project's checks added, as run or as skipped."""
        project, required, one_counts = self.executor.project, self.scope.required, False
        checks: list[ObservedTests | ObservedCommand | Skipped] = []
        for name in CHECKS:
            if why := _why_skip(name, project, seen.level, one_counts=one_counts):
                checks.append(
                    Skipped(name, project.commands.get(name), why, project.name, required)
                )
                continue
            check = self._tests() if name == "test" else self._command(name)
            check = replace(check, project=project.name, required=required)
            checks.append(replace(check, lacks_dependencies=bool(seen.not_installed)))
            if isinstance(check, ObservedTests) and check.stopped_early:
                break
            one_counts = one_counts or table.verdict_of(check).verdict is not None
        return replace(seen, checks=[*seen.checks, *checks])

    @property
    def _has_own_install(self) -> bool:
        return self.executor.environment != self.base.executor().environment

    def _tests(self) -> ObservedTests:
        baseline = self.base.tests()
        self.progress("Running the tests on the patch.")
        with self.stopwatch.timing("test"):
            seen = observe_tests(
                self.base.calibrated(self.executor),
                baseline,
                self.tree,
                self.diff,
                self.scope.foreign,
                self.progress,
                self.early,
                to_first_failure=self.to_first_failure,
            )
        return replace(seen, own_install=self._has_own_install)

    def _command(self, name: CheckName) -> ObservedCommand:
        self.progress(f"Running the {name} check.")
        checkpoint, project = self.executor.checkpoint, self.executor.project
        command, workdir = project.commands[name], project.recipe.workdir
        with self.stopwatch.timing(name):
            tree = trees.with_base_settings(
                checkpoint, self.executor.commit, self.tree, command, workdir, build=name == "build"
            )
            run = self.executor.run_command(tree, command)
            if run.cut_short:  # which may be down to the machine's load
                run = self.executor.run_command(tree, command)
            seen = ObservedCommand(
                name=name,
                command=command,
                configured=name in project.configured,
                patch=run,
                own_install=self._has_own_install,
                renames={file.old_path: file.path for file in self.diff.files if file.old_path},
            )
            if not run.exit_code:
                return seen
            seen = replace(seen, base=self.base.command(command))
            if tree != self.tree and table.verdict_of(seen).verdict == "rejected":
                seen = replace(seen, own_settings=self.executor.run_command(self.tree, command))
            return seen


def _why_skip(
    name: CheckName, project: Project, level: Level, *, one_counts: bool
) -> SkipReason | None:
    """`one_counts` says whether an earlier check counts towards the verdict."""
    if level == "medium" and one_counts and name not in project.configured:
        return "one_is_enough"
    if name not in project.commands:
        return "no_command"
    is_alone = name == "build" and name not in project.configured and not one_counts
    return "build_alone" if is_alone else None
