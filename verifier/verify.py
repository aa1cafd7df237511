"""The verifier: judges any tree against one base commit, under the base's policy."""

import json
import re
import threading
import time
from collections.abc import Callable, Collection
from functools import cached_property

from sandbox.checkpoint import Checkpoint
from sandbox.errors import SetupFailed
from sandbox.recipe import Environment
from sandbox.sandboxes import Sandboxes
from verifier import baseline
from verifier.baseline import Baseline, Baselines, DirectoryBaselines
from verifier.ecosystems.project import Files
from verifier.evidence.document import Check, Evidence, Finding, Level
from verifier.examination import Examination, Findings
from verifier.patch.diff import Diff, read_diff
from verifier.policy import VerifierPolicy
from verifier.projects.detect import CHECKS, Project, detect
from verifier.runners.bench import LOG_CHARACTERS, Bench
from verifier.runners.text import last_words, tail
from verifier.screening.guards import check_guards
from verifier.screening.risk import assess, changes_dependencies
from verifier.verdict import Ruling, decide

__all__ = ["Baseline", "Baselines", "DirectoryBaselines", "Verifier"]


class Verifier:
    """Safe to share between threads. Outages and cancellation are raised, never ruled on."""

    def __init__(
        self,
        sandboxes: Sandboxes,
        checkpoint: Checkpoint,
        base_commit: str,
        policy: VerifierPolicy,
        baselines: Baselines | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._sandboxes = sandboxes
        self._checkpoint = checkpoint
        self._commit = base_commit
        self._policy = policy
        self._baselines = baselines
        self._progress = progress
        self._environment: Environment | None = None
        self._baseline: Baseline | None = None
        self._building = threading.Lock()
        self._measuring = threading.Lock()

    @property
    def test_command(self) -> str | None:
        return self._project.commands.get("test")

    def environment(self) -> Environment:
        """The base's environment, built if it is not cached. Raises SetupFailed."""
        with self._building:
            if self._environment is None:
                self._environment = self._sandboxes.environment(
                    self._checkpoint, self._commit, self._project.recipe
                )
            return self._environment

    def environment_for(self, tree: str) -> Environment:
        """An environment with this tree's dependencies. It runs the tree's code, with network."""
        recipe = self._detect(tree).recipe
        return self._sandboxes.environment(self._checkpoint, self._commit, recipe, tree)

    def baseline(self) -> Baseline:
        """The base's test results."""
        bench = self.bench(self.environment())
        with self._measuring:
            if self._baseline is None:
                self._progress("Getting the base's test results.")
                self._baseline = baseline.of_tests(bench, self._baselines)
            return self._baseline

    def bench(self, environment: Environment) -> Bench:
        """Runs the base's test command on any tree."""
        return Bench(
            self._sandboxes,
            environment,
            self._checkpoint,
            self._commit,
            timeout=self._policy.checks.timeout,
            test_command=self.test_command,
            report=self._policy.checks.report,
            node=self._project.node,
            node_test=self._project.node_test,
        )

    def relock(self, tree: str) -> str:
        """The tree with its lock files brought up to date. Only for an approved change."""
        project = self._detect(tree)
        if not project.lock_files:
            return tree
        return self._sandboxes.regenerate(
            self._checkpoint, self._commit, project.relock, tree, project.lock_files
        )

    def verify(
        self,
        tree: str,
        *,
        planned_files: Collection[str] | None = None,
        new_setup: bool = False,
        pin_hunks: bool = True,
    ) -> Evidence:
        """Judge a tree. Its own dependencies are installed only with `new_setup`."""
        started = time.monotonic()
        tree = self._checkpoint.tree_of(tree)
        diff = read_diff(self._checkpoint, self._checkpoint.tree_of(self._commit), tree)
        risk = assess(diff, self._policy.risk)
        guards = check_guards(diff, self._policy)
        found, environment = Findings(), None
        if guards:
            found.rulings += [Ruling("rejected", _describe(guard)) for guard in guards]
            found.not_checked.append("Nothing was run, because a guard tripped.")
        elif risk.level == "low":
            what = "The change is low risk" if diff.files else "Nothing is changed"
            found.rulings.append(Ruling("passed", f"{what}, and the structural checks hold."))
            found.not_checked.append("Nothing was run: low risk calls for structural checks only.")
        else:
            new_setup = new_setup and bool(changes_dependencies(diff))
            environment = self._examine(found, tree, diff, risk.level, new_setup, pin_hunks)
        verdict, reasons = decide(found.rulings)
        return Evidence(
            verdict=verdict,
            reasons=reasons,
            base_commit=self._commit,
            tree=tree,
            image=environment.image if environment else None,
            risk=risk,
            files=diff.changed_files(planned_files),
            guards=guards,
            checks=found.checks,
            tests=found.tests,
            hunks=found.hunks,
            unexecuted=found.unexecuted,
            not_checked=found.not_checked,
            seconds=round(time.monotonic() - started, 2),
            phases=found.phases,
            policy=json.loads(_without_passwords(self._policy_json())),
            base_image=environment.base_image if environment else None,
            setup=[_without_passwords(s) for s in environment.recipe.setup] if environment else [],
            new_setup=new_setup and environment is not None,
        )

    def _examine(
        self, found: Findings, tree: str, diff: Diff, level: Level, new_setup: bool, pin: bool
    ) -> Environment | None:
        base = None
        try:
            with found.timing("setup"):
                base = self.environment()
                environment = self.environment_for(tree) if new_setup else base
        except SetupFailed as error:
            self._report_setup(found, error, level, patch_at_fault=base is not None)
            return None
        stale = [] if new_setup else changes_dependencies(diff)
        if stale:
            found.not_checked.append(
                f"The dependency changes in {', '.join(stale[:5])} were not installed: "
                "the checks ran with the base's dependencies."
            )
        Examination(
            project=self._project,
            base_bench=self.bench(base),
            bench=self.bench(environment),
            baseline=self.baseline,
            baselines=self._baselines,
            tree=tree,
            diff=diff,
            stale=bool(stale),
            progress=self._progress,
            found=found,
        ).run(level, pin_hunks=pin)
        return environment

    def _report_setup(
        self, found: Findings, error: SetupFailed, level: Level, *, patch_at_fault: bool
    ) -> None:
        whose = "The patch's dependencies" if patch_at_fault else "The project"
        reason = f"{whose} could not be installed. {error} {last_words(error.log)}".strip()
        reason = _without_passwords(reason)
        found.rulings.append(Ruling("rejected" if patch_at_fault else "unverified", reason))
        found.not_checked.append("Nothing was run, because set-up failed.")
        commands = self._project.commands
        names = [name for name in CHECKS if name in commands] or ["test"]
        found.checks += [
            Check(
                name=name,
                command=commands.get(name),
                required=True,
                status="not_run",
                detail="Set-up failed.",
                log=tail(_without_passwords(error.log), LOG_CHARACTERS) if name == names[0] else "",
            )
            for name in (names if level == "high" else names[:1])
        ]

    @cached_property
    def _project(self) -> Project:
        return self._detect(self._commit)

    def _detect(self, tree: str) -> Project:
        return detect(Files(self._checkpoint, tree, self._policy.environment.workdir), self._policy)

    def _policy_json(self) -> str:
        # A subclass may hold sections that are none of the verifier's business.
        sections = set(VerifierPolicy.model_fields)
        return self._policy.model_dump_json(include=sections, exclude_defaults=True)


def _describe(guard: Finding) -> str:
    if guard.path is None or guard.path in guard.message:
        return guard.message
    return f"{guard.path}{f':{guard.line}' if guard.line else ''}: {guard.message}"


def _without_passwords(text: str) -> str:
    """Of package sources. A service's address in a test's settings has no network to reach."""
    return re.sub(r"(https?://)[^/@\s\"']+@", r"\1[redacted]@", text)
