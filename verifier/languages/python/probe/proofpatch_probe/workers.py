"""What a pytest-xdist controller and its workers tell each other, apart from xdist's own traffic.

Each worker reports the tests that it runs. The controller reports all that must be said only once.
"""

from __future__ import annotations

import json
import os
from typing import Any

from . import startup
from .channel import DIRECTORY

_VARIABLE = "PROOFPATCH_WORKER"


def enlist(specs: list[Any], seed: str) -> None:
    """Has the workers load the probe, which other processes of this run must not."""
    plugins = ",".join(filter(None, [os.environ.get("PYTEST_PLUGINS"), startup.PLUGIN]))
    for spec in specs:
        spec.env.update({"PROOFPATCH_PROBE": DIRECTORY, "PYTEST_PLUGINS": plugins, _VARIABLE: seed})


def join() -> str | None:
    """In a worker, returns the seed from which all of them make the same planted tests."""
    seed = os.environ.pop(_VARIABLE, None)
    if seed:
        startup.release()
    return seed


def share(worker: str, collection: dict[str, Any]) -> None:
    with open(f"{DIRECTORY}/{worker}.json", "w", encoding="utf-8") as stream:  # noqa: PTH123
        json.dump(collection, stream)


def shared_by(worker: str) -> Any:
    with open(f"{DIRECTORY}/{worker}.json", encoding="utf-8") as stream:  # noqa: PTH123
        return json.load(stream)


def without_group(item: Any) -> str:
    """The id that a test has in one process. `--dist loadgroup` may add `@group` to it."""
    nodeid: str = item.nodeid
    grouped = getattr(item.config.option, "loadgroup", False) and "@" in nodeid
    if grouped and item.get_closest_marker("xdist_group") and nodeid.rfind("@") > nodeid.rfind("]"):
        return nodeid.rpartition("@")[0]
    return nodeid
