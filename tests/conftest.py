import logging

import pytest

from sandbox.checkpoint import Checkpoint
from sandbox.sandboxes import local_sandboxes


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left with one at the end."""
    first = (
        "test_compiled_languages",
        "test_runners",
        "test_node_tap",
        "test_no_false",
        "_verdicts",
    )
    items.sort(
        key=lambda item: (
            not any(name in item.path.name for name in first),
            item.path.parent.name != "scenarios",
        )
    )


@pytest.fixture(scope="session")
def sandboxes():
    return local_sandboxes()


@pytest.fixture
def checkpoint(tmp_path):
    return Checkpoint(tmp_path / "checkpoint.git")


@pytest.fixture(autouse=True)
def log_handlers():
    """A handler that a test sets up writes to that test's stderr, which is closed after it."""
    root = logging.getLogger()
    before = list(root.handlers)
    yield
    for handler in root.handlers[:]:
        if type(handler) is logging.StreamHandler and handler not in before:
            root.removeHandler(handler)
