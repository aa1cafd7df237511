"""Runs one command on one tree, in a container of its own, and gathers the results."""

import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial

from sandbox.checkpoint import Checkpoint
from sandbox.clone import tar_of
from sandbox.errors import ContainerLost, TooLarge
from sandbox.limits import MAX_OUTPUT_BYTES, MB
from sandbox.recipe import WORKSPACE, Environment
from sandbox.sandboxes import Sandboxes
from sandbox.shell import Watch
from sandbox.workspace import Result, Workspace
from verifier.checks import probes
from verifier.checks.generation import Generation
from verifier.checks.hangs import run_past_hangs
from verifier.checks.pace import Pace, stall_seconds
from verifier.checks.probes import RunOptions
from verifier.checks.reports.events import read_events
from verifier.checks.reports.files import MAX_REPORT_BYTES, read_report_files
from verifier.checks.watch import Patience, SuiteWatch
from verifier.languages.file_kinds import is_code
from verifier.languages.registry import RUNNERS, STAND_INS, language_of
from verifier.policy import ChecksPolicy
from verifier.projects.project import Project
from verifier.verdict.log_text import LOG_CHARACTERS, tail
from verifier.verdict.suite_run import PlantResult, SuiteRun, Trace

_MISSING: PlantResult = "missing"
TOO_SLOW = "did not finish within"
_LIMITS = {
    "timeout": TOO_SLOW + " {seconds:.0f} s",
    "memory": "ran out of memory",
    "processes": "started too many processes",
    "disk": "filled the disk",
    "output": f"printed more than {MAX_OUTPUT_BYTES // MB} MB",
    "stopped": "was stopped",
}


@dataclass(frozen=True)
class CheckExecutor:
    sandboxes: Sandboxes
    environment: Environment
    checkpoint: Checkpoint
    commit: str
    project: Project
    generation: Generation = field(default_factory=Generation)
    # False for a suite that our probes disturb.
    probed: bool = True
    # False for a suite that they disturb only when it uses workers.
    parallel: bool = True
    # The base's results, once they are known. They tell a test that is stuck from a slow one.
    base_run: SuiteRun | None = field(default=None, compare=False, repr=False)
    # Is told what is stuck, in a run that has no watch of its own.
    say: Callable[[str], None] = field(default=lambda _: None, compare=False, repr=False)

    @property
    def policy(self) -> ChecksPolicy:
        return self.project.checks

    def run_tests(self, tree: str, options: RunOptions) -> SuiteRun:
        """A test that gets stuck is reported as an error, and the others are run without it."""
        before, now = (self.checkpoint.entries(each) for each in (self.commit, tree))
        pace = Pace(
            stall_seconds(self.policy.timeout, traced=bool(options.trace)),
            self.base_run,
            is_edited=lambda path: before.get(path) != now.get(path),
            exists=now.__contains__,
        )
        watch = options.watch or SuiteWatch(Patience(), self.say, counts_aloud=False)
        if not (options.probe and self.probed):
            pace = replace(pace, base=None)
        limit = min(options.timeout or self.policy.timeout, self.policy.timeout)
        return run_past_hangs(partial(self._attempt, tree, limit), options, watch, pace, limit)

    def _attempt(self, tree: str, timeout: float, options: RunOptions) -> SuiteRun:
        try:
            with self.open(tree) as workspace:
                if failed := workspace.failed_preparation:
                    return _ended(SuiteRun(), failed, timeout)
                error = self.generation.repeat(workspace)
                run = self._run_tests(workspace, tree, options, timeout)
                return replace(run, generation_error=error)
        except (ContainerLost, TooLarge) as error:
            return _lost(error)

    def run_command(self, tree: str, command: str, timeout: float | None = None) -> SuiteRun:
        """Runs a check that gives only an exit status and a log. The log is kept whole."""
        timeout = timeout or self.policy.timeout
        try:
            with self.open(tree) as workspace:
                self.generation.repeat(workspace)
                result = workspace.failed_preparation or workspace.run(
                    command, timeout=timeout, max_output=MB
                )
        except (ContainerLost, TooLarge) as error:
            return _lost(error)
        run = _ended(SuiteRun(), result, timeout)
        return replace(run, log=tail(result.output, 2 * MB))

    def open(self, tree: str) -> AbstractContextManager[Workspace]:
        return self.sandboxes.workspace(self.environment, self.checkpoint, self.commit, tree)

    def _run_tests(
        self, workspace: Workspace, tree: str, options: RunOptions, timeout: float
    ) -> SuiteRun:
        project, directory = self.project, f"/tmp/{secrets.token_hex(6)}"
        command, probed = project.test_command or "false", options.probe and self.probed
        planted = probes.planted_files(self.checkpoint, tree, project, options.plant_in)
        titles = {path: file.title for path, file in planted.items()}
        if planted:
            files = tar_of({path: file.content for path, file in planted.items()})
            # Written over the old files, which so keep their modes.
            workspace.script(
                f"""cd {WORKSPACE} && tar -x --to-command 'cat >"$TAR_FILENAME"'""", stdin=files
            )
        workspace.script(
            f"mkdir {directory} && tar -x -m -C {directory}",
            stdin=probes.archive(options, self.checkpoint.entries(tree), parallel=self.parallel),
        )
        script = probes.wrap(command, directory, project.runners, probe=probed)
        if "NO_COLOR" not in project.recipe.env:
            script = f"unset NO_COLOR\n{script}"  # tests of coloured output do not expect it
        watch = None
        if options.watch:
            options.watch.planted_titles = frozenset(titles.values())
            script = f"{probes.pulse(directory, options.watch.pace.pulse_seconds)}\n{script}"
            watch = Watch(f"{directory}/events", options.watch.on_data)
        result = workspace.run(script, timeout=timeout, max_output=MAX_OUTPUT_BYTES, watch=watch)
        try:
            events = workspace.read(f"{directory}/events", MAX_REPORT_BYTES) or b""
            run = read_events(events, titles, result.output)
            # A build tool may run its tests through a plugin that our probe does not know.
            if not run or (run.runner in STAND_INS and not (run.tests or run.plants)):
                filed = read_report_files(
                    workspace, project, self.policy.report, f"{directory}/started", result.output
                )
                run = filed if filed.tests or not run else run
        except TooLarge:
            limit = f"wrote a report of more than {MAX_REPORT_BYTES // MB} MB"
            return replace(_ended(SuiteRun(), result, timeout), cut_short=limit)
        # A probe that plants by itself owes one to each chosen file whose tests ran.
        ran = {test.file for test in run.tests.values() if test.passed}
        owed = [f for f in options.plant_in or () if f in ran and _plants_by_itself(f)]
        plants = dict.fromkeys([*titles, *owed], _MISSING) | run.plants
        trace = run.trace if options.trace else None
        run = replace(_ended(run, result, timeout), plants=plants, trace=trace)
        if options.watch and result.cause == "stopped":
            run = replace(run, cut_short=options.watch.why_stopped)
        if trace:
            trace.opaque.update(path for path in options.trace if self._may_be_built(path, trace))
        # The runner's own output would count the planted tests among the failures, or is silenced.
        if (titles and run.finished) or (run.runner in RUNNERS and RUNNERS[run.runner].silenced):
            run = replace(
                run, log=_summary(run) + (run.log if run.exit_code or not run.finished else "")
            )
        return replace(run, log=run.log.replace(directory, "/tmp/probe"))

    def _may_be_built(self, path: str, trace: Trace) -> bool:
        """Whether a file that never loaded under its own name may have run as a build's output."""
        prepares = bool(self.environment.recipe.prepare)
        if path in trace.runnable or not (prepares or self.generation.steps):
            return False
        probe = language_of(path).probe
        if probe and probe.loses_built_code:
            return True
        opened = any(hit.path == path for hits in trace.hits.values() for hit in hits)
        return not opened and (bool(self.generation.steps) or not is_code(path))


def _plants_by_itself(path: str) -> bool:
    probe = language_of(path).probe
    return bool(probe and not probe.plant_in_source)


def _ended(run: SuiteRun, result: Result, timeout: float) -> SuiteRun:
    return replace(
        run,
        exit_code=result.exit_code,
        cut_short=_LIMITS[result.cause].format(seconds=timeout) if result.cause else None,
        seconds=result.seconds,
        log=tail(result.output, LOG_CHARACTERS),
    )


def _lost(error: Exception) -> SuiteRun:
    return SuiteRun(exit_code=1, cut_short=f"ended its container ({str(error).rstrip('.')})")


def _summary(run: SuiteRun) -> str:
    failures = "".join(f"FAILED {test.id}\n{test.message}\n\n" for test in run.failures[:20])
    passed = sum(test.passed for test in run.tests.values())
    return tail(f"{failures}{passed} passed, {len(run.failures)} failed", LOG_CHARACTERS) + "\n"
