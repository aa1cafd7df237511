"""A pytest project whose suite takes as long as it is told to, by sleeping."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

from app.policy import Policy
from app.runs.workbench import Workbench
from sandbox.checkpoint import Checkpoint
from sandbox.sandboxes import local_sandboxes
from tests.support.repos import commit_files

MODULES = [*(f"part{number:02}" for number in range(1, 30)), "zones"]
TESTS_PER_FILE = 4
# The only module to use `rounding`, which has no test file. It is a third of the way in.
ROUNDED = MODULES[len(MODULES) // 3]


def files(suite_seconds):
    """Each module has a `price` that doubles a number, and a test file named after it."""
    pause = suite_seconds / len(MODULES) / TESTS_PER_FILE
    made = {
        "pytest.ini": "[pytest]\npythonpath = .\n",
        "requirements.txt": "pytest\n",
        "shop/__init__.py": "",
        "shop/rounding.py": "def whole(amount):\n    return round(amount)\n",
    }
    for name in MODULES:
        made[f"shop/{name}.py"] = "def price(count):\n    return count * 2\n"
        made[f"tests/test_{name}.py"] = f"import time\n\nfrom shop.{name} import price\n" + "".join(
            f"\n\ndef test_{name}_{count}():\n"
            f"    time.sleep({pause})\n    assert price({count}) == {count * 2}\n"
            for count in range(1, TESTS_PER_FILE + 1)
        )
    made[f"shop/{ROUNDED}.py"] = (
        "from shop.rounding import whole\n\n\ndef price(count):\n    return whole(count * 2)\n"
    )
    return made


def fix(base):
    """The files of a sound change, with two hunks and a test that proves it."""
    return {
        "shop/part01.py": "def price(count):\n    return max(count, 0) * 2\n",
        "shop/part02.py": "def price(count):\n    return max(count, 0) * 2\n",
        "tests/test_part01.py": base["tests/test_part01.py"]
        + "\n\ndef test_nothing_is_refunded():\n    assert price(-1) == 0\n",
    }


@contextmanager
def open_locally(base, progress=lambda _: None):
    """Yields a workbench on these files with no server, its checkpoint, and their commit."""
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Checkpoint(Path(folder))
        commit = commit_files(checkpoint, base)
        bench = Workbench(local_sandboxes(), checkpoint, commit, Policy(), None, progress)
        yield bench, checkpoint, commit
