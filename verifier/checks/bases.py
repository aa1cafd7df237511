"""Sets up each of a commit's projects, for the base and for a patch's own dependencies."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property, partial
from threading import Lock

from sandbox.checkpoint import Checkpoint
from sandbox.errors import SetupFailed
from sandbox.sandboxes import Sandboxes
from verifier.checks.baseline import Base, Baselines
from verifier.checks.executor import CheckExecutor
from verifier.checks.remedies import date_for
from verifier.policy import VerifierPolicy
from verifier.projects.project import Project
from verifier.projects.resolve import resolve_projects


class Bases:
    """Threads may share one."""

    def __init__(
        self,
        sandboxes: Sandboxes,
        checkpoint: Checkpoint,
        commit: str,
        policy: VerifierPolicy,
        baselines: Baselines | None,
        progress: Callable[[str], None],
    ) -> None:
        self._sandboxes, self._checkpoint, self._commit = sandboxes, checkpoint, commit
        self._policy, self._baselines, self._progress = policy, baselines, progress
        self._bases: dict[str | None, Base] = {}
        self._lock = Lock()

    def of(self, project: Project) -> Base:
        with self._lock:
            if project.name not in self._bases:
                date = date_for(project, self._committed_at, datetime.now(UTC))
                set_up = partial(self._set_up, installing=None)
                self._bases[project.name] = Base(
                    project, set_up, date, self._baselines, self._progress
                )
            return self._bases[project.name]

    @cached_property
    def _committed_at(self) -> datetime:
        return self._checkpoint.committed_at(self._commit)

    def installed(self, base: Base, tree: str) -> CheckExecutor:
        """The base's project with the tree's own install. How it is checked stays the base's."""
        project = base.executor().project
        patched: Sequence[Project] = ()
        with suppress(SetupFailed):  # the patch removes a folder that the policy lists
            patched = resolve_projects(self._checkpoint, tree, self._policy)
        same = (
            base.remedy.applied(other).relocking_recipe
            for other in patched
            if (other.path, other.languages[:1]) == (project.path, project.languages[:1])
        )
        own = project.recipe
        recipe = replace(
            next(same, project.relocking_recipe), services=own.services, run_env=own.run_env
        )
        return replace(self._set_up(replace(project, recipe=recipe), tree), project=project)

    def _set_up(self, project: Project, installing: str | None) -> CheckExecutor:
        checkpoint, commit = self._checkpoint, self._commit
        environment = self._sandboxes.environment(checkpoint, commit, project.recipe, installing)
        return CheckExecutor(self._sandboxes, environment, checkpoint, commit, project)
