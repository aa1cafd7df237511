"""Reports a unittest run test by test. Django's runner is one too."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any

from . import integrity, startup
from .channel import OPTIONS, emit, emit_skipped_file, in_repository, is_named, shorten
from .tracer import TRACER


def attach(runner_class: Any) -> None:
    run, make_result = runner_class.run, runner_class._makeResult
    # Made before the project is imported, which may be well before the run starts.
    watch = integrity.RunnerWatch()
    _follow_discovery(sys.modules["unittest.loader"].TestLoader)

    def run_and_report(runner: Any, suite: Any) -> Any:
        if not startup.claim():
            return run(runner, suite)
        emit("begin", message="unittest")
        suite = sys.modules["unittest"].TestSuite(_pruned(suite))
        tests = _flatten(suite)
        planted = _plant(tests) if OPTIONS["plant"] else []
        suite.addTests(planted)
        emit("collected", count=len(tests))
        runner.failfast = False
        runner._makeResult = lambda: _observe(make_result(runner), planted, tests)
        result = run(runner, suite)
        emit("leave", lane="main")
        watch.check()
        integrity.report_shadowed_sources()
        if not result.shouldStop:
            emit("end")
            # Failures are reported as events, so the rest of a chain of commands can run.
            result.failures, result.errors, result.unexpectedSuccesses = [], [], []
            if OPTIONS["named"]:
                # From Python 3.12 a run of no tests fails, and a later command may have ours.
                result.testsRun = result.testsRun or 1
        startup.release()
        return result

    runner_class.run = run_and_report


def _follow_discovery(loader_class: Any) -> None:
    """A test file may hang as it is imported, which is before the runner starts."""
    load = loader_class._get_module_from_name

    def load_and_report(loader: Any, module: str) -> Any:
        if "PROOFPATCH_TEST" in os.environ:
            return load(loader, module)
        file = _file_of_unimported(module)
        if file in OPTIONS["left_out"]:
            raise ImportError(f"{file} hangs, and was left out.")
        emit("enter", id=file, function=file, file=file, lane="main")
        try:
            return load(loader, module)
        finally:
            emit("leave", lane="main")

    loader_class._get_module_from_name = load_and_report


def _flatten(suite: Any) -> list[Any]:
    if not hasattr(suite, "__iter__"):
        return [suite]
    return [test for child in suite for test in _flatten(child)]


def _pruned(suite: Any) -> list[Any]:
    """The wanted tests. A project's own kind of suite is kept, as it may set something up."""
    if not hasattr(suite, "__iter__"):
        return [suite] if _is_wanted(suite) else []
    tests = [test for child in suite for test in _pruned(child)]
    # A library's suite may be a parallel one, whose other processes would not report.
    if tests and hasattr(suite, "_tests") and _file_of(type(suite).__module__):
        suite._tests = tests
        return [suite]
    return tests


def _file_of(module: str) -> str | None:
    return in_repository(getattr(sys.modules.get(module), "__file__", None) or "<none>")


def _name(test: Any) -> dict[str, str]:
    module = type(test).__module__
    examples: Any = getattr(test, "_dt_test", None)
    source = examples and in_repository(examples.filename or "<none>")
    if examples and source:
        # As pytest names a doctest, which is how the verifier knows one.
        return {**dict.fromkeys(("id", "function"), f"{source}::{examples.name}"), "file": source}
    if module == "unittest.loader":  # stands in for a module that could not be imported
        return dict.fromkeys(("id", "function", "file"), _file_of_unimported(test._testMethodName))
    file = _file_of(module)
    if not file:
        return {"id": test.id(), "function": test.id(), "file": ""}
    name = file + "::" + test.id().replace(f"{module}.", "", 1).replace(".", "::", 1)
    return {"id": name, "function": name, "file": file}


def _file_of_unimported(module: str) -> str:
    ending = "/" + module.replace(".", "/") + ".py"
    return str(next((f for f in OPTIONS["test_files"] if f"/{f}".endswith(ending)), module))


def _is_wanted(test: Any) -> bool:
    name = _name(test)
    if name["id"] in OPTIONS["left_out"]:
        return False
    if OPTIONS["files"] is not None and name["file"] and name["file"] not in OPTIONS["files"]:
        return False
    if OPTIONS["named"]:
        return name["id"] == name["file"] or is_named(name["id"])
    functions = OPTIONS["functions"]
    return functions is None or name["function"] in functions or name["id"] == name["file"]


def _plant(tests: list[Any]) -> list[Any]:
    ordinary = [test for test in tests if "::" in _name(test)["id"] and not _is_doctest(test)]
    last = {_name(test)["file"]: test for test in ordinary}
    names = integrity.Names(test._testMethodName for test in ordinary)
    return [_plant_beside(last[file], names) for file in integrity.files_to_plant_in(last)]


def _plant_beside(neighbour: Any, names: integrity.Names) -> Any:
    module = sys.modules[type(neighbour).__module__]
    name = names.plausible(neighbour._testMethodName)
    body = {name: integrity.failing_function(name, module, method=True)}
    body["__module__"] = module.__name__
    test = type(type(neighbour).__name__, (sys.modules["unittest"].TestCase,), body)(name)
    emit("planted", id=_name(test)["id"])
    return test


def _is_doctest(test: Any) -> bool:
    return hasattr(test, "_dt_test")


def _held_up(failure: Any, tests: list[Any]) -> list[Any]:
    """The tests that never start because `setUpClass (a.B)` or `setUpModule (a)` did not finish."""
    step, _, owner = failure.id().rstrip(")").partition(" (")
    if step not in ("setUpClass", "setUpModule"):
        return []
    kinds = {type(test) for test in tests}
    kinds = {k for k in kinds if owner in (k.__module__, f"{k.__module__}.{k.__qualname__}")}
    return [test for test in tests if type(test) in kinds]


def _observe(result: Any, planted: list[Any], tests: list[Any]) -> Any:
    after = dict(zip(map(id, tests), tests[1:]))  # noqa: B905
    ours = set(map(id, planted))
    if tests:
        emit("enter", lane="main", **_name(tests[0]))

    def report(test: Any, status: str, message: str = "") -> None:
        for one in _held_up(test, tests) or [test]:
            report_one(one, status, message)

    def report_one(test: Any, status: str, message: str) -> None:
        name = _name(getattr(test, "test_case", test))
        if name["id"] == name["file"]:
            if status == "skipped":
                emit_skipped_file(name["file"], message)
            else:
                emit("uncollected", file=name["file"], message=shorten(message))
        else:
            emit("test", status=status, message=shorten(message), **name)

    def raised(test: Any, error: Any) -> None:
        if error:
            status = "failed" if issubclass(error[0], AssertionError) else "error"
            report(test, status, "".join(traceback.format_exception_only(error[0], error[1])))

    def started(test: Any) -> None:
        name = _name(test)
        if name["id"] != name["file"]:
            emit("start", lane="main", **name)
        TRACER.enter(name["id"])

    def stopped(test: Any) -> None:
        TRACER.enter(None)
        # The next test's class or module is set up before that test starts.
        following = after.get(id(test))
        if following is not None and type(following) is not type(test):
            emit("enter", lane="main", **_name(following))

    def listen(method: str, listener: Any) -> None:
        original = getattr(result, method)

        def call(test: Any, *arguments: Any) -> None:
            listener(test, *arguments)
            if id(test) not in ours:
                original(test, *arguments)

        setattr(result, method, call)

    listen("startTest", started)
    listen("stopTest", stopped)
    listen("addSuccess", lambda test: report(test, "passed"))
    listen("addFailure", raised)
    listen("addError", raised)
    listen("addSubTest", lambda test, subtest, error: raised(test, error))
    listen("addSkip", lambda test, reason: report(test, "skipped", reason))
    listen("addExpectedFailure", lambda test, error: report(test, "skipped", "expected to fail"))
    listen("addUnexpectedSuccess", lambda test: report(test, "failed", "unexpected success"))
    return result
