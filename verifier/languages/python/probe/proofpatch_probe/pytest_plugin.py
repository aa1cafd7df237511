"""Reports a pytest run test by test. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any

import pytest

from . import integrity, startup, workers
from .channel import OPTIONS, emit, emit_skipped_file, in_repository, is_named, shorten
from .tracer import TRACER

_START = "its start"
# Formatting one takes longer than most tests do, and a log has room for no more.
_TRACEBACKS = 10
_LEFT_OUT = frozenset(OPTIONS["left_out"])


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Any:
    seed = workers.join()
    if startup.claim():
        early_config.pluginmanager.register(Reporter(seed))
        partial = OPTIONS["files"] is not None or OPTIONS["named"]
        if (partial or TRACER.wanted) and hasattr(early_config.known_args_namespace, "no_cov"):
            # pytest-cov would take the trace function, and hold part of a suite to its threshold.
            early_config.known_args_namespace.no_cov = True
            args.append("--no-cov")
    yield


class Reporter:
    """Reports a run in one process, or its part as pytest-xdist's controller or as a worker."""

    def __init__(self, seed: str | None) -> None:
        self.watch = integrity.RunnerWatch()
        self.is_worker, self.is_controller = seed is not None, False
        self.lane = os.environ["PYTEST_XDIST_WORKER"] if self.is_worker else "main"
        self.planted: set[str] = set()
        self.plants: list[Any] = []
        self.deselected: list[Any] = []
        self.uncollected: set[str] = set()
        # Workers that died, less those whose death was put down to a test.
        self.lost_workers = 0
        self.waiting: set[str] | None = None
        self.failures = 0
        self.planted_failures = 0
        self.names: dict[str, dict[str, str]] = {}
        self.raised: dict[tuple[str, str], tuple[bool, str]] = {}
        self.asserted: dict[str, str] = {}
        if self.is_worker:
            integrity.CHANCE.seed(seed)
        else:
            emit("begin", message="pytest")
        emit("enter", id=_START, lane=self.lane)

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        # Every test must run.
        overrides = {"maxfail": 0, "continue_on_collection_errors": True, "color": "no"}
        vars(config.option).update(overrides, stepwise=False, lf=False)
        if not OPTIONS["parallel"]:
            vars(config.option).update(dist="no", numprocesses=0, tx=[])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_auto_num_workers(self) -> int | None:
        """Before version 3, xdist does not read this itself."""
        number = os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS", "")
        return int(number) if number.isdigit() else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self, specs: list[Any]) -> None:
        self.is_controller = True
        workers.enlist(specs, str(integrity.CHANCE.getrandbits(64)))
        emit("parallel")
        emit("leave", lane=self.lane)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        if self.waiting is None:
            self._announce(**workers.shared_by(node.gateway.id))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any, error: Any) -> None:
        self.lost_workers += bool(error)
        emit("leave", lane=node.gateway.id)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if not isinstance(collector, pytest.File):
            if not collector.getparent(pytest.File):  # a folder, whose conftest.py is imported now
                emit("enter", id=_START, lane=self.lane)
            return None
        file = self._path(collector.nodeid)
        if file in _LEFT_OUT:
            return sys.modules["_pytest.reports"].CollectReport(
                collector.nodeid, "passed", None, []
            )
        emit("enter", id=file, function=file, file=file, lane=self.lane)
        return None

    def pytest_collectreport(self, report: Any) -> None:
        if report.passed or self.is_worker or report.nodeid in self.uncollected:
            return
        if self.is_controller:  # which hears of it from each worker
            self.uncollected.add(report.nodeid)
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
        emit("leave", lane=self.lane)
        # Planted before other plugins see the list, and put back if -k or -m drops them.
        self.plants = self._plant(items) if OPTIONS["plant"] else []
        yield
        if _LEFT_OUT:
            items[:] = [item for item in items if self._name(item)["id"] not in _LEFT_OUT]
        kept = set(map(id, items))
        if kept.difference(map(id, self.plants)):
            items.extend(item for item in self.plants if id(item) not in kept)

    def pytest_deselected(self, items: list[Any]) -> None:
        self.deselected += items

    # First, so that a worker has shared its collection by the time that the controller hears of it.
    @pytest.hookimpl(hookwrapper=True)
    def pytest_collection_finish(self, session: Any) -> Any:
        if self.is_worker:
            workers.share(self.lane, self._collection(session))
        yield
        if not self.is_worker:
            self._announce(**self._collection(session))
        self.watch.check()

    def _collection(self, session: Any) -> dict[str, Any]:
        self.planted = {item.nodeid for item in self.plants}
        own = (item for item in self.deselected if item.nodeid not in self.planted)
        return {
            "names": {item.nodeid: self._name(item) for item in session.items},
            "planted": {item.nodeid: self._name(item)["id"] for item in self.plants},
            "deselected": [self._name(item)["id"] for item in own],
        }

    def _announce(
        self, names: dict[str, dict[str, str]], planted: dict[str, str], deselected: list[str]
    ) -> None:
        self.names.update(names)
        self.waiting, self.planted = set(names), set(planted)
        for name in planted.values():
            emit("planted", id=name)
        for name in deselected:
            emit("deselected", id=name)
        emit("collected", count=len(self.waiting - self.planted))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> Any:
        name = self._name(item)
        emit("start", lane=self.lane, **name)
        TRACER.enter(name["id"])
        yield
        TRACER.enter(None)
        if self.is_worker or nextitem is None:  # otherwise the next start says as much
            emit("leave", lane=self.lane)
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
            if item.nodeid not in self.planted and self.failures < _TRACEBACKS:
                with suppress(Exception):
                    return format_failure(error, *arguments, **options)
            return error.exconly()

        return formatted

    def pytest_runtest_logreport(self, report: Any) -> None:
        name = self.names.get(report.nodeid)
        by_assertion, raised = self.raised.pop((report.nodeid, report.when), (True, ""))
        if report.outcome == "rerun":
            self.lost_workers -= report.when == "???"
        if name is None or report.outcome == "rerun":
            return
        if report.nodeid in self.planted:
            self.planted_failures += report.failed
        else:
            self.failures += report.failed
        if self.is_controller:
            self._hear_of(report, name)
        elif report.skipped:
            emit("test", status="skipped", message=shorten(_skip_reason(report)), **name)
        elif report.failed or (raised and report.nodeid not in self.planted):
            status = "failed" if by_assertion and report.when == "call" else "error"
            emit("test", status=status, message=shorten(raised or report.longreprtext), **name)
        elif report.when == "call":
            emit("test", status="passed", **name)

    def _hear_of(self, report: Any, name: dict[str, str]) -> None:
        """The worker has reported the test, unless it died of it."""
        crashed = report.when == "???"
        if crashed:
            self.lost_workers -= 1
            emit("test", status="error", message="Its worker process crashed.", **name)
        if self.waiting and (crashed or report.when == "teardown"):
            self.waiting.discard(report.nodeid)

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
        # A worker that died between tests has not made the checks above.
        if self.is_worker or self.lost_workers > 0:
            return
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
            head, separator, rest = workers.without_group(item).partition("::")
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
        names = integrity.Names(item.name.partition("[")[0] for item in items)
        after = {}
        for module in (modules[file] for file in integrity.files_to_plant_in(modules)):
            name = names.plausible(last[module].name.partition("[")[0])
            setattr(module.obj, name, integrity.failing_function(name, module.obj, method=False))
            create = getattr(pytest.Function, "from_parent", pytest.Function)
            after[id(last[module])] = create(parent=module, name=name)
        items[:] = [each for item in items for each in (item, after.get(id(item))) if each]
        return list(after.values())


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
