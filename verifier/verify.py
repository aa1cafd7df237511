"""The verifier: screens a tree, observes its checks, and turns what was seen into evidence."""

import json
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from sandbox.checkpoint import Checkpoint
from sandbox.errors import SetupFailed
from sandbox.redaction import without_logins
from sandbox.sandboxes import Sandboxes
from verifier.checks.baseline import Baselines
from verifier.checks.bases import Bases
from verifier.checks.calibration import Baseline
from verifier.checks.early_run import EarlyRun
from verifier.checks.executor import CheckExecutor
from verifier.checks.four_trees.loose_ends import LooseEnds, loose_ends
from verifier.checks.four_trees.untested import NOT_MARKED, Untested, needs_runs
from verifier.checks.observe import Observer
from verifier.checks.remedies import Remedy
from verifier.checks.sight import Sight, unparsed
from verifier.checks.stopwatch import Stopwatch
from verifier.checks.watch import Patience
from verifier.evidence.document import Evidence, Fact
from verifier.languages.file_kinds import is_docs
from verifier.languages.registry import DETECTORS
from verifier.patch.diff import read_diff
from verifier.patch.paths import printable
from verifier.policy import VerifierPolicy
from verifier.projects.project import Project
from verifier.projects.scope import Scope, scopes
from verifier.screening.dependencies import stale_locks
from verifier.screening.screening import Screening
from verifier.verdict import sight_rules
from verifier.verdict.conclusion import conclude
from verifier.verdict.observations import Observations, SetupFailure
from verifier.verdict.table import is_final


class Judged(NamedTuple):
    evidence: Evidence
    # What `Verifier.mark` has yet to try. It cannot change the verdict.
    loose_ends: list[LooseEnds]


class Verifier:
    """Judges any tree against one base commit, under the base's policy and projects.

    Threads may share one. An outage or a cancellation is raised, and never becomes a verdict.
    """

    def __init__(
        self,
        sandboxes: Sandboxes,
        checkpoint: Checkpoint,
        base_commit: str,
        policy: VerifierPolicy,
        projects: Sequence[Project],
        baselines: Baselines | None = None,
        progress: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._checkpoint, self._commit = checkpoint, base_commit
        self._policy, self._projects, self._progress = policy, projects, progress
        self._sandboxes = sandboxes
        self._bases = Bases(sandboxes, checkpoint, base_commit, policy, baselines, progress)

    def projects(self) -> list[Project]:
        """The projects, each with whatever its tests have been seen to need."""
        return [self._bases.of(project).remedy.applied(project) for project in self._projects]

    def remedies(self) -> tuple[Remedy, ...]:
        return tuple(self._bases.of(project).remedy for project in self._projects)

    def baseline(
        self, project: Project | None = None, patience: Patience | None = None
    ) -> Baseline:
        """The base's test results for a project, by default the first."""
        return self._bases.of(project or self._projects[0]).tests(patience)

    def executor(
        self, installing: str | None = None, project: Project | None = None
    ) -> CheckExecutor:
        """Runs a project's checks, as the base has them, on any tree. Raises SetupFailed.

        `installing` is a tree whose dependencies to use. That runs its code with network.
        """
        base = self._bases.of(project or self._projects[0])
        executor = base.executor()
        if installing:
            executor = replace(
                self._bases.installed(base, installing), generation=executor.generation
            )
        return base.calibrated(executor)

    def verify(
        self,
        tree: str,
        *,
        planned_files: Collection[str] | None = None,
        new_setup: bool = False,
        pin_hunks: bool = True,
        ours: bool = False,
    ) -> Evidence:
        """Judge a tree and, with `pin_hunks`, go on to mark its untested code."""
        judged = self.judge(
            tree, planned_files=planned_files, new_setup=new_setup, marks=pin_hunks, ours=ours
        )
        return self.mark(*judged)

    def judge(
        self,
        tree: str,
        *,
        planned_files: Collection[str] | None = None,
        new_setup: bool = False,
        marks: bool = True,
        ours: bool = False,
        to_first_failure: bool = False,
    ) -> Judged:
        """Get a tree's verdict. Its own dependencies are installed only with `new_setup`.

        `ours` says that our own agent wrote it, which may not touch workflows or the policy file.
        With `to_first_failure`, a rejection may come before the suite's end, and name only a part
        of what is broken.
        """
        started, stopwatch = time.monotonic(), Stopwatch()
        tree = self._checkpoint.tree_of(tree)
        screening = Screening(
            self._checkpoint,
            self._commit,
            tree,
            self._policy,
            ours=ours,
            cancelled=self._sandboxes.cancelled,
        )
        diff, risk, guards = screening.diff, screening.risk, screening.guards
        seen = Observations(risk.level, bool(diff.files), guards)
        installs = new_setup and bool(screening.needs_install)
        chosen, left_out = scopes(self._projects, diff.paths, self._checkpoint.entries(tree))
        observers: list[Observer] = []
        if not guards and risk.level != "low":
            seen = _with_screening(seen, screening, installs)
            seen = replace(seen, left_out=[project.name or "" for project in left_out])
            for scope in chosen:
                if seen.stopped_early:
                    break
                seen, observer = self._observe(
                    seen, scope, screening, tree, installs, stopwatch, to_first_failure
                )
                observers += [observer] if observer else []
        executors = {o.scope.project.name: o.base.calibrated(o.executor) for o in observers}
        if executors:
            with stopwatch.timing("sight"):
                seen = Sight(executors, tree, diff).observe(seen, screening.suspects)
        elif seen.setup_failures:
            seen = replace(seen, unparsed=[unparsed(suspect) for suspect in screening.suspects])
        found = conclude(seen)
        if seen.stopped_early and found.verdict != "rejected":  # the failure may be our doing
            return self.judge(
                tree, planned_files=planned_files, new_setup=new_setup, marks=marks, ours=ours
            )
        ends = loose_ends(seen) if found.tests and marks and not is_final(found.verdict) else []

        environments = [executor.environment for executor in executors.values()]
        steps = dict.fromkeys(each.recipe.setup for each in environments)
        ran = {name: executor.project for name, executor in executors.items()}
        described = (
            [ran.get(s.project.name, s.project) for s in chosen]
            if seen.checks or seen.setup_failures
            else []
        )
        facts = [fact for project in described for fact in project.facts]
        locks = {lock: None for scope in chosen for lock in scope.project.lock_files}
        evidence = Evidence(
            verdict=found.verdict,
            reasons=found.reasons,
            base_commit=self._commit,
            tree=tree,
            image=environments[0].image if environments else None,
            risk=risk,
            files=diff.changed_files(planned_files),
            guards=[*guards, *sight_rules.syntax_findings(seen)],
            warnings=[
                *sight_rules.warnings(seen),
                *screening.special_cases,
                *screening.collisions,
                *stale_locks(diff, locks),
            ],
            checks=found.checks,
            tests=found.tests,
            not_checked=found.not_checked + [NOT_MARKED] * bool(ends) + _left_out_by_ci(facts),
            seconds=round(time.monotonic() - started, 2),
            phases=stopwatch.seconds,
            policy=json.loads(without_logins(self._policy_json())),
            base_image=environments[0].base_image if environments else None,
            setup=[without_logins(step) for setup in steps for step in setup],
            new_setup=installs and bool(environments),
            runtimes=_versions(executors.values()),
            facts=facts,
        )
        if not ends or needs_runs(ends, diff):
            return Judged(evidence, ends)
        return Judged(Untested(executors, tree, diff).add_to(evidence, ends), [])

    def mark(self, evidence: Evidence, ends: Sequence[LooseEnds]) -> Evidence:
        """The evidence, with the hunks and lines that no test depends on. Raises SetupFailed."""
        if not ends:
            return evidence
        executors = {}
        for each in ends:
            project = next(p for p in self._projects if p.name == each.project)
            self.baseline(project)  # which says how its tests are to be run
            installing = evidence.tree if each.own_install else None
            executors[project.name] = self.executor(installing, project)
        base = self._checkpoint.tree_of(self._commit)
        diff = read_diff(self._checkpoint, base, evidence.tree, self._sandboxes.cancelled)
        self._progress(
            f"Verdict: {evidence.verdict}. Undoing each hunk to see which the tests depend on."
        )
        return Untested(executors, evidence.tree, diff).add_to(evidence, ends)

    def _observe(
        self,
        seen: Observations,
        scope: Scope,
        screening: Screening,
        tree: str,
        installs: bool,
        stopwatch: Stopwatch,
        to_first_failure: bool,
    ) -> tuple[Observations, Observer | None]:
        """Adds one project's checks to `seen`, or else why it could not be set up."""
        project, of_patch = scope.project, False
        if project.name:
            self._progress(f"Checking {project.name}.")
        base = self._bases.of(project)
        installs = installs and not scope.foreign.issuperset(screening.needs_install)
        files = tuple(file for file in screening.diff.files if file.path not in scope.foreign)
        diff = replace(screening.diff, files=files)
        early = EarlyRun(tree, diff.paths, self._progress)
        try:
            with stopwatch.timing("setup"):
                base.executor()
            # The base's tests come first, since they may show that another set-up is needed.
            if project.test_command:
                with stopwatch.timing("baseline"):
                    base.tests(beside=None if installs or to_first_failure else early)
            # Old packages may lack a version that the patch asks for, which is not its fault.
            of_patch = installs and not base.remedy.as_of
            with stopwatch.timing("setup"):
                executor = self.executor(tree if installs else None, project)
            of_patch = False
            observer = Observer(
                base,
                executor,
                tree,
                diff,
                scope,
                stopwatch,
                self._progress,
                early,
                to_first_failure,
            )
            return observer.observe(seen), observer
        except SetupFailed as error:
            message, log = without_logins(str(error)), without_logins(error.log)
            failure = SetupFailure(
                message,
                log,
                of_patch,
                project.commands,
                project.name,
                scope.required,
                seen.not_fetched,
            )
            return replace(seen, setup_failures=[*seen.setup_failures, failure]), None
        finally:
            early.close()

    def _policy_json(self) -> str:
        # The app's policy is a subclass, with sections that do not belong in the evidence.
        sections = set(VerifierPolicy.model_fields)
        return self._policy.model_dump_json(include=sections, exclude_defaults=True)


def _left_out_by_ci(facts: Sequence[Fact]) -> list[str]:
    return [
        f"Any test that `{fact.value}` leaves out. That is the {fact.what} in {fact.source}."
        for fact in facts
        if fact.what in ("test command", "test script")
    ]


def _versions(executors: Collection[CheckExecutor]) -> list[str]:
    """Those of the runtimes and services that the projects use. An image may hold others."""
    found: dict[str, None] = {}
    for executor in executors:
        recipe, languages = executor.environment.recipe, executor.project.languages
        used = {each.name for each in recipe.runtimes} | {each.name for each in recipe.services}
        used.update(DETECTORS[language].runtime.name for language in languages)
        found |= {f"{n} {v}": None for n, v in executor.environment.versions.items() if n in used}
    return list(found)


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
