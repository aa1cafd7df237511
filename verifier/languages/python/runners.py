"""pytest and unittest, and how the probe gets into them."""

import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from verifier.languages.runner import FULL, Probe, Runner

RUNNERS = (
    Runner("pytest", FULL, command=r"(python3? -m )?pytest\b"),
    Runner("unittest", FULL, command=r"(python3? -m )?unittest\b"),
)

# Put in the project's virtual environment, for commands that set their own PYTHONPATH.
PATH_FILE = (
    'import os, sys; "PROOFPATCH_PROBE" in os.environ '
    'and sys.path.insert(0, os.environ["PROOFPATCH_PROBE"])'
)
# At the top of the import path, these would be imported in place of the runner.
_RUNNER_MODULE = re.compile(r"((?:src/)?(?:_?pytest|pluggy|unittest))(\.py|/.*)")


def shadowed_runner(path: str) -> str | None:
    found = _RUNNER_MODULE.fullmatch(path)
    return found[1] if found and path.endswith((".py", ".pyc", ".so")) else None


def defines_test(source: bytes, test_id: str) -> bool:
    """A plugin such as pytest-ruff reports on every module, as a test that no module defines."""
    defined = re.findall(r"\b(?:def|class) +(\w+)", source.decode(errors="replace"))
    return test_id.split("::")[1].partition("[")[0] in defined


def _installed_path(path: str, tree: Collection[str]) -> str:
    """Where an installed copy of a file would be, below site-packages."""
    root = posixpath.dirname(path)
    if f"{root}/__init__.py" not in tree and root not in ("", "src"):
        return path.removeprefix("src/")
    while root and f"{root}/__init__.py" in tree:
        root = posixpath.dirname(root)
    return posixpath.relpath(path, root or ".")


PROBE = Probe(
    sources=Path(__file__).with_name("probe"),
    variable=lambda directory, *_: f'PYTHONPATH="{directory}${{PYTHONPATH:+:$PYTHONPATH}}"',
    cpu_variables=("PYTEST_XDIST_AUTO_NUM_WORKERS",),
    options=lambda changed, tree: {
        "modules": {path: _installed_path(path, tree) for path in changed if path.endswith(".py")}
    },
)
