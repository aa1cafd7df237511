"""Runs the checks that a risk level calls for, and gathers what they found."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

from verifier import annotations, baseline, static_checks, trees
from verifier.baseline import Baseline, Baselines
from verifier.comparison import lacks_package
from verifier.evidence.document import Check, CheckName, Comparison, Hunk, Level, Lines
from verifier.patch import paths
from verifier.patch.diff import Diff
from verifier.projects.detect import CHECKS, Project
from verifier.reruns import AT_ONCE
from verifier.runners.bench import Bench
from verifier.trial import Trial
from verifier.verdict import Judged, Ruling


@dataclass
class Findings:
    rulings: list[Ruling] = field(default_factory=list)
    checks: list[Check] = field(default_factory=list)
    tests: Comparison | None = None
    hunks: list[Hunk] = field(default_factory=list)
    unexecuted: list[Lines] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    phases: dict[str, float] = field(default_factory=dict)

    def add(self, judged: Judged) -> None:
        self.checks.append(judged.check)
        self.rulings += judged.rulings
        self.not_checked += judged.not_checked

    def skip(
        self, name: CheckName, command: str | None, why: str, *, required: bool = False
    ) -> None:
        check = Check(name=name, command=command, required=required, status="not_run", detail=why)
        self.add(Judged(check, not_checked=[why]))

    def calls_for(self, *verdicts: str) -> bool:
        return any(ruling.verdict in verdicts for ruling in self.rulings)

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        finally:
            self.phases[phase] = round(time.monotonic() - started, 2)


@dataclass(frozen=True)
class Examination:
    project: Project
    # The base is always measured in its own environment, and the patch may have another.
    base_bench: Bench
    bench: Bench
    baseline: Callable[[], Baseline]
    baselines: Baselines | None
    tree: str
    diff: Diff
    # Whether the patch declares dependencies that were not installed.
    stale: bool
    progress: Callable[[str], None]
    found: Findings

    def run(self, level: Level, *, pin_hunks: bool) -> None:
        found, trial = self.found, None
        for name in CHECKS:
            command = self.project.commands.get(name)
            if level == "medium" and found.rulings:
                if command:
                    found.not_checked.append(f"The {name} check: medium risk calls for one check.")
            elif command is None:
                found.skip(name, None, f"No {name} command was configured or detected.")
            elif name == "test":
                trial = self._test(command)
            elif name == "build" and name not in self.project.configured and not found.rulings:
                found.skip(name, command, "The build check: alone, it says too little of a change.")
            else:
                self._static(name, command)
        if not found.rulings:
            why = found.not_checked[0]
            reason = f"No check could run. {why} Set `checks.test` in the policy file."
            found.rulings.append(Ruling("unverified", reason))
        if trial and trial.tests and pin_hunks and not found.calls_for("rejected", "unverified"):
            with found.timing("hunks"):
                self._annotate(trial)

    def _test(self, command: str) -> Trial | None:
        found, checkpoint = self.found, self.bench.checkpoint
        with found.timing("baseline"):
            base = self.baseline()
        self.progress("Running the tests on the patch.")
        with found.timing("test"):
            workdir = self.project.recipe.workdir
            base_tree = checkpoint.tree_of(self.bench.commit)
            mixed = trees.mix(
                checkpoint, base_tree, self.tree, command, workdir, base.run.tests.values()
            )
            trial = Trial(self.bench, base, mixed, self.diff)
            judged = trial.judge()
        empty = not (base.run.tests or trial.patch.tests) and trial.patch.finished
        no_files = not any(map(paths.is_test, checkpoint.entries(self.tree))) and not base.run.tests
        unable = judged.check.status == "not_run" and (empty or no_files)
        if unable and "test" not in self.project.configured:
            found.skip("test", command, "The project has no tests.")
            return None
        failures = [test.detail for test in trial.tests.regressions] if trial.tests else []
        found.add(self._excused(judged, failures))
        found.tests = trial.tests
        if self.project.built_once and (unbuilt := _compiled(trial)):
            reason = (
                f"The tests ran against the base's build, without the change to {unbuilt[0]}. "
                "Set `checks.test` to a command that builds the project and then tests it."
            )
            found.rulings.append(Ruling("unverified", reason))
        return trial

    def _static(self, name: CheckName, command: str) -> None:
        self.progress(f"Running the {name} check.")
        checkpoint, workdir = self.bench.checkpoint, self.project.recipe.workdir
        with self.found.timing(name):
            tree = trees.with_base_settings(
                checkpoint, self.bench.commit, self.tree, command, workdir, build=name == "build"
            )
            judged = static_checks.judge(
                name,
                command,
                configured=name in self.project.configured,
                patch=self.bench.run_command(tree, command),
                base=lambda: baseline.of_command(self.base_bench, self.baselines, command),
                renames={file.old_path: file.path for file in self.diff.files if file.old_path},
            )
        self.found.add(self._excused(judged, []))

    def _excused(self, judged: Judged, failures: list[str]) -> Judged:
        """A patch is not at fault for lacking a dependency that it declares and we left out."""
        check = judged.check
        if (
            self.stale
            and check.status == "failed"
            and all(map(lacks_package, failures or [check.log]))
        ):
            reason = f"The {check.name} check needs new dependencies, which were not installed."
            update = {"status": "not_run", "detail": reason}
            return Judged(check.model_copy(update=update), [Ruling("unverified", reason)])
        return judged

    def _annotate(self, trial: Trial) -> None:
        found, changes, run = self.found, trial.changes, trial.patch
        # One extra, since each of these short runs spends much of its time waiting for a start.
        with ThreadPoolExecutor(AT_ONCE + 1) as pool:
            tracing = pool.submit(
                annotations.find_unexecuted, self.bench, self.tree, changes, run, trial.proof.trace
            )
            if proving := [test.id for test in trial.proof.proving]:
                self.progress("Undoing each hunk to see which the tests depend on.")
                found.hunks = annotations.pin_hunks(
                    pool, self.bench, self.tree, self.diff, changes, run, proving
                )
        if (lines := tracing.result()) is None:
            found.not_checked.append("Which of the changed lines the tests run.")
        found.unexecuted = lines or []


def _compiled(trial: Trial) -> list[str]:
    return [c.path for c in trial.changes if paths.suffix_of(c.path) in paths.COMPILED_SUFFIXES]
