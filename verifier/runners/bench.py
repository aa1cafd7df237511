"""Runs the test command on one tree, in a container of its own, and gathers the results."""

import json
import posixpath
import random
import re
import secrets
import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from sandbox.checkpoint import Checkpoint
from sandbox.errors import ContainerLost, TooLarge
from sandbox.limits import MB
from sandbox.recipe import WORKSPACE, Environment
from sandbox.sandboxes import Sandboxes
from sandbox.workspace import Result, Workspace
from verifier.patch import paths
from verifier.runners import planting, probe
from verifier.runners.events import read_events
from verifier.runners.junit import read_junit
from verifier.runners.results import SuiteRun
from verifier.runners.tap import read_tap
from verifier.runners.text import tail

MAX_REPORT_BYTES = 64 * MB
MAX_REPORT_FILES = 2000
LOG_CHARACTERS = 6000
_PLANTED_FILES = 3

_LIMITS = {
    "timeout": "did not finish within {seconds:.0f} s",
    "memory": "ran out of memory",
    "processes": "started too many processes",
    "disk": "filled the disk",
    "output": "printed without end",
}


@dataclass(frozen=True)
class Orders:
    """What to do in one run. A runner that cannot be narrowed runs everything."""

    files: Collection[str] | None = None
    functions: Collection[str] | None = None
    # Plant tests that must fail: in the changed test files, and in some known to run.
    plant: bool = False
    changed: Collection[str] = ()
    known_files: Collection[str] = ()
    # The lines to watch, by path.
    trace: Mapping[str, Collection[int]] = field(default_factory=dict)
    per_test: bool = True
    timeout: float | None = None


@dataclass(frozen=True)
class Bench:
    sandboxes: Sandboxes
    environment: Environment
    checkpoint: Checkpoint
    commit: str
    timeout: float
    test_command: str | None
    # Where the policy says that the command writes its report.
    report: str | None = None
    # Whether the project has tests for Node at all, and whether those are written for node:test.
    node: bool = False
    node_test: bool = False

    def run_tests(self, tree: str, orders: Orders) -> SuiteRun:
        timeout = min(orders.timeout or self.timeout, self.timeout)
        try:
            with self._open(tree) as workspace:
                if failed := workspace.failed_preparation:
                    return _ended(SuiteRun(), failed, timeout)
                return self._run_tests(workspace, tree, orders, timeout)
        except (ContainerLost, TooLarge) as error:
            return _lost(error)

    def run_command(self, tree: str, command: str) -> SuiteRun:
        """For a check that has only an exit status and a log, which is kept whole."""
        try:
            with self._open(tree) as workspace:
                result = workspace.failed_preparation or workspace.run(
                    command, timeout=self.timeout, max_output=MB
                )
        except (ContainerLost, TooLarge) as error:
            return _lost(error)
        return replace(_ended(SuiteRun(), result, self.timeout), log=tail(result.output, 2 * MB))

    @contextmanager
    def _open(self, tree: str) -> Iterator[Workspace]:
        with self.sandboxes.workspace(
            self.environment, self.checkpoint, self.commit, tree
        ) as ready:
            yield ready

    def _run_tests(
        self, workspace: Workspace, tree: str, orders: Orders, timeout: float
    ) -> SuiteRun:
        command = self.test_command or "false"
        entries = self.checkpoint.entries(tree)
        directory = f"/tmp/{secrets.token_hex(6)}"
        titles = self._plant(workspace, tree, orders) if orders.plant and self.node else []
        workspace.script(
            f"mkdir {directory} && tar -x -m -C {directory}",
            stdin=probe.archive(_encode(orders, entries)),
        )
        result = workspace.run(
            probe.wrap(command, directory, node_test=self.node_test),
            timeout=timeout,
            max_output=16 * MB,
        )
        try:
            events = workspace.read(f"{directory}/events", MAX_REPORT_BYTES) or b""
            run = read_events(events, titles) or self._read_report(workspace, directory, result)
        except TooLarge:
            limit = f"wrote a report of more than {MAX_REPORT_BYTES // MB} MB"
            return replace(_ended(SuiteRun(), result, timeout), cut_short=limit)
        run = replace(_ended(run, result, timeout), wrote_tests=bool(titles))
        if run.trace and self.node and self.environment.recipe.prepare:
            # What never loaded under its own name may have run as the build's output.
            run.trace.opaque.update(filter(paths.is_code, orders.trace.keys() - run.trace.runnable))
        if (titles and run.finished) or run.runner == "node:test":
            # The runner's own words would count the planted tests among the failures.
            run = replace(run, log=_summary(run) if run.finished else _summary(run) + run.log)
        return replace(run, log=run.log.replace(directory, "/tmp/probe"))

    def _plant(self, workspace: Workspace, tree: str, orders: Orders) -> list[str]:
        chance = random.Random()
        workdir = self.environment.recipe.workdir
        entries = self.checkpoint.entries(tree)
        scripts = [
            path
            for path, entry in entries.items()
            if paths.suffix_of(path) in paths.JAVASCRIPT_SUFFIXES
            and paths.is_test(path)
            and entry.mode.startswith("100")
            and "fixture" not in path
            and (workdir == "." or path.startswith(f"{workdir}/"))
        ]
        chance.shuffle(scripts)
        changed = [path for path in scripts if path in orders.changed]
        others = [path for path in scripts if path not in orders.changed]
        others.sort(key=lambda path: path not in orders.known_files)
        titles: list[str] = []
        for group in (changed, others):
            enough = len(titles) + _PLANTED_FILES
            for path in group[:30]:
                source = self.checkpoint.blob(entries[path].sha).decode(errors="surrogateescape")
                if len(titles) < enough and (planted := planting.plant(source, chance)):
                    workspace.write(path, planted[0].encode(errors="surrogateescape"))
                    titles.append(planted[1])
        return titles

    def _read_report(self, workspace: Workspace, directory: str, result: Result) -> SuiteRun:
        """For any other runner: a file that the command has just written, or else its output."""
        workdir = self.environment.recipe.directory
        named = re.findall(r"[\w./-]+\.(?:xml|tap)\b", self.test_command or "")
        named = [self.report] if self.report else named
        listed = "" if self.report else "git ls-files -co -x node_modules '*.xml' '*.tap';"
        fresh = workspace.script(
            f"cd {shlex.quote(workdir)} 2>/dev/null || cd {WORKSPACE}\n"
            f"{{ {listed} printf '%s\\n' {shlex.join(named)}; }} 2>/dev/null |\n"
            "while IFS= read -r file; do\n"
            f'  [ ! -f "$file" ] || [ {directory}/started -nt "$file" ] || printf "%s\\n" "$file"\n'
            "done"
        )
        names = {posixpath.normpath(posixpath.join(workdir, n)) for n in _lines(fresh)}
        documents: list[bytes] = []
        for name in sorted(names):
            room = MAX_REPORT_BYTES - sum(map(len, documents))
            if len(documents) == MAX_REPORT_FILES:
                raise TooLarge("Too many reports.")
            documents.append(workspace.read(name, room) or b"")
        printed = re.search(r"(?s)<testsuites?\b.*</testsuites?>", result.output[-MB:])
        return (
            read_junit(documents)
            or read_tap(b"\n".join(documents).decode(errors="replace"))
            or read_tap(result.output)
            or read_junit([printed[0].encode(errors="replace")] if printed else [])
            or SuiteRun()
        )


def _encode(orders: Orders, entries: Collection[str]) -> bytes:
    return json.dumps(
        {
            "files": None if orders.files is None else sorted(orders.files),
            "functions": None if orders.functions is None else sorted(orders.functions),
            "plant": orders.plant,
            "changed": sorted(orders.changed),
            "trace": {path: sorted(lines) for path, lines in orders.trace.items()},
            "per_test": orders.per_test,
            "test_files": [p for p in entries if p.endswith(_SCRIPTS) and paths.is_test(p)],
            "modules": {
                path: _import_path(path, entries)
                for path in orders.changed
                if path.endswith(".py") and paths.is_source(path)
            },
        }
    ).encode()


_SCRIPTS = (".py", *paths.JAVASCRIPT_SUFFIXES)


def _import_path(path: str, entries: Collection[str]) -> str:
    """Where an installed copy of a Python file would be, below site-packages."""
    root = posixpath.dirname(path)
    if f"{root}/__init__.py" not in entries and root not in ("", "src"):
        return path.removeprefix("src/")
    while root and f"{root}/__init__.py" in entries:
        root = posixpath.dirname(root)
    return posixpath.relpath(path, root or ".")


def _lines(listing: bytes) -> list[str]:
    return listing.decode(errors="replace").splitlines()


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
