"""Reports a pytest run test by test. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

import pytest

from . import integrity, startup
from .channel import OPTIONS, emit, emit_skipped_file, in_repository, is_named, shorten
from .tracer import TRACER


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Any:
    if startup.claim():
        early_config.pluginmanager.register(Reporter())
        partial = OPTIONS["files"] is not None or OPTIONS["named"]
        if (partial or TRACER.wanted) and hasattr(early_config.known_args_namespace, "no_cov"):
            # pytest-cov would take the trace function, and hold part of a suite to its threshold.
            early_config.known_args_namespace.no_cov = True
            args.append("--no-cov")
    yield


class Reporter:
    def __init__(self) -> None:
        self.watch = integrity.RunnerWatch()
        self.planted: set[str] = set()
        self.waiting: set[str] | None = None
        self.failures = 0
        self.planted_failures = 0
        self.names: dict[str, dict[str, str]] = {}
        self.raised: dict[tuple[str, str], tuple[bool, str]] = {}
        self.asserted: dict[str, str] = {}
        emit("begin", message="pytest")

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        # Every test must run, and in this process.
        overrides = {"maxfail": 0, "continue_on_collection_errors": True, "color": "no"}
        overrides.update(stepwise=False, lf=False, dist="no", numprocesses=0)
        vars(config.option).update(overrides, tx=[])

    def pytest_collectreport(self, report: Any) -> None:
        if report.passed:
            return
        file = self._path(report.nodeid.partition("::")[0])
        if report.failed:
            self.failures += 1
            emit("uncollected", file=file, message=shorten(report.longreprtext))
        else:
            emit_skipped_file(file, _skip_reason(report))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Any:
        if OPTIONS["functions"] is not None:
            wanted = set(OPTIONS["functions"])
            items[:] = [item for item in items if self._name(item)["function"] in wanted]
        if OPTIONS["named"]:
            items[:] = [item for item in items if is_named(self._name(item)["id"])]
        # Planted before other plugins see the list, and put back if -k or -m drops them.
        planted = self._plant(items) if OPTIONS["plant"] else []
        yield
        if any(item not in planted for item in items):
            items.extend(item for item in planted if item not in items)

    def pytest_deselected(self, items: list[Any]) -> None:
        for item in items:
            if item.nodeid not in self.planted:
                emit("deselected", id=self._name(item)["id"])

    def pytest_collection_finish(self, session: Any) -> None:
        self.waiting = {item.nodeid for item in session.items}
        self.watch.check()

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> Any:
        name = self._name(item)
        emit("start", **name)
        TRACER.enter(name["id"])
        yield
        TRACER.enter(None)
        if self.waiting:
            self.waiting.discard(item.nodeid)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_pyfunc_call(self, pyfuncitem: Any) -> Any:
        self._note(pyfuncitem, (yield).excinfo)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self, item: Any) -> Any:
        self._note(item, (yield).excinfo)

    def _note(self, item: Any, error: Any) -> None:
        if error and isinstance(error[1], _assertions()):
            self.asserted[item.nodeid] = f"{error[0].__name__}: {error[1]}"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Any:
        # What the test raised is noted before another plugin can change the report.
        error = call.excinfo
        key = (item.nodeid, call.when)
        self.raised.pop(key, None)
        if error:
            self.raised[key] = _describe(error)
            for method in ("repr_failure", "_repr_failure_py"):
                setattr(item, method, self._forgiving(item, getattr(item, method)))
        elif call.when == "call" and item.nodeid in self.asserted:
            self.raised[key] = (True, self.asserted[item.nodeid])
        self.asserted.pop(item.nodeid, None)
        yield

    def _forgiving(self, item: Any, format_failure: Any) -> Any:
        """An error while pytest formats a traceback would end the whole run."""

        def formatted(error: Any, *arguments: Any, **options: Any) -> Any:
            if item.nodeid not in self.planted:
                with suppress(Exception):
                    return format_failure(error, *arguments, **options)
            return error.exconly()

        return formatted

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = self.names.get(report.nodeid)
        by_assertion, raised = self.raised.pop((report.nodeid, report.when), (True, ""))
        if name is None or report.outcome == "rerun":
            return
        if report.nodeid in self.planted:
            self.planted_failures += report.failed
        else:
            self.failures += report.failed
        if report.skipped:
            emit("test", status="skipped", message=shorten(_skip_reason(report)), **name)
        elif report.failed or (raised and report.nodeid not in self.planted):
            status = "failed" if by_assertion and report.when == "call" else "error"
            emit("test", status=status, message=shorten(raised or report.longreprtext), **name)
        elif report.when == "call":
            emit("test", status="passed", **name)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Any:
        terminal = session.config.pluginmanager.get_plugin("terminalreporter")
        yield
        for reports in getattr(terminal, "stats", {}).values():
            reports[:] = [r for r in reports if getattr(r, "nodeid", None) not in self.planted]
        for category in [key for key, got in getattr(terminal, "stats", {}).items() if not got]:
            del terminal.stats[category]

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: Any) -> Any:
        return ("", "", "") if report.nodeid in self.planted else None

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        self.watch.check()
        integrity.report_shadowed_sources()
        finished = self.waiting == set() and exitstatus in (0, 1, 5)
        if finished or (exitstatus == 4 and self.failures and not self.waiting):
            emit("end")
            # Failed tests are reported as events. The exit status then shows only other failures,
            # and the rest of `pytest a && pytest b` gets to run.
            if self.failures or session.testsfailed == self.planted_failures:
                session.exitstatus = 0

    def pytest_unconfigure(self) -> None:
        startup.release()

    def _ignores(self, path: Any) -> bool | None:
        file = in_repository(str(path))
        if OPTIONS["files"] is None or not file:
            return None
        wanted = any(f"{name}/".startswith(f"{file}/") for name in OPTIONS["files"])
        return None if wanted or file.endswith("__init__.py") else True

    if int(pytest.__version__.partition(".")[0]) >= 7:

        def pytest_ignore_collect(self, collection_path: Any) -> bool | None:
            return self._ignores(collection_path)

    else:

        def pytest_ignore_collect(self, path: Any) -> bool | None:  # type: ignore[misc]
            return self._ignores(path)

    def _path(self, from_root: str) -> str:
        return in_repository(f"{self.root}/{from_root}") or from_root

    def _name(self, item: Any) -> dict[str, str]:
        if item.nodeid not in self.names:
            file = in_repository(str(getattr(item, "path", None) or item.fspath))
            head, separator, rest = item.nodeid.partition("::")
            prefix = (file or head) + separator
            self.names[item.nodeid] = {
                "id": prefix + rest,
                "function": prefix + rest.partition("[")[0],
                "file": file or head,
            }
        return self.names[item.nodeid]

    def _plant(self, items: list[Any]) -> list[Any]:
        functions: list[Any] = [item for item in items if isinstance(item, pytest.Function)]
        last = {item.getparent(pytest.Module): item for item in functions}
        last.pop(None, None)
        modules = {self._name(item)["file"]: module for module, item in last.items()}
        names = [item.name.partition("[")[0] for item in items]
        planted = []
        for module in (modules[file] for file in integrity.files_to_plant_in(modules)):
            name = integrity.plausible_name(last[module].name.partition("[")[0], names)
            setattr(module.obj, name, integrity.failing_function(name, module.obj, method=False))
            create = getattr(pytest.Function, "from_parent", pytest.Function)
            item = create(parent=module, name=name)
            items.insert(items.index(last[module]) + 1, item)
            self.planted.add(item.nodeid)
            emit("planted", id=self._name(item)["id"])
            planted.append(item)
        return planted


def _describe(error: Any) -> tuple[bool, str]:
    """Whether it counts as a failed assertion, and what it says."""
    first = error.value.failures[0] if error.typename == "MultipleDoctestFailures" else error.value
    doctest = sys.modules.get("doctest")
    if doctest and isinstance(first, doctest.DocTestFailure):
        source, wanted, got = (
            t.strip() for t in (first.example.source, first.example.want, first.got)
        )
        return True, f"{source}: expected {wanted or 'nothing'}, got {got or 'nothing'}"
    if doctest and isinstance(first, doctest.UnexpectedException):
        return False, f"{first.exc_info[0].__name__}: {first.exc_info[1]}"
    return error.errisinstance(_assertions()), error.exconly()


def _skip_reason(report: Any) -> str:
    return str(report.longrepr[2]) if isinstance(report.longrepr, tuple) else "expected to fail"


def _assertions() -> tuple[type[BaseException], ...]:
    return (AssertionError, pytest.fail.Exception)
