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
from verifier.checks import probes
from verifier.checks.calibration import Baseline, calibrate
from verifier.checks.executor import CheckExecutor
from verifier.checks.generation import Generation, try_steps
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
    """The base commit's environment and results. Each is made once, whichever thread asks first."""

    def __init__(
        self,
        set_up: Callable[[], CheckExecutor],
        store: Baselines | None,
        progress: Callable[[str], None],
    ) -> None:
        self._set_up, self._store, self._progress = set_up, store, progress
        self._executor: CheckExecutor | None = None
        self._tests: Baseline | None = None
        self._building, self._measuring = threading.Lock(), threading.Lock()

    def executor(self) -> CheckExecutor:
        """Builds the environment if it is not cached. Raises SetupFailed."""
        with self._building:
            self._executor = self._executor or self._with_generation(self._set_up())
            return self._executor

    def tests(self) -> Baseline:
        executor = self.executor()
        with self._measuring:
            if self._tests is None:
                self._progress("Getting the base's test results.")
                key = _key(executor, "test", executor.project.test_command, executor.policy.report)
                self._tests = self._cached(key, lambda: calibrate(executor))
            return self._tests

    def calibrated(self, executor: CheckExecutor) -> CheckExecutor:
        """The executor, without the probes if the base's tests were seen not to tolerate them."""
        if self._tests and self._tests.instrumentation == "breaks_the_run":
            return replace(executor, probed=False)
        return executor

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

    def _keep(self, key: str, value: Baseline | Generation) -> None:
        if self._store:
            self._store.put(key, TypeAdapter(type(value)).dump_json(value))


def _key(executor: CheckExecutor, *what: object) -> str:
    """A baseline's cache key. It holds the image, which no two repositories share."""
    image, prepare = executor.environment.image, executor.environment.recipe.prepare
    facts = [_code_digest(), executor.commit, image, prepare, executor.project.generate, *what]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


@cache
def _code_digest() -> str:
    """A hash of our sandbox and verifier, since a change to either can change the results."""
    packages = (Path(sandbox.__file__).parent, Path(__file__).parents[1])
    code = [path.read_bytes() for package in packages for path in sorted(package.rglob("*.py"))]
    return hashlib.sha256(b"".join([*code, *probes.sources().values()])).hexdigest()
