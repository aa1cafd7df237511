"""Starts the probe in every Python process of a test command, however the command wraps it.

Everything in this directory is copied into the project's container. It runs on Python 3.7 or
Node 14 and later, with nothing but their standard libraries.
"""

import os
import sys
from importlib.machinery import PathFinder


def _run_the_sitecustomize_that_this_one_hides() -> None:
    here = __file__.rpartition("/")[0]
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if entry != here])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


if "PROOFPATCH_PROBE" in os.environ:
    __import__("proofpatch_probe.startup").startup.start()
_run_the_sitecustomize_that_this_one_hides()
