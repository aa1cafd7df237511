"""Hooks into whichever runner this process turns out to be."""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from typing import Any

from .tracer import TRACER

PLUGIN = "proofpatch_probe.pytest_plugin"


class _AfterUnittestLoads:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name != "unittest.runner":
            return None
        spec: Any = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_attach(module: Any) -> None:
            execute(module)
            from .unittest_plugin import attach

            attach(module.TextTestRunner)

        spec.loader.exec_module = execute_and_attach
        return spec


def start() -> None:
    TRACER.start()
    if "PROOFPATCH_TEST" in os.environ:
        return  # A test started this process, so a runner in it must not report.
    others = [name for name in os.environ.get("PYTEST_PLUGINS", "").split(",") if name]
    if PLUGIN not in others:
        os.environ["PYTEST_PLUGINS"] = ",".join([*others, PLUGIN])
    sys.meta_path.insert(0, _AfterUnittestLoads())


def claim() -> bool:
    """Make the caller the one runner that reports, and hide the probe from any that it starts."""
    if "PROOFPATCH_TEST" in os.environ:
        return False
    os.environ["PROOFPATCH_TEST"] = ""
    others = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name != PLUGIN]
    if any(others):
        os.environ["PYTEST_PLUGINS"] = ",".join(others)
    if not TRACER.wanted:
        os.environ.pop("PROOFPATCH_PROBE", None)
    return True


def release() -> None:
    os.environ.pop("PROOFPATCH_TEST", None)
