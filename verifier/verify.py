"""The verifier: screens a tree, observes its checks, and turns what was seen into evidence."""

import json
import time
from collections.abc import Callable, Collection
from dataclasses import replace

from sandbox.checkpoint import Checkpoint
from sandbox.errors import SetupFailed
from sandbox.redaction import without_logins
from sandbox.sandboxes import Sandboxes
from verifier.checks.baseline import Base, Baselines
from verifier.checks.calibration import Baseline
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees.untested import find_untested
from verifier.checks.observe import Observer, Stopwatch
from verifier.checks.sight import Sight, unparsed
from verifier.evidence.document import Evidence, Hunk, Lines
from verifier.languages.file_kinds import is_docs
from verifier.patch.paths import printable
from verifier.policy import VerifierPolicy
from verifier.projects.project import Project
from verifier.projects.resolve import resolve_project
from verifier.screening.dependencies import stale_locks
from verifier.screening.screening import Screening
from verifier.verdict import sight_rules
from verifier.verdict.conclusion import conclude
from verifier.verdict.observations import Observations, ObservedTests, SetupFailure
from verifier.verdict.table import is_final


class Verifier:
    """Judges any tree against one base commit, under the base's policy and project.

    Threads may share one. An outage or a cancellation is raised, and never becomes a verdict.
    """

    def __init__(
        self,
        sandboxes: Sandboxes,
        checkpoint: Checkpoint,
        base_commit: str,
        policy: VerifierPolicy,
        project: Project,
        baselines: Baselines | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._sandboxes, self._checkpoint, self._commit = sandboxes, checkpoint, base_commit
        self._policy, self._project, self._progress = policy, project, progress
        self._base = Base(lambda: self._set_up(None), baselines, progress)

    def baseline(self) -> Baseline:
        """The base's test results."""
        return self._base.tests()

    def executor(self, installing: str | None = None) -> CheckExecutor:
        """Runs the base's checks on any tree. Raises SetupFailed.

        `installing` is a tree whose dependencies to use. That runs its code with network.
        """
        executor = self._base.executor()
        if installing:
            executor = replace(self._set_up(installing), generation=executor.generation)
        return self._base.calibrated(executor)

    def verify(
        self,
        tree: str,
        *,
        planned_files: Collection[str] | None = None,
        new_setup: bool = False,
        pin_hunks: bool = True,
        ours: bool = False,
    ) -> Evidence:
        """Judge a tree. Its own dependencies are installed only with `new_setup`.

        `ours` says that our own agent wrote it, which may not touch workflows or the policy file.
        """
        started, stopwatch = time.monotonic(), Stopwatch()
        tree = self._checkpoint.tree_of(tree)
        screening = Screening(self._checkpoint, self._commit, tree, self._policy, ours=ours)
        diff, risk, guards = screening.diff, screening.risk, screening.guards
        seen, executor = Observations(risk.level, bool(diff.files), guards), None
        installs = new_setup and bool(screening.needs_install)
        if not guards and risk.level != "low":
            with stopwatch.timing("setup"):
                executor, failure = self._try_to_set_up(tree if installs else None)
            seen = _with_screening(replace(seen, setup_failure=failure), screening, installs)
        if executor:
            observer = Observer(self._base, executor, tree, diff, stopwatch, self._progress)
            seen, executor = observer.observe(seen), self._base.calibrated(executor)
            with stopwatch.timing("sight"):
                seen = Sight(executor, tree, diff).observe(seen, screening.suspects)
        elif seen.setup_failure:
            seen = replace(seen, unparsed=[unparsed(suspect) for suspect in screening.suspects])
        found = conclude(seen)

        hunks: list[Hunk] = []
        unexecuted: list[Lines] | None = []
        if executor and found.tests and pin_hunks and not is_final(found.verdict):
            [tests] = [check for check in seen.checks if isinstance(check, ObservedTests)]
            with stopwatch.timing("hunks"):
                hunks, unexecuted = find_untested(executor, tree, diff, tests, self._progress)
        untraced = ["Which of the changed lines the tests run."] if unexecuted is None else []

        environment = executor.environment if executor else None
        return Evidence(
            verdict=found.verdict,
            reasons=found.reasons,
            base_commit=self._commit,
            tree=tree,
            image=environment.image if environment else None,
            risk=risk,
            files=diff.changed_files(planned_files),
            guards=[*guards, *sight_rules.syntax_findings(seen)],
            warnings=[
                *sight_rules.warnings(seen),
                *screening.collisions,
                *stale_locks(diff, self._project.lock_files),
            ],
            checks=found.checks,
            tests=found.tests,
            hunks=hunks,
            unexecuted=unexecuted or [],
            not_checked=found.not_checked + untraced,
            seconds=round(time.monotonic() - started, 2),
            phases=stopwatch.seconds,
            policy=json.loads(without_logins(self._policy_json())),
            base_image=environment.base_image if environment else None,
            setup=[without_logins(s) for s in environment.recipe.setup] if environment else [],
            new_setup=installs and environment is not None,
        )

    def _try_to_set_up(
        self, installing: str | None
    ) -> tuple[CheckExecutor, None] | tuple[None, SetupFailure]:
        base = None
        try:
            base = self.executor()
            return self.executor(installing), None
        except SetupFailed as error:
            message, log = without_logins(str(error)), without_logins(error.log)
            return None, SetupFailure(message, log, base is not None, self._project.commands)

    def _set_up(self, installing: str | None) -> CheckExecutor:
        checkpoint, commit, project = self._checkpoint, self._commit, self._project
        recipe = project.recipe
        if installing:
            recipe = resolve_project(checkpoint, installing, self._policy).relocking_recipe
        environment = self._sandboxes.environment(checkpoint, commit, recipe, installing)
        checks = self._policy.checks
        return CheckExecutor(self._sandboxes, environment, checkpoint, commit, project, checks)

    def _policy_json(self) -> str:
        # The app's policy is a subclass, with sections that do not belong in the evidence.
        sections = set(VerifierPolicy.model_fields)
        return self._policy.model_dump_json(include=sections, exclude_defaults=True)


def _with_screening(seen: Observations, screening: Screening, installs: bool) -> Observations:
    changed = {printable(path) for path in screening.diff.paths if not is_docs(path)}
    return replace(
        seen,
        not_installed=[] if installs else screening.needs_install,
        changed_rules=screening.changed_rules,
        not_fetched=screening.not_fetched,
        not_set_up=[] if installs else [*map(printable, screening.moved_submodules)],
        changed_not_fetched=sorted(changed.intersection(screening.not_fetched)),
    )
