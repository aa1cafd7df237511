"""Runs `go test` once, and reports each test as it finishes."""

import json
import re
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from verifier.languages import shim
from verifier.languages.go.probe.command import Changes, Command
from verifier.languages.go.probe.packages import Package
from verifier.languages.go.probe.results import PackageRun, Result

_UNBUILT = re.compile(r"FAIL\t(\S+) \[(?:build|setup) failed\]\n")
_SUMMARY = re.compile(r"(ok *|FAIL|\? *)\t")


class Invocation:
    """Each package's `tests` are those to report. Any other that runs is passed over."""

    def __init__(self, command: Command, packages: Sequence[Package], changes: Changes) -> None:
        self._command, self._changes = command, changes
        self.packages = {package.name: package for package in packages}
        self.runs = {package.name: PackageRun() for package in packages}
        self.status = 0
        self.build_output = ""
        # The ids of the tests that were reported.
        self.reported: list[str] = []

    @property
    def unbuilt(self) -> list[Package]:
        """A command that fails as a whole names no package."""
        return [
            self.packages[name]
            for name, run in self.runs.items()
            if not run.is_built or (self.status and run.action is None)
        ]

    def run(self) -> None:
        targets = [target for package in self.packages.values() for target in package.targets]
        with subprocess.Popen(
            self._command.words(targets, self._changes),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            for line in process.stdout or ():
                self._take(line)
        self.status = process.returncode

    def report(self, package: Package, results: Sequence[Result]) -> None:
        if not results or (name := results[-1].title) not in package.tests:
            return
        for title, status, message in results:
            self._emit("test", package, name, title, status=status, message=message)
            self.reported.append(f"{package.tests[name]}::{title}")
            if status in ("failed", "error") and not self._command.has("v"):
                self.say(f"--- FAIL: {title}\n" + re.sub(r"(?m)^", "    ", message) + "\n")

    def say(self, text: str) -> None:
        """A program that asks for JSON, such as gotestsum, gets Go's own and nothing else."""
        if not self._command.has("json"):
            _write(text)

    def _take(self, line: str) -> None:
        event = _event_in(line)
        text = event.get("Output", "") if event else line
        is_of_build = not event or event.get("Action") == "build-output"
        if self._command.has("json"):
            _write(line)
        elif (
            is_of_build or self._command.has("v") or ("Test" not in event and _SUMMARY.match(text))
        ):
            _write(text)
        if is_of_build:
            self.build_output += text
            # Before Go 1.24, this line is not an event.
            if (found := _UNBUILT.fullmatch(text)) and found[1] in self.runs:
                self.runs[found[1]].is_built = False
        elif (name := event.get("Package", "")) in self.runs:
            results = self.runs[name].take(event)
            self.report(self.packages[name], results)
            if results or (event.get("Action") in ("run", "cont") and "/" not in event["Test"]):
                self._name_a_running_test()

    def _name_a_running_test(self) -> None:
        """If the container is stopped, the last test to be named is the one that is blamed."""
        for name, run in self.runs.items():
            for function in self.packages[name].tests.keys() & run.running:
                self._emit("start", self.packages[name], function, function)
                return

    def _emit(self, event: str, package: Package, name: str, title: str, **facts: str) -> None:
        file = package.tests[name]
        shim.emit(event, id=f"{file}::{title}", function=f"{file}::{name}", file=file, **facts)


def _event_in(line: str) -> dict[str, Any]:
    try:
        event: dict[str, Any] = json.loads(line) if line.startswith('{"') else {}
    except ValueError:
        return {}
    return event


def _write(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace"))
    sys.stdout.buffer.flush()
