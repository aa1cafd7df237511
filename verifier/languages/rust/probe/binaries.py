"""Runs one test binary for Cargo, and reports each test that it lists."""

import mmap
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from verifier.languages import shim
from verifier.languages.rust.probe import coverage, libtest, sources
from verifier.languages.rust.probe.compiler import PLACEHOLDER
from verifier.languages.rust.probe.libtest import Outcome, Report
from verifier.languages.rust.probe.state import State, inherited

# Only a binary with the standard harness has one of these, whether stripped or linked dynamically.
_SIGNS_OF_LIBTEST = (b"test_main_static", b"`Z` is only accepted on the nightly compiler")
# Up to this many tests are traced one by one.
_TRACED_APART = 20
_NAMES_AT_ONCE = 2000


def run(command: list[str]) -> int:
    state, binary = inherited(), Path(command[0])
    with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[: len(PLACEHOLDER)] == PLACEHOLDER:
            return 0
        is_standard = any(data.find(sign) >= 0 for sign in _SIGNS_OF_LIBTEST)
    files = sources.compiled_into(binary.with_suffix(".d")) or [binary.name.partition("-")[0]]
    if is_standard:
        _Suite(state, binary, libtest.plain(command[1:]), files).run()
    else:
        _run_own_harness(state, command, files[0])
    return 0


def emit_test(function: str, outcome: Outcome) -> None:
    shim.emit("test", **_identity(function), **outcome._asdict())


def _identity(function: str) -> dict[str, str]:
    return {"id": function, "function": function, "file": function.partition("::")[0]}


def _run_own_harness(state: State, command: list[str], file: str) -> None:
    """With `harness = false`, the exit status is all that there is."""
    if not shim.wants(function := f"{file}::main"):
        return
    shim.emit("start", **_identity(function))
    with coverage.tracing(state, [function], Path(command[0])) as env:
        status = libtest.follow([*state.runner, *command], env).status
    emit_test(
        function, Outcome("failed", f"It {_ending(status)}.") if status else Outcome("passed")
    )


class _Suite:
    def __init__(self, state: State, binary: Path, arguments: list[str], files: list[str]) -> None:
        self._state, self._binary, self._arguments, self._files = state, binary, arguments, files
        self._functions: Mapping[str, str] = {}
        self._reported: dict[str, str] = {}

    def run(self) -> None:
        asked = [str(self._binary), *self._arguments, "--list"]
        with coverage.tracing(self._state, [], self._binary) as env:
            listing = subprocess.run(asked, stdout=subprocess.PIPE, env=env, check=False)
        output = listing.stdout.decode(errors="replace")
        if listing.returncode or " benchmark" not in output:
            message = f"The test binary {_ending(listing.returncode)} before it listed its tests."
            shim.emit("uncollected", file=self._files[0], message=message)
            self._state.fail()
            return
        every = libtest.listed(output)
        found = {name: f"{sources.locate(name, self._files)}::{name}" for name in every}
        self._functions = {name: each for name, each in found.items() if shim.wants(each)}
        names = list(self._functions)
        size = _NAMES_AT_ONCE
        if (
            self._state.coverage_tools
            and shim.options()["per_test"]
            and len(names) <= _TRACED_APART
        ):
            size = 1
        elif names == every:
            self._run_together(names, self._arguments)
            return
        for batch in (names[start : start + size] for start in range(0, len(names), size)):
            self._run_together(batch, self._only(batch))

    def _run_together(self, names: list[str], arguments: list[str]) -> None:
        report = self._follow(names, arguments)
        for name in names:
            if name in self._reported:
                continue
            if name in report.printed or (report.totals and name in report.results):
                self._report(name, report.outcome(name))
            else:
                # A crash or an exit took it down, or other output got in the way of its line.
                self._run_alone(name, failed_before=report.word_for(name) == "FAILED")
        failed = any(self._reported[name] in ("failed", "error") for name in names)
        if not failed and (report.status or not report.totals):
            print(f"error: the tests of {self._files[0]} {_ending(report.status)}", flush=True)
            self._state.fail()

    def _run_alone(self, name: str, *, failed_before: bool) -> None:
        self._start(name)
        report = self._follow([name], self._only([name]), live=False)
        passed, failed, ignored = report.totals or (0, 0, 0)
        if failed or (passed and failed_before):
            outcome = libtest.failure("\n".join(report.printed.get(name, ())) + "\n")
        elif passed or ignored:
            outcome = Outcome("passed" if passed else "skipped")
        else:
            outcome = Outcome("error", f"The process {_ending(report.status)} during this test.")
        self._report(name, outcome)

    def _follow(self, names: list[str], arguments: list[str], *, live: bool = True) -> Report:
        def on_result(report: Report, name: str) -> None:
            # A failure waits for its message, which is printed last.
            if live and name in self._functions and report.word_for(name) != "FAILED":
                self._report(name, report.outcome(name))

        command = [*self._state.runner, str(self._binary), *arguments]
        tests = [self._functions[name] for name in names]
        with coverage.tracing(self._state, tests, self._binary) as env:
            report = libtest.follow(command, env, on_result, self._start)
        # A test may run this same binary again, and so print another's name as passing.
        for name in names:
            if self._reported.get(name) == "passed" and report.word_for(name) == "FAILED":
                del self._reported[name]
        return report

    def _only(self, names: list[str]) -> list[str]:
        return [*libtest.without_filters(self._arguments), "--exact", *names]

    def _start(self, name: str) -> None:
        if name in self._functions:
            shim.emit("start", **_identity(self._functions[name]))

    def _report(self, name: str, outcome: Outcome) -> None:
        self._reported[name] = outcome.status
        emit_test(self._functions[name], outcome)


def _ending(status: int) -> str:
    if status < 0:
        return f"ended with signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
