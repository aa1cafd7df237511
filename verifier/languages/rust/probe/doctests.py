"""Runs rustdoc for Cargo, and reports each doctest under a name that has no line number."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from verifier.languages import shim
from verifier.languages.rust.probe import coverage, libtest, sources
from verifier.languages.rust.probe.binaries import emit_test
from verifier.languages.rust.probe.state import State, inherited, options, without

_NAME = re.compile(r"(.+?) - (?:(.*) )?\(line (\d+)\)")
_FUNCTION = re.compile(r"(.+?)::(?:(.*) )?\(doctest \d+\)")
_NOT_COMPILED = "Couldn't compile the test."


class Doctest(NamedTuple):
    function: str
    file: str
    line: int


def identify(names: Iterable[str], resolve: Callable[[str], str]) -> dict[str, Doctest]:
    """The examples of one item are numbered in the order of the text."""
    parts = [found for name in names if (found := _NAME.match(name))]
    counts: Counter[tuple[str, str]] = Counter()
    tests = {}
    for found in sorted(parts, key=lambda found: int(found[3])):
        key = file, item = resolve(found[1]), found[2] or ""
        counts[key] += 1
        title = f"{item} (doctest {counts[key]})".lstrip()
        tests[found.string] = Doctest(f"{file}::{title}", file, int(found[3]))
    return tests


def filters_for(functions: Iterable[str]) -> list[str]:
    """Rustdoc splits a filter at spaces. Each keeps all of an item's examples, to be numbered."""
    doctests = filter(None, map(_FUNCTION.fullmatch, functions))
    return sorted({max((d[2] or Path(d[1]).name).split(), key=len) for d in doctests})


def run(arguments: list[str]) -> int:
    state = inherited()
    rustdoc = state.replaced["RUSTDOC"] or "rustdoc"
    if "--test" not in arguments:
        shim.pass_on([rustdoc, *arguments])
    own = libtest.plain(
        [word for each in options(arguments, "--test-args") for word in each.split()]
    )
    if (filters := _filters(arguments)) == []:
        return 0
    if filters:
        own = [*libtest.without_filters(own), *filters]
    command = [rustdoc, *without(arguments, "--test-args", "--test-runtool", "--test-runtool-arg")]
    if state.runner and options(arguments, "--test-runtool"):
        command += ["--test-runtool", state.runner[0]]
        command += [f"--test-runtool-arg={word}" for word in state.runner[1:]]
    command += [f"--test-args={word}" for word in own]

    ran: list[str] = []
    with (
        tempfile.TemporaryDirectory(dir=state.folder) as kept,
        coverage.tracing(state, ran, Path(kept)) as env,
    ):
        if state.coverage_tools:
            # Coverage is read from the binaries, and stable rustdoc has no way to keep them.
            env["RUSTC_BOOTSTRAP"] = "1"
            command += ["-Cinstrument-coverage", "-Cstrip=debuginfo", "-Zunstable-options"]
            command += ["--persist-doctests", kept]
        ran += _report(state, libtest.follow(command, env))
    return 0


def _filters(arguments: list[str]) -> list[str] | None:
    """None runs every doctest, and an empty list none."""
    if (files := sources.wanted_files()) is None:
        return None
    source = next(word for word in arguments if word.endswith(".rs"))
    root = shim.in_repository(source) or source
    files = [file for file in files if not file.endswith(".rs") or sources.may_hold(root, file)]
    if (functions := shim.options()["functions"]) is not None:
        return filters_for(each for each in functions if each.partition("::")[0] in files)
    documented = (f for f in files if re.search(r"```|~~~|//[/!] {5}|doc *=", sources.read(f)))
    return sorted({max(Path(file).name.split(), key=len) for file in documented})


def _report(state: State, report: libtest.Report) -> list[str]:
    tests = identify({*report.results, *report.printed}, _resolve)
    wanted = {name: test for name, test in tests.items() if shim.wants(test.function)}
    for name, test in wanted.items():
        printed = "\n".join(report.printed.get(name, ()))
        if report.word_for(name) == "FAILED" and _NOT_COMPILED in printed:
            error = re.search(r"(?m)^error.*", printed)
            # The lines of a document that is included are counted from its attribute.
            text = "".join(sources.read(test.file).splitlines()[test.line - 1 : test.line])
            line = test.line if text.lstrip().startswith("//") else 0
            shim.emit_build_error(test.file, line, 0, error[0] if error else _NOT_COMPILED)
            state.fail()
        else:
            emit_test(test.function, report.outcome(name))
    failed = any(report.word_for(name) == "FAILED" for name in tests)
    if not report.totals or len(tests) < report.announced or (report.status and not failed):
        state.fail()
    return [test.function for test in wanted.values()]


def _resolve(name: str) -> str:
    return shim.in_repository(name, sources.start_of(name)) or Path(name).name
