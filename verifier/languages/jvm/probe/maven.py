"""Runs a Maven command under our extension, and reports its tests from Surefire's files."""

import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from verifier.languages import shim
from verifier.languages.jvm.probe import compiler, coverage, reports
from verifier.languages.jvm.probe.reports import Result, Sources

NAME = "Maven"
EXTENSION = Path("/opt/proofpatch/maven/extension.jar")

# After a test ends its JVM, the classes that it kept from running get this many more turns.
_TURNS = 3
_TESTING = re.compile(
    r"test|(prepare-)?package|.*integration-test|verify|install|.*surefire.*:test.*"
)
_TAKES_VALUE = re.compile(
    r"-(D|P|T|b|f|l|s|t|gs|gt|pl|rf)|--(define|activate-profiles|threads|builder|file|log-file"
    r"|(global-)?(settings|toolchains)|projects|resume-from|color)"
)
_NO_TESTS = re.compile(r"-[vh]|--(version|help)|(-D)?(skipTests|maven\.test\.skip)(=true)?")
_RUNNING = re.compile(r"(?:\[INFO\] )?Running ([\w.$]+)\s*")
_CRASH = re.compile(
    r"(?m)^(?:\[ERROR\]|org\.apache\.maven\.surefire).*"
    r"(terminated without (properly )?saying|timeout (in|or other error in) the fork"
    r"|error in the forked process|Error occurred in starting fork)"
)
_CRASHED = re.compile(r"(?m)Crashed tests:\n((?:(?:\[ERROR\] )?[\w.$]+\n)+)")
_CUT_OFF = "The JVM ended during this class's tests, before they were reported."
_UNREADABLE = "Surefire's report on this class cannot be read."


def main(command: list[str]) -> int:
    if not (runs_tests(command[1:]) and EXTENSION.exists()):
        shim.pass_on(command)
    shim.emit("begin", message=NAME)
    command, plan = [*command, *extra_arguments(command[1:])], {}
    if agent := coverage.agent_option():
        plan["agent"] = agent
    if agent or shim.is_narrowed():
        plan["skip"] = "linters,extras"
    functions, sources = shim.options()["functions"], _sources(shim.ROOT)
    if (files := reports.wanted_files()) is not None:
        plan["wanted"] = _lines(patterns_for(files, functions, sources))
    builds = _run(command, {**plan, "fresh": "true"})
    # A framework may not know its tests by their methods' names.
    seen = {result.function for build in builds for result in build.results}
    if files and functions and builds[-1].is_whole and not builds[0].status:
        missed = {name.partition("::")[0] for name in functions if name not in seen} - seen
        if patterns := _lines(patterns_for(sorted(missed), None, sources)):
            builds += _run(command, {**plan, "wanted": patterns})
    coverage.report()
    if builds[-1].is_whole:
        shim.emit("end")
    return next((build.status for build in builds if build.status), 0)


def runs_tests(arguments: Sequence[str]) -> bool:
    """With no goal, the pom's default one is taken to."""
    goals = [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if not (word.startswith("-") or _TAKES_VALUE.fullmatch(before))
    ]
    tests = not goals or any(map(_TESTING.fullmatch, goals))
    return tests and not any(map(_NO_TESTS.fullmatch, arguments))


def extra_arguments(arguments: Sequence[str]) -> list[str]:
    """A module is given its siblings from this tree, and one that fails does not stop the rest."""
    selects = any(re.match(r"-pl|--projects", word) for word in arguments)
    return ["--batch-mode", "--fail-at-end", *["--also-make"] * selects]


def patterns_for(
    files: Sequence[str], functions: Sequence[str] | None, sources: Sources
) -> Iterator[tuple[str, str]]:
    """Each file, with what selects its tests in Surefire's `test` setting."""
    for file in files:
        own = [f.rpartition("::")[2] for f in functions or () if f.startswith(f"{file}::")]
        # A parameterised test's name goes on after its method's.
        methods = "#" + "+".join(f"{name}*" for name in dict.fromkeys(own))
        is_plain = own and all(re.fullmatch(r"\w+", name) for name in own)
        for name in sources.classes_in(file):
            for nested in ("", "$*"):
                yield file, name.replace(".", "/") + nested + (methods if is_plain else "")


def crashed_classes(output: str, finished: set[str]) -> list[str] | None:
    """None if every JVM came to its end. Empty if the class in which one died is not known."""
    if not _CRASH.search(output):
        return None
    named = "".join(_CRASHED.findall(output)).replace("[ERROR]", "").split()
    started = [found[1] for line in output.splitlines() if (found := _RUNNING.fullmatch(line))]
    return list(dict.fromkeys(named or [name for name in started if name not in finished]))


class Build:
    """One run of Maven. Passing tests are reported as their files appear."""

    def __init__(self, command: list[str], plan: Mapping[str, str]) -> None:
        self._folder = Path(tempfile.mkdtemp(dir=shim.directory()))
        self._stamps: dict[Path, int] = {}
        self._by_report: dict[Path, list[Result]] = {}
        self._emitted: set[Result] = set()
        # The classes that have a report.
        self.finished: set[str] = set()
        self.status, output = self._follow(command, plan)
        self._read_reports()
        # Only now, since Surefire writes a report anew when it reruns a flaky test.
        self._emit(self.results)
        for report in set(self._folder.glob("*/TEST-*.xml")) - self._stamps.keys():
            name = report.stem.removeprefix("TEST-")
            file = _sources(shim.ROOT).file_of(name) or name
            self._emit([Result(file, file, file, "error", _UNREADABLE)])
        if self.status and re.search(r"(?i)compilation (error|failure)", output):
            compiler.emit_errors(output)
        crashed = crashed_classes(output, self.finished)
        files = {name: _sources(shim.ROOT).file_of(name) for name in crashed or ()}
        self.crashed = [name for name, file in files.items() if file]
        self._emit([Result(f, f, f, "error", _CUT_OFF) for f in filter(None, files.values())])
        # Maven gives up before it loads the extension if it cannot read a pom.
        ended = (self._folder / "ended").exists() or (self.status and "Running" not in output)
        self.is_whole = bool(ended and (crashed is None or self.crashed))
        if crashed is not None or not ended:
            self.status = self.status or 1

    @property
    def results(self) -> list[Result]:
        return [result for results in self._by_report.values() for result in results]

    def _follow(self, command: list[str], plan: Mapping[str, str]) -> tuple[int, str]:
        entries = {**plan, "output": str(self._folder)}.items()
        escaped = ((k, v.replace("\\", "\\\\").replace("\n", "\\n")) for k, v in entries)
        (self._folder / "plan").write_text("".join(f"{k}={v}\n" for k, v in escaped), "utf-8")
        lines, next_look = [], 0.0
        with subprocess.Popen(
            [*command, f"-Dproofpatch.plan={self._folder}/plan"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            for data in process.stdout or ():
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
                lines.append(line := compiler.COLOUR.sub("", data.decode(errors="replace")))
                if running := _RUNNING.fullmatch(line):
                    if time.monotonic() > next_look:
                        self._emit([new for new in self._read_reports() if new.status == "passed"])
                        next_look = time.monotonic() + 1
                    if file := _sources(shim.ROOT).file_of(running[1]):
                        shim.emit("start", id=file, function=file, file=file)
        return process.returncode, "".join(lines)

    def _read_reports(self) -> list[Result]:
        """Returns the results of those that are new or were written again."""
        found = []
        for report in sorted(self._folder.glob("*/TEST-*.xml")):
            try:
                stamp = report.stat().st_mtime_ns
            except FileNotFoundError:
                continue  # Surefire deletes a report to write it anew, as for a parameterised class
            if self._stamps.get(report) == stamp or (cases := reports.read_cases(report)) is None:
                continue
            self._stamps[report] = stamp
            sources = _sources(Path(report.with_name("module").read_text("utf-8")))
            # A module may take its tests from a folder outside its own.
            if cases and not (
                sources.file_of(cases[0].classname) or sources.file_of(cases[0].suite)
            ):
                sources = _sources(shim.ROOT)
            self._by_report[report] = list(reports.results_of(cases, sources))
            self.finished |= {report.stem.removeprefix("TEST-"), *(c.classname for c in cases)}
            found += self._by_report[report]
        return found

    def _emit(self, results: Sequence[Result]) -> None:
        for result in results:
            if result not in self._emitted and reports.is_wanted(result):
                reports.emit(result)
            self._emitted.add(result)


def _run(command: list[str], plan: Mapping[str, str]) -> list[Build]:
    builds = [Build(command, plan)]
    done: set[str] = set()
    while len(builds) <= _TURNS and not done.issuperset(builds[-1].crashed):
        done.update(builds[-1].finished, builds[-1].crashed)
        names = {name.partition("$")[0] for name in done if re.fullmatch(r"[\w.$]+", name)}
        excluded = "\n".join(f"{name.replace('.', '/')}.java" for name in sorted(names))
        rest = {key: value for key, value in plan.items() if key != "fresh"}
        builds.append(Build(command, {**rest, "done": excluded}))
    return builds


def _lines(patterns: Iterator[tuple[str, str]]) -> str:
    return "\n".join(f"{shim.ROOT / file}\t{pattern}" for file, pattern in patterns)


_sources = cache(Sources)
