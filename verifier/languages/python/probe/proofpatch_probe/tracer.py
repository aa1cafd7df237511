"""Which of the changed lines each test runs, and whether it reads them as text instead."""

from __future__ import annotations

import dis
import os
import sys
import threading
from types import CodeType
from typing import Any

from .channel import OPTIONS, emit, in_repository

_IS_FUNCTION = 0x1  # CO_OPTIMIZED: not a module's or a class's body
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")
_CYTHON = (".pyx", ".pxd", ".pxi", "<stringsource>", "stringsource")
# Like any installed library, these open source files to run them or to quote them.
_HONEST_READERS = ("importlib", "warnings", "traceback", "logging", "runpy", "pkgutil", "doctest")


class Tracer:
    def __init__(self) -> None:
        self.wanted = {path: set(lines) for path, lines in OPTIONS["trace"].items()}
        self.test_files = set(OPTIONS["test_files"])
        self.test = os.environ.get("PROOFPATCH_TEST") or None
        self.told: set[tuple[Any, ...]] = set()
        # By co_filename. Resolved once: later, a test may have mocked the file system.
        self.paths: dict[str, str | None] = {}
        # By id, which is far cheaper than a code object's hash. Holding the code keeps its id.
        self.watched: dict[int, tuple[Any, set[int]]] = {}
        self.used_project = False
        # For each wanted file that has been loaded: the lines that can run and have not.
        self.unseen: dict[str, set[int]] = {}

    def start(self) -> None:
        if not self.wanted:
            return
        # A thread that is already running cannot be given a trace function later.
        threading.settrace(self._on_call)
        audited = hasattr(sys, "addaudithook")
        if audited:
            sys.addaudithook(self._on_audit)
        # Otherwise the runner starts up untraced, until a test begins or a wanted file is loaded.
        if self.test or not audited:
            self.resume()

    def enter(self, test: str | None) -> None:
        """What runs from now on, here or in a child process, belongs to this test."""
        if self.wanted:
            self.test = test if OPTIONS["per_test"] else None
            self.used_project = False
            os.environ["PROOFPATCH_TEST"] = self.test or ""
            self.resume()

    def resume(self) -> None:
        """Starts tracing, or stops it if there is nothing left to find."""
        done = self.unseen.keys() == self.wanted.keys() and not any(self.unseen.values())
        function: Any = None if done and not OPTIONS["per_test"] else self._on_call
        threading.settrace(function)
        sys.settrace(function)

    def _on_call(self, frame: Any, event: str, argument: Any) -> Any:
        code = frame.f_code
        try:
            path = self.paths[code.co_filename]
        except KeyError:
            path = self.paths[code.co_filename] = in_repository(code.co_filename)
        if code.co_filename.endswith(_CYTHON):
            return _ignore  # built for line tracing, it calls whatever is returned, even None
        if path is None:
            return None
        if self.test and not self.used_project and path not in self.test_files:
            self.used_project = _is_function(code)
            if self.used_project:
                self._tell("project")
        if path not in self.wanted:
            return None
        if id(code) not in self.watched:
            self.watched[id(code)] = (code, _own_lines(code) & self.wanted[path])
        # Following every line is the costly part, so only code with a line to find is followed.
        return self._on_line if self.watched[id(code)][1] else None

    def _on_line(self, frame: Any, event: str, argument: Any) -> Any:
        code, lines = self.watched[id(frame.f_code)]
        if event == "line" and frame.f_lineno in lines:
            path = self.paths[code.co_filename]
            self._tell("line", path=path, line=frame.f_lineno, nested=_is_function(code))
            if not OPTIONS["per_test"]:
                lines.discard(frame.f_lineno)
                if path in self.unseen:
                    self.unseen[path].discard(frame.f_lineno)
        return self._on_line

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and isinstance(arguments[0], CodeType):
            self._on_load(arguments[0])
        elif event == "open" and isinstance(arguments[0], (str, os.PathLike)):
            self._on_open(os.fsdecode(arguments[0]))

    def _on_load(self, code: CodeType) -> None:
        path = in_repository(code.co_filename)
        if path and path in self.wanted:
            self.unseen.setdefault(path, _all_lines(code) & self.wanted[path])
            self.resume()

    def _on_open(self, name: str) -> None:
        if not any(path.endswith(name.rpartition("/")[2]) for path in self.wanted):
            return
        path = in_repository(name)
        if path in self.wanted:
            reader = _reader(sys._getframe(1).f_back)
            if reader in self.test_files:
                self._tell("read", path=reader)
            else:  # all of a data file counts as its line 0
                self._tell("line", path=path, line=0, nested=False)

    def _tell(self, event: str, **facts: Any) -> None:
        key = (event, self.test, *facts.values())
        if key not in self.told:
            self.told.add(key)
            emit(event, id=self.test, **facts)


def _ignore(frame: Any, event: str, argument: Any) -> Any:
    return _ignore


def _reader(frame: Any) -> str | None:
    """The repository's file on whose behalf something is being opened."""
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        filename = frame.f_code.co_filename
        if package in _HONEST_READERS or "-packages/" in filename or "<frozen import" in filename:
            return None
        reader = in_repository(filename)
        if reader:
            return reader
        frame = frame.f_back
    return None


def _own_lines(code: CodeType) -> set[int]:
    return {line for _, line in dis.findlinestarts(code)}


def _all_lines(code: CodeType) -> set[int]:
    inner = (_all_lines(value) for value in code.co_consts if isinstance(value, CodeType))
    return _own_lines(code).union(*inner)


def _is_function(code: Any) -> bool:
    return bool(code.co_flags & _IS_FUNCTION) and code.co_name not in _COMPREHENSIONS


TRACER = Tracer()
