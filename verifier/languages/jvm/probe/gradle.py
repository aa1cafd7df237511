"""Runs a Gradle command under our init script, and reports its tests as they happen."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote_plus

from verifier.languages import shim
from verifier.languages.jvm.probe import compiler, coverage, reports
from verifier.languages.jvm.probe.reports import Case, Result, Sources

NAME = "Gradle"
INIT_SCRIPT = Path(__file__).with_name("proofpatch-probe.gradle")

# After a test ends its JVM, the tests that it kept from running get this many more turns.
_TURNS = 3
_NO_TESTS = re.compile(r"-[vhm?]|--(version|help|dry-run|stop|status)")
_STATUSES = {"SUCCESS": "passed", "SKIPPED": "skipped", "ASSERTION": "failed", "CUT_OFF": "error"}
_CUT_OFF = "The JVM ended during this test."
_SCRIPT_ERROR = re.compile(
    r"(?:file|Script) '(?P<file>/[^'\n]+)' line: (?P<line>\d+)\s+\* What went wrong:\n"
    r"(?:Could not compile .*\n.*\n.*?: \d+: |Script compilation errors?:\s+.*\n\s*\^ )(?P<said>.*)"
)


class Record(NamedTuple):
    """A line from the init script. `done` and `died` are the two ends of a group of tests."""

    event: str
    # The folder of the project.
    module: str = ""
    task: str = ""
    classname: str = ""
    name: str = ""
    # The names of the groups that it is in within its class, the innermost first, a line each.
    parents: str = ""
    outcome: str = ""
    trace: str = ""

    @property
    def case(self) -> Case:
        """A case with a name of its own, as in Spock, is known by the method that made it."""
        simple = re.split(r"[.$]", self.classname)[-1]
        names = (
            name
            for name in self.parents.splitlines()[::-1]
            if not (name.startswith(("[", self.classname)) or name.partition("[")[0] == simple)
        )
        method = next(names, self.name)
        status = _STATUSES.get(self.outcome) or reports.status_of(re.split(r"\s", self.trace)[0])
        message = _CUT_OFF if self.outcome == "CUT_OFF" else reports.message_of(self.trace)
        name = self.name if self.name.startswith(f"{method}[") else method
        return Case(self.classname, name, status, message)


class Report:
    """Turns the records of one command's builds into events."""

    def __init__(self) -> None:
        self.has_begun = False
        # Patterns for what must not run again.
        self.done: set[str] = set()
        # Of the last build: whether a JVM died, and whether it is known in which class.
        self.died = self.is_blamed = False
        self._cases: Counter[tuple[str, str]] = Counter()
        self._ids: set[tuple[str, str]] = set()
        self._cut_off: set[str] = set()

    def begin(self) -> None:
        if not self.has_begun:
            shim.emit("begin", message=NAME)
        self.has_begun = True

    def take(self, record: Record) -> None:
        self.begin()
        if record.event == "start":
            result = _result(record.module, record.case)
            if result and reports.is_wanted(result):
                shim.emit("start", id=result.id, function=result.function, file=result.file)
        elif record.event == "test":
            self._take_test(record)
        elif record.event == "died":
            self._take_death(record)
        elif record.event == "done" and record.name == record.classname:
            self.done.add(f"{record.classname}.*")

    def _take_test(self, record: Record) -> None:
        method = re.split(r"[(\[]", record.case.name)[0]
        self.done |= {f"{record.classname}.{method}", f"{record.classname}.{method}[*"}
        if record.outcome == "CUT_OFF":
            self._cut_off.add(record.classname)
        if not (result := _result(record.module, record.case)):
            return
        self._cases[record.task, result.function] += 1
        if (record.task, result.id) in self._ids:
            number = self._cases[record.task, result.function]
            result = result._replace(id=f"{result.function}[{number}]")
        self._ids.add((record.task, result.id))
        if reports.is_wanted(result):
            reports.emit(result)

    def _take_death(self, record: Record) -> None:
        self.died = True
        if record.name != record.classname:
            return
        self.is_blamed = True
        if any(f"{name}$".startswith(f"{record.classname}$") for name in self._cut_off):
            return
        self._cut_off.add(record.classname)
        self.done.add(f"{record.classname}.*")
        case = Case(record.classname, "", "error", "The JVM ended between this class's tests.")
        if result := _result(record.module, case):
            reports.emit(result)

    def start_build(self) -> None:
        self.died = self.is_blamed = False
        for seen in (self._cut_off, self._cases, self._ids):
            seen.clear()


def main(command: list[str]) -> int:
    """Which tasks run tests is known only to Gradle, so nothing begins until it plans one."""
    if any(map(_NO_TESTS.fullmatch, command[1:])):
        shim.pass_on(command)
    plan: dict[str, Iterable[str]] = {}
    if agent := coverage.agent_option():
        plan["agent"] = [agent]
    if (files := reports.wanted_files()) is not None:
        plan["files"] = [str(shim.ROOT / file) for file in files]
        plan["patterns"] = list(
            patterns_for(files, shim.options()["functions"], _sources(shim.ROOT))
        )
    report = Report()
    status, output = _build(command, plan, report)
    errors = errors_in(output) if status else []
    status = status or report.died
    done: set[str] = set()
    for _ in range(_TURNS):
        if report.is_blamed and done != report.done:
            done = set(report.done)
            _build(command, {**plan, "done": sorted(done)}, report)
    if errors or report.has_begun:
        report.begin()
        for error in errors:
            shim.emit_build_error(*error)
        coverage.report()
        if 0 <= status < 128 and not report.died:
            shim.emit("end")
    return int(status)


def patterns_for(
    files: Sequence[str], functions: Sequence[str] | None, sources: Sources
) -> Iterator[str]:
    """What selects the tests of some files, as `--tests` takes it."""
    for file in files:
        own = {f.rpartition("::")[2] for f in functions or () if f.startswith(f"{file}::")}
        # A framework may not know its tests by their methods' names.
        methods = set(re.findall(r"\b(?:void|fun)\s+`?([\w -]+?)`?\s*\(", sources.text(file)))
        endings = [f".{name}*" for name in sorted(own)] if own and own <= methods else [""]
        for name in sources.classes_in(file):
            yield from (f"{name}{nested}{end}" for nested in ("", "$*") for end in endings)


def errors_in(output: str) -> list[compiler.Error]:
    """Those of the source, or else of a build script."""
    if re.search(r"Compilation (failed|error|finished with errors)", output):
        return compiler.errors_in(output)
    found = _SCRIPT_ERROR.search(output)
    if found and (file := shim.in_repository(found["file"])):
        return [compiler.Error(file, int(found["line"]), 0, found["said"])]
    return []


def _result(module: str, case: Case) -> Result | None:
    sources = _sources(Path(module))
    # A project may take its tests from a folder outside its own.
    if not sources.file_of(case.classname):
        sources = _sources(shim.ROOT)
    return next(reports.results_of([case], sources), None)


def _build(
    command: list[str], plan: Mapping[str, Iterable[str]], report: Report
) -> tuple[int, str]:
    folder = Path(tempfile.mkdtemp(dir=shim.directory()))
    for name, lines in {**plan, "records": ()}.items():
        (folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    options = ["--continue", f"-Dproofpatch.plan={folder}", *_home_options(command)]
    output: list[bytes] = []
    report.start_build()
    with (
        subprocess.Popen(
            [command[0], *options, *(word for word in command[1:] if word != "--continue")],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process,
        (folder / "records").open(encoding="ascii", errors="replace") as records,
    ):
        relay = threading.Thread(target=_relay, args=(process.stdout, output))
        relay.start()
        unfinished, is_running = "", True
        while is_running:
            relay.join(0.1)
            is_running = relay.is_alive()
            *whole, unfinished = (unfinished + records.read()).split("\n")
            for line in whole:
                report.take(Record(*map(unquote_plus, line.split(" ")[: len(Record._fields)])))
    return process.returncode, b"".join(output).decode(errors="replace")


def _home_options(command: Sequence[str]) -> list[str]:
    """Set-up put the script in our Gradle home, and compiled it. A command may use another home."""
    installed = Path(os.environ.get("GRADLE_USER_HOME", "/"), "init.d", INIT_SCRIPT.name)
    is_moved = any(re.match(r"-g|--gradle-user-home", word) for word in command)
    if installed.exists() and not is_moved:
        return []
    return ["--init-script", str(INIT_SCRIPT), "-Dorg.gradle.configuration-cache=false"]


def _relay(stream: Iterable[bytes], kept: list[bytes]) -> None:
    for line in stream:
        sys.stdout.buffer.write(line)
        sys.stdout.buffer.flush()
        kept.append(line)


_sources = cache(Sources)
