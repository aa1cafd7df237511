"""A base commit's projects, environment and verifier, which all the roles of a run share."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cache

from agent.checkout import Checkout
from agent.prompts import prompt
from agent.secret_files import secret_files
from app.policy import Policy
from sandbox.checkpoint import Checkpoint
from sandbox.recipe import Environment, Recipe
from sandbox.sandboxes import Sandboxes
from sandbox.workspace import Workspace
from verifier.checks.baseline import Baselines
from verifier.checks.remedies import Remedy
from verifier.languages.formatter import Formatter
from verifier.projects.project import Project
from verifier.projects.resolve import resolve_projects
from verifier.projects.together import commands_from_the_root, joint_recipe
from verifier.second_opinion import SecondOpinion
from verifier.verdict.broken_base import why_broken
from verifier.verify import Verifier


class Workbench:
    """Threads may share one."""

    def __init__(
        self,
        sandboxes: Sandboxes,
        checkpoint: Checkpoint,
        base_commit: str,
        policy: Policy,
        baselines: Baselines | None,
        progress: Callable[[str], None],
    ) -> None:
        self.sandboxes, self.policy = sandboxes, policy
        self._checkpoint, self._commit = checkpoint, base_commit
        self._projects = _projects(checkpoint, base_commit, policy)
        self.verifier = Verifier(
            sandboxes, checkpoint, base_commit, policy, self._projects, baselines, progress
        )
        self.second_opinion = SecondOpinion(self.verifier, checkpoint, base_commit)
        # Each with a project that it serves. The members of a workspace may share one.
        self.formatters = {each: p for p in reversed(self._projects) for each in p.formatters}
        self._broken = ""

    def try_base(self) -> str:
        """Get the base's test results, and return why its suite is broken, if it is."""
        # Among several projects, it is not yet known whose tests will be needed.
        if len(self._projects) == 1:
            self._broken = why_broken(self.verifier.baseline().run)
        return self._broken

    def news(self) -> dict[str, str]:
        """What a role should hear of, as far as it is known by now."""
        return {"broken_base": prompt("broken_base", cause=self._broken)} if self._broken else {}

    def remedies(self) -> tuple[Remedy, ...]:
        """Changes whenever `recipe` does, and is much cheaper to ask for."""
        return self.verifier.remedies()

    def recipe(self) -> Recipe:
        """For a role's container. It may change once the base's tests have been tried."""
        return joint_recipe(self.verifier.projects())

    def environment(self) -> Environment:
        """Built if it is not cached."""
        return self.sandboxes.environment(self._checkpoint, self._commit, self.recipe())

    def workspace_for(
        self, formatter: Formatter, commit: str, tree: str
    ) -> AbstractContextManager[Workspace]:
        """The roles' environment in the formatter's folder, with no services and no build."""
        shared = self.environment()
        run_env = self.formatters[formatter].recipe.run_env
        recipe = replace(shared.recipe, workdir=formatter.folder, run_env=run_env, prepare=())
        environment = replace(shared, recipe=recipe, services=())
        return self.sandboxes.workspace(environment, self._checkpoint, commit, tree)

    def checkout(self, start_tree: str | None = None, *, long_lived: bool = False) -> Checkout:
        """Each container that it opens has the environment as it is by then."""
        projects, checkpoint = self._projects, self._checkpoint
        environment = cache(lambda _: self.environment())
        return Checkout(
            checkpoint,
            self._commit,
            lambda commit, tree: self.sandboxes.workspace(
                environment(self.remedies()), checkpoint, commit, tree, long_lived=long_lived
            ),
            start_tree=start_tree,
            test_command=projects[0].test_command if len(projects) == 1 else None,
            workdir=environment(self.remedies()).recipe.workdir,
            suites=commands_from_the_root(projects) if len(projects) > 1 else (),
            test_runners=projects[0].runners if len(projects) == 1 else (),
        )


def _projects(checkpoint: Checkpoint, commit: str, policy: Policy) -> tuple[Project, ...]:
    # Variables that are read from a file reach the agent's container.
    secret = secret_files(checkpoint.entries(commit), policy.tools.secret_files)
    listed = dict.fromkeys(secret if policy.tools.secret_files else ())
    tree = checkpoint.overlay(commit, listed) if listed else commit
    return resolve_projects(checkpoint, tree, policy)
