"""Turns the events of one run of a package's test binary into the results of its tests."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

_FRAMING = re.compile(
    r"(?m)^\s*(=== [A-Z]+\b|--- (PASS|FAIL|SKIP): |(FAIL|ok *)\t|(PASS|FAIL)$).*\n?"
)
_CRASH = re.compile(r"(?m)^(panic: |fatal error: )")
_STATUS = {"pass": "passed", "fail": "failed", "skip": "skipped"}


class Result(NamedTuple):
    # As `TestX` or `TestX > sub`.
    title: str
    status: str
    message: str


class _Function:
    """A test function that has started. Its tests go by Go's names, as `TestX/sub`."""

    def __init__(self) -> None:
        # A test that calls `testing.RunTests` may start another of its own name.
        self.depth = 0
        self.output: dict[str, list[str]] = {}
        self.ended: dict[str, str] = {}
        self.paused: set[str] = set()

    @property
    def is_running(self) -> bool:
        """A test whose sub-tests all wait for their turn waits too."""
        if next(iter(self.output)) in self.paused:
            return False
        unended = self.output.keys() - self.ended.keys()
        parents = {_parent(name, self.output) for name in unended}
        return bool(unended - parents - self.paused)


class PackageRun:
    def __init__(self) -> None:
        self.open: dict[str, _Function] = {}
        self.finished: set[str] = set()
        # How the binary ended: "pass", "fail" or "skip". None if it was never built.
        self.action: str | None = None
        self.has_failed_test = False
        # Whether the last test to finish took the binary down with it.
        self.crashed_in_test = False
        self.is_built = True
        self._output: list[str] = []
        # Go may put a crash's last words down to any test.
        self._since_last_start: list[str] = []

    @property
    def running(self) -> list[str]:
        return [name for name, function in self.open.items() if function.is_running]

    @property
    def output(self) -> str:
        """What was printed outside any test."""
        return _message("".join(self._output))

    @property
    def crash(self) -> str:
        found = _CRASH.search(text := "".join(self._since_last_start))
        return _message(text[found.start() :]) if found else ""

    def take(self, event: Mapping[str, Any]) -> list[Result]:
        """Returns the results of a function, and its own last, once it has finished."""
        action, name = event.get("Action", ""), event.get("Test")
        top = (name or "").partition("/")[0]
        if action == "run":
            self._since_last_start.clear()
        self._since_last_start.append(event.get("Output", ""))
        if name and action == "run" and (name == top or top in self.open):
            started = self.open.setdefault(top, _Function())
            started.depth += name == top
            started.output.setdefault(name, [])
        if not name or not (function := self.open.get(top)):
            self._take_own(event)
        elif action == "output":
            function.output.get(name, function.output[top]).append(event.get("Output", ""))
        elif action in ("pause", "cont"):
            (function.paused.add if action == "pause" else function.paused.discard)(name)
        elif action in _STATUS:
            function.ended[name] = _STATUS[action]
            function.depth -= name == top
            return [] if function.depth else self.close(top)
        return []

    def close(self, top: str, why: str = "") -> list[Result]:
        """`why` is the message for tests that never ended, unless the binary left a better one."""
        function = self.open.pop(top)
        said = {name: "".join(lines) for name, lines in function.output.items()}
        whole = function.ended.get(top)
        crash = self.crash if whole in (None, "failed") else ""
        failed = [name for name, status in function.ended.items() if status == "failed"]
        # A panic fails its test and then each one around it, so they are the last to fail.
        panicked, at = set(), top
        for name in reversed(failed if crash and whole else []):
            if name != top and _parent(name, said) != at:
                break
            panicked.add(at := name)
        results = []
        for name in sorted(said, key=lambda name: name == top):
            status, message = function.ended.get(name), _message(said[name])
            if whole in ("passed", "skipped") and status in (None, "failed"):
                continue  # a test of test helpers, which makes its own sub-tests fail on purpose
            if status is None and (whole or name in function.paused):
                continue  # another test's crash kept it from its turn
            if status is None or name in panicked:
                status, message = "error", crash or f"{why}\n{message}".strip()
            elif status == "failed" and not message:
                below = (_message(said.get(n, "")) for n in failed if n.startswith(f"{name}/"))
                message = next(filter(None, below), "")
            results.append(
                Result(_title(name, said), status, "" if status == "passed" else message)
            )
        self.finished.add(top)
        self.has_failed_test = self.has_failed_test or whole not in ("passed", "skipped")
        self.crashed_in_test = bool(crash)
        return results

    def _take_own(self, event: Mapping[str, Any]) -> None:
        self._output.append(text := event.get("Output", ""))
        if event.get("FailedBuild") or re.fullmatch(r"FAIL\t\S+ \[(build|setup) failed\]\n", text):
            self.is_built = False
        if event.get("Action") in _STATUS and not event.get("Test"):
            self.action = event["Action"]


def _parent(name: str, known: Mapping[str, object]) -> str:
    """A sub-test's own name may hold a slash."""
    while (name := name.rpartition("/")[0]) and name not in known:
        pass
    return name


def _title(name: str, known: Mapping[str, object]) -> str:
    parent = _parent(name, known)
    return f"{_title(parent, known)} > {name[len(parent) + 1 :]}" if parent else name


def _message(text: str) -> str:
    return "\n".join(
        line.removeprefix("    ") for line in _FRAMING.sub("", text).strip().split("\n")
    )
