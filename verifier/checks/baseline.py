"""The base's own results, which every patch on that base is compared with."""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Protocol

from pydantic import TypeAdapter, ValidationError

import sandbox
from verifier.checks import probes
from verifier.checks.executor import CheckExecutor
from verifier.checks.probes import RunOptions
from verifier.verdict.suite_run import SuiteRun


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


@dataclass(frozen=True)
class Baseline:
    run: SuiteRun
    # Whether the suite still reports test by test when a failing test is planted in it.
    plants: bool = False

    @property
    def passed(self) -> int:
        return sum(test.passed for test in self.run.tests.values())

    @property
    def failing(self) -> list[str]:
        return [test.id for test in self.run.failures]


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
            self._executor = self._executor or self._set_up()
            return self._executor

    def tests(self) -> Baseline:
        executor = self.executor()
        with self._measuring:
            if self._tests is None:
                self._progress("Getting the base's test results.")
                key = _key(executor, "test", executor.project.test_command, executor.policy.report)
                self._tests = _cached(self._store, key, lambda: _measure_tests(executor))
            return self._tests

    def command(self, command: str) -> SuiteRun:
        executor = self.executor()

        def measure() -> Baseline:
            return Baseline(executor.run_command(executor.commit, command))

        return _cached(self._store, _key(executor, "command", command), measure).run


def _measure_tests(executor: CheckExecutor) -> Baseline:
    if executor.project.test_command is None:
        return Baseline(SuiteRun())
    run = executor.run_tests(executor.commit, RunOptions(plant=True))
    # Such a runner counts the tests that we wrote into its files as real failures.
    unrecognised = run.wrote_tests and not run.can.plant
    if not run.cut_short and (unrecognised or (run.can.plant and not run.finished)):
        plain = executor.run_tests(executor.commit, RunOptions())
        # If it breaks down either way, planting was not the cause.
        broken = not plain.finished and bool(plain.runner or plain.exit_code)
        return Baseline(plain, plants=broken and not unrecognised)
    return Baseline(run, plants=run.can.plant or not run.tests)


def _key(executor: CheckExecutor, *what: object) -> str:
    """A baseline's cache key. It holds the image, which no two repositories share."""
    image, prepare = executor.environment.image, executor.environment.recipe.prepare
    facts = [_code_digest(), executor.commit, image, prepare, *what]
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()


@cache
def _code_digest() -> str:
    """A hash of our sandbox and verifier, since a change to either can change the results."""
    packages = (Path(sandbox.__file__).parent, Path(__file__).parents[1])
    code = [path.read_bytes() for package in packages for path in sorted(package.rglob("*.py"))]
    return hashlib.sha256(b"".join([*code, *probes.sources().values()])).hexdigest()


def _cached(store: Baselines | None, key: str, measure: Callable[[], Baseline]) -> Baseline:
    codec = TypeAdapter(Baseline)
    if store and (stored := store.get(key)):
        with suppress(ValidationError):
            return codec.validate_json(stored)
    baseline = measure()
    # A limit may have been reached because the machine was busy.
    if store and not baseline.run.cut_short:
        store.put(key, codec.dump_json(baseline))
    return baseline
