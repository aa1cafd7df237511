"""Checks the run itself: plants a failing test, and notices tampering or the wrong source."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterable
from typing import Any

from .channel import OPTIONS, emit, in_repository

_RUNNER_MODULES = """pytest _pytest.main _pytest.nodes _pytest.outcomes _pytest.python
    _pytest.python_api _pytest.raises _pytest.recwarn _pytest.reports _pytest.runner
    _pytest.unittest _pytest.assertion.rewrite unittest.case unittest.result unittest.suite
    doctest proofpatch_probe.channel proofpatch_probe.pytest_plugin
    proofpatch_probe.unittest_plugin proofpatch_probe.workers"""
# Not the shared generator, which a suite may seed.
CHANCE = random.Random()


def files_to_plant_in(files: Iterable[str]) -> list[str]:
    allowed = OPTIONS["plant_in"]
    return [file for file in files if allowed is None or file in allowed]


class Names:
    """Makes new test names of the suite's own words, so that nothing can tell them apart."""

    def __init__(self, names: Iterable[str]) -> None:
        self.taken = set(names)
        self.words = [w for name in sorted(self.taken) for w in name.split("_")[1:] if w.isalnum()]

    def plausible(self, neighbour: str) -> str:
        name = neighbour if neighbour.isidentifier() else "test"
        while name in self.taken or name == "test":
            name += "_" + CHANCE.choice(self.words or ["value", "empty", "default"])
        return name


def failing_function(name: str, module: Any, *, method: bool) -> Any:
    first = CHANCE.randrange(100)
    values = (first, first + CHANCE.randrange(1, 10))
    body = "(self): self.assertEqual({}, {})" if method else "(): assert {} == {}"
    code = compile(f"def {name}{body.format(*values)}", module.__file__, "exec", optimize=0)
    defined: dict[str, Any] = {}
    exec(code, vars(module), defined)
    return defined[name]


class RunnerWatch:
    """Notices when the code under test replaces a part of the runner or of its assertions."""

    def __init__(self) -> None:
        owners: list[Any] = [sys.modules.get(name) for name in _RUNNER_MODULES.split()]
        owners = [module for module in owners if module]
        owners += [
            value
            for module in owners
            for value in vars(module).values()
            if isinstance(value, type) and value.__module__ == module.__name__
        ]
        self.parts = [
            (owner, name, value, getattr(value, "__code__", None))
            for owner in owners
            for name, value in vars(owner).items()
            if callable(value) or isinstance(value, (property, classmethod, staticmethod))
        ]

    def check(self) -> None:
        for owner, name, value, code in self.parts:
            if vars(owner).get(name) is not value or getattr(value, "__code__", None) != code:
                emit("tampered", message=f"{owner.__name__}.{name}")


def report_shadowed_sources() -> None:
    """Reports each changed module that was imported from an installed copy, not from the tree."""
    files = [vars(m).get("__file__") for m in list(sys.modules.values()) if type(m) is type(sys)]
    names = [file for file in files if isinstance(file, str)]
    installed = {name.partition("-packages/")[2] for name in names}
    local = {in_repository(name) for name in names}
    for path, import_path in OPTIONS["modules"].items():
        if import_path in installed and path not in local:
            emit("shadowed", path=path)
