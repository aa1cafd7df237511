"""Runs a command's tests until each has a result, whatever crashes or fails to build on the way."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from verifier.languages import shim
from verifier.languages.go.probe import coverage
from verifier.languages.go.probe.build_errors import build_errors
from verifier.languages.go.probe.command import Changes, Command
from verifier.languages.go.probe.invocation import Invocation
from verifier.languages.go.probe.packages import Package, go_list, package_of
from verifier.languages.go.probe.results import Result

# Each test that is traced apart costs a link, and so does each restart after a crash.
_MAX_TRACED_APART = 8
_MAX_RESTARTS = 25
# More would not fit in one argument. Those left out are started as after a crash.
_MAX_NAMES = 1000
# Go would link a package for each of the host's cores, whatever memory the container has.
_MAX_AT_ONCE = 4
_ENDED_EARLY = "The test binary ended before this test ran."
_NO_COVERAGE: Changes = dict.fromkeys(("cover", "covermode", "coverpkg", "coverprofile"))


class _Batch(NamedTuple):
    """What one run of `go test` is for."""

    packages: Sequence[Package]
    # False leaves the choice of tests to the command.
    by_name: bool


def run_suite(command: Command) -> int:
    """Returns the exit status, in which failed tests do not count."""
    os.chdir(command.flags.get("C", "."))
    listing = go_list([*command.loading_flags, *command.patterns])
    if listing.status or not listing.records:
        sys.stderr.write(listing.errors)
        _report_build_errors(listing.errors if listing.status else "", "go.mod")
        return listing.status or 1
    shim.emit_compiled(
        shim.in_repository(name, record["Dir"])
        for record in listing.records
        for name in (*record.get("GoFiles", ()), *record.get("CgoFiles", ()))
    )
    # No pattern names a vendored package, and Go vendors only those that are imported.
    shim.emit_compiled(path for path in shim.options()["changed"] if "/vendor/" in f"/{path}")
    listed = [package_of(record, command.patterns) for record in listing.records]
    packages = [package._replace(tests=_wanted(command, package)) for package in listed]
    tracing = bool(shim.options()["trace"])
    if tracing or shim.is_narrowed():
        packages = [package for package in packages if package.tests or _may_hide_tests(package)]
    # A test that is run again has been through vet.
    changes: Changes = {"vet": "off"} if tracing or shim.options()["functions"] else {}
    if "p" not in command.flags and not re.search(r"-p=", os.environ.get("GOFLAGS", "")):
        changes = {**changes, "p": str(min(len(os.sched_getaffinity(0)), _MAX_AT_ONCE))}
    watched = coverage.watched_files(command, packages) if tracing and packages else {}
    suite = _Suite(command, watched)
    shim.emit_untraceable((".go",))
    for batch in _batches(packages):
        if batch.packages:
            suite.run(batch, changes)
    return suite.status


def _wanted(command: Command, package: Package) -> dict[str, str]:
    wanted = {}
    for name, file in package.tests.items():
        if not command.selects(name):
            shim.emit("deselected", id=f"{file}::{name}")
        elif shim.wants(f"{file}::{name}"):
            wanted[name] = file
    return wanted


def _may_hide_tests(package: Package) -> bool:
    """`go list` may leave out a file that does not parse."""
    files = shim.options()["files"]
    folders = {str(Path(file).parent) for file in files or ()}
    return not package.loads and (files is None or package.folder in folders)


def _batches(packages: Sequence[Package]) -> Iterator[_Batch]:
    options, narrowed = shim.options(), shim.is_narrowed()
    yield _Batch([package for package in packages if not package.loads], narrowed)
    sound = [package for package in packages if package.loads]
    few = sum(len(package.tests) for package in sound) <= _MAX_TRACED_APART
    if options["trace"] and options["per_test"] and few:
        yield from (_Batch([_only(each, [name])], True) for each in sound for name in each.tests)
        return
    apart = {package.name: names for package in sound if (names := _planted_apart(package))}
    yield _Batch([package for package in sound if package.name not in apart], narrowed)
    split = [package for package in sound if package.name in apart]
    others = [_only(p, [name for name in p.tests if name not in apart[p.name]]) for p in split]
    yield _Batch([package for package in others if package.tests], True)
    yield _Batch([_only(package, apart[package.name]) for package in split], True)


def _planted_apart(package: Package) -> list[str]:
    """A TestMain may make checks of its own, as for leaks, but only if no test has failed."""
    sites = shim.options()["plant_in"]
    last = {file: name for name, file in package.tests.items() if sites is None or file in sites}
    return list(last.values()) if package.has_test_main else []


def _only(package: Package, names: Sequence[str]) -> Package:
    return package._replace(tests={name: package.tests[name] for name in names})


def _report_build_errors(output: str, fallback: str) -> None:
    for error in build_errors(output, shim.in_repository, shim.in_repository(fallback) or "."):
        shim.emit_build_error(*error)


class _Suite:
    def __init__(self, command: Command, watched: Mapping[str, Mapping[str, str]]) -> None:
        self._command, self._watched = command, watched
        self.status = 0
        # How many crashes were put down to a test.
        self._explained = 0

    def run(self, batch: _Batch, changes: Changes, restarts: int = 0) -> None:
        if batch.by_name:
            share = max(_MAX_NAMES // len(batch.packages), 1)
            names = {name for package in batch.packages for name in list(package.tests)[:share]}
            changes = {**changes, "run": self._command.pattern_for(names)}
        done = self._invoke(batch.packages, changes)
        if unbuilt := done.unbuilt:
            self._settle_build(done, changes)
        for package in batch.packages:
            if package not in unbuilt:
                self._settle_tests(done, package, changes, restarts)

    def _invoke(self, packages: Sequence[Package], changes: Changes) -> Invocation:
        files = {n: path for p in packages for n, path in self._watched.get(p.name, {}).items()}
        if not files:
            done = Invocation(self._command, packages, changes)
            done.run()
            return done
        with tempfile.TemporaryDirectory() as folder:
            profile = Path(folder, "profile")
            flags = coverage.cover_flags(files, profile)
            done = Invocation(self._command, packages, {**changes, **flags})
            done.run()
            text = profile.read_text(encoding="utf-8", errors="replace") if profile.exists() else ""
        tests = done.reported if shim.options()["per_test"] else ["*"]
        shim.emit_coverage(tests, coverage.lines_run(text, files))
        # A binary writes its counts as it ends, so one that crashed leaves none.
        if not text or done.unbuilt or any(r.open or r.crashed_in_test for r in done.runs.values()):
            coverage.report_untraced(files.values())
        return done

    def _settle_build(self, done: Invocation, changes: Changes) -> None:
        unbuilt, output = done.unbuilt, done.build_output
        if any(self._watched.get(package.name) for package in unbuilt):
            # Coverage itself may be what does not build.
            names = {package.name for package in unbuilt}
            self._watched = {n: files for n, files in self._watched.items() if n not in names}
            self.run(_Batch(unbuilt, False), changes)
        elif ": too many errors" in output and "gcflags" not in changes:
            # Asking for all errors from the start would make the warm cache useless.
            self.run(_Batch(unbuilt, False), {**changes, "gcflags": "-e"})
        else:
            self.status = done.status or 1
            _report_build_errors(output, str(shim.ROOT / unbuilt[0].folder))
            # Only vet puts a package's name in brackets. What it refuses can still be run.
            vetted = [p for p in unbuilt if re.search(rf"(?m)^# \[{re.escape(p.name)}\b", output)]
            if vetted and changes.get("vet") != "off":
                self.run(_Batch(vetted, False), {**changes, "vet": "off"})

    def _settle_tests(
        self, done: Invocation, package: Package, changes: Changes, restarts: int
    ) -> None:
        """Blames a crash on the test that was running, and starts those that it kept waiting."""
        run, explained = done.runs[package.name], self._explained
        if not (run.finished or run.open) and package.tests:
            _report_no_start(done, package, is_restart=bool(restarts))
            return
        suspects = [] if run.crashed_in_test else run.running
        is_unclear = len(suspects) > 1 and changes.get("parallel") != "1"
        for name in () if is_unclear else suspects:
            done.report(package, run.close(name, "The test binary ended during this test."))
        self._explained += run.crashed_in_test or (bool(suspects) and not is_unclear)
        was_cut_off = bool(run.open)
        rest = [name for name in package.tests if name not in run.finished]
        if rest and restarts < _MAX_RESTARTS and (is_unclear or len(rest) < len(package.tests)):
            again = {**changes, **_NO_COVERAGE, "vet": "off", "bench": None}
            again |= {"parallel": "1"} if is_unclear else {}
            self.run(_Batch([_only(package, rest)], True), again, restarts + 1)
        else:
            _report_unrun(done, package, rest, f"{_ENDED_EARLY} {run.output}")
        # The package failed, and none of its tests is why.
        failed = was_cut_off or (run.action == "fail" and not run.has_failed_test)
        if failed and self._explained == explained:
            done.say(f"{run.crash or run.output}\n")
            self.status = done.status or 1


def _report_no_start(done: Invocation, package: Package, *, is_restart: bool) -> None:
    run, names = done.runs[package.name], list(package.tests)
    if run.action == "pass" and package.has_test_main:
        # This is how Go skips a whole package. A test that passed on the base is still lost.
        _report_unrun(done, package, names, f"TestMain did not run it. {run.output}", "skipped")
    elif run.action == "fail" and not is_restart:
        done.say(f"{run.output}\n")
        # The root's name would stand for every package below it too.
        for file in [package.folder] if package.folder != "." else {*package.tests.values()}:
            shim.emit("uncollected", file=file, message=run.crash or run.output)
    else:
        _report_unrun(done, package, names, f"{_ENDED_EARLY} {run.output}")


def _report_unrun(
    done: Invocation, package: Package, names: Sequence[str], why: str, status: str = "error"
) -> None:
    ended_well = done.runs[package.name].action == "pass"
    # Go has the last word on whether an example is run, or only compiled.
    for name in (name for name in names if not (ended_well and name.startswith("Example"))):
        done.report(package, [Result(name, status, why.strip())])
