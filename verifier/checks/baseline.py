"""The base's own results, which every patch on that base is compared with."""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Protocol, TypeVar

from pydantic import TypeAdapter, ValidationError

import sandbox
from sandbox.errors import SetupFailed
from verifier.checks.calibration import (
    Baseline,
    calibrate,
    first_run,
    has_doubtful_failures,
    is_green,
)
from verifier.checks.early_run import EarlyRun
from verifier.checks.executor import CheckExecutor
from verifier.checks.generation import Generation, try_steps
from verifier.checks.remedies import Remedy, for_set_up, is_better, next_remedies
from verifier.checks.watch import Patience, SuiteWatch
from verifier.languages import probing
from verifier.projects.project import Project
from verifier.verdict.log_text import needs_service
from verifier.verdict.suite_run import SuiteRun

Value = TypeVar("Value")


class Baselines(Protocol):
    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes) -> None: ...


@dataclass(frozen=True)
class DirectoryBaselines:
    """A cache on disk. Errors are ignored, since a baseline can be measured again."""

    directory: Path

    def get(self, key: str) -> bytes | None:
        with suppress(OSError):
            return (self.directory / key).read_bytes()
        return None

    def put(self, key: str, value: bytes) -> None:
        with suppress(OSError):
            self.directory.mkdir(parents=True, exist_ok=True)
            descriptor, partial = tempfile.mkstemp(dir=self.directory)
            with os.fdopen(descriptor, "wb") as stream:
                stream.write(value)
            Path(partial).replace(self.directory / key)


class Base:
    """A project's environment and results on the base. Each is made once, whoever asks first."""

    def __init__(
        self,
        project: Project,
        set_up: Callable[[Project], CheckExecutor],
        date: str | None,
        store: Baselines | None,
        progress: Callable[[str], None],
    ) -> None:
        """`date` is the time as of which packages are taken if today's do not work."""
        self._project, self._set_up, self._date = project, set_up, date
        self._store, self._progress = store, progress
        self.remedy = Remedy()
        self._executor: CheckExecutor | None = None
        self._tests: Baseline | None = None
        self._building, self._measuring = threading.Lock(), threading.Lock()

    def executor(self) -> CheckExecutor:
        """Builds the environment if it is not cached. Raises SetupFailed.

        It may give way to a better one when the tests are first run.
        """
        with self._building:
            self._executor = self._executor or self._first_executor()
            return self._executor

    def tests(self, patience: Patience | None = None, beside: EarlyRun | None = None) -> Baseline:
        """`beside` is begun if this call has to run them."""
        self.executor()
        with self._measuring:
            if self._tests is None:
                self._progress("Getting the base's test results.")
                self._tests = self._stored(_tests_key(self.executor()), Baseline)
            if self._tests is None:
                self._tests = self._measure(patience or Patience(), beside)
            return self._tests

    def _first_executor(self) -> CheckExecutor:
        try:
            executor = self._with(self.remedy)
        except SetupFailed as error:
            if not (first := for_set_up(self._project, error.log, self._date)):
                raise
            how = first.beyond(self.remedy)
            self._progress(f"The base does not install. Trying it with {how}.")
            try:
                executor, self.remedy = self._with(first), first
            except SetupFailed:
                raise error from None
        if remedy := self._stored(_tests_key(executor, "remedy"), Remedy):
            executor, self.remedy = self._with(remedy), remedy
        return executor

    def _with(self, remedy: Remedy) -> CheckExecutor:
        return self._with_generation(self._set_up(remedy.applied(self._project)))

    def _measure(self, patience: Patience, beside: EarlyRun | None) -> Baseline:
        executor = self.executor()
        if executor.project.test_command is None:
            return calibrate(executor)
        watch = SuiteWatch(patience, self._progress)
        run = first = self._first_run(watch, beside)
        if not (
            patience.stops_without_service and any(needs_service(t.message) for t in run.failures)
        ):
            run = self._remedied(run, patience)
        if run is first and watch.why_stopped and not watch.is_stuck:
            return Baseline(run)
        baseline = calibrate(self.executor(), run, self._progress)
        if not baseline.run.cut_short:  # a limit may have been reached because the machine was busy
            self._keep(_tests_key(self.executor()), baseline)
        return baseline

    def _first_run(self, watch: SuiteWatch, beside: EarlyRun | None) -> SuiteRun:
        executor = self.executor()
        if beside:
            beside.begin(executor)
        run = first_run(executor, watch)
        # A failure is stored, and excuses every patch, so no patch's load may have caused it.
        had_company = beside and not is_green(run) and beside.end_within(run.seconds)
        return first_run(executor, watch) if had_company and has_doubtful_failures(run) else run

    def _remedied(self, run: SuiteRun, patience: Patience) -> SuiteRun:
        """Keeps each remedy that makes the base do better, and returns the best run."""
        key, tried = _tests_key(self.executor(), "remedy"), {self.remedy}
        while untried := [
            remedy
            for remedy in next_remedies(self._project, run, self.remedy, self._date)
            if remedy not in tried
        ]:
            tried.add(remedy := untried[0])
            how = remedy.beyond(self.remedy)
            self._progress(f"The base's tests do not all pass. Trying them with {how}.")
            with suppress(SetupFailed):
                executor = self._with(remedy)
                if is_better(
                    again := first_run(executor, SuiteWatch(patience, self._progress)), run
                ):
                    self._executor, self.remedy, run = executor, remedy, again
                    self._keep(key, remedy)
        return run

    def calibrated(self, executor: CheckExecutor) -> CheckExecutor:
        """The executor, knowing what the base's tests tolerate, and which are slow or hang."""
        if not self._tests:
            return executor
        return replace(
            executor,
            probed=self._tests.instrumentation != "breaks_the_run",
            parallel=self._tests.parallel,
            base_run=self._tests.run,
            say=self._progress,
        )

    def command(self, command: str) -> SuiteRun:
        executor = self.executor()

        def measure() -> Baseline:
            run = executor.run_command(executor.commit, command)
            # A failure excuses the same one in every patch, so it has to repeat.
            repeats = run.exit_code and not run.cut_short
            return Baseline(executor.run_command(executor.commit, command) if repeats else run)

        return self._cached(_key(executor, "command", command), measure).run

    def _with_generation(self, executor: CheckExecutor) -> CheckExecutor:
        if not (candidates := executor.project.generate):
            return executor
        key = _key(executor, "generation")
        if not (generation := self._stored(key, Generation)):
            with executor.open(executor.commit) as workspace:
                generation = try_steps(workspace, candidates)
            self._keep(key, generation)
        return replace(executor, generation=generation)

    def _cached(self, key: str, measure: Callable[[], Baseline]) -> Baseline:
        if not (baseline := self._stored(key, Baseline)):
            baseline = measure()
            # A limit may have been reached because the machine was busy.
            if not baseline.run.cut_short:
                self._keep(key, baseline)
        return baseline

    def _stored(self, key: str, kind: type[Value]) -> Value | None:
        if self._store and (stored := self._store.get(key)):
            with suppress(ValidationError):
                return TypeAdapter(kind).validate_json(stored)
        return None

    def _keep(self, key: str, value: Baseline | Generation | Remedy) -> None:
        if self._store:
            self._store.put(key, TypeAdapter(type(value)).dump_json(value))


def _tests_key(executor: CheckExecutor, *what: object) -> str:
    policy = executor.policy  # its time limit decides what is given up as stuck
    return _key(
        executor, "test", executor.project.test_command, policy.report, policy.timeout, *what
    )


def _key(executor: CheckExecutor, *what: object) -> str:
    """A baseline's cache key. It holds the image, which no two repositories share."""
    image, recipe = executor.environment.image, executor.environment.recipe
    facts = [_code_digest(), executor.commit, image, repr(recipe), executor.project.generate, *what]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


@cache
def _code_digest() -> str:
    """A hash of our sandbox and verifier, since a change to either can change the results."""
    packages = (Path(sandbox.__file__).parent, Path(__file__).parents[1])
    code = [path.read_bytes() for package in packages for path in sorted(package.rglob("*.py"))]
    return hashlib.sha256(b"".join([*code, *probing.sources().values()])).hexdigest()
