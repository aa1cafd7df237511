import pytest

from sandbox.checkpoint import Checkpoint
from tests.support.repos import edit
from verifier.patch.diff import read_diff


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """One checkpoint for all: trees are named by their content, so tests cannot collide."""
    return Checkpoint(tmp_path_factory.mktemp("reading") / "checkpoint.git")


@pytest.fixture(scope="session")
def diff_of(store):
    def diff_of(base, changes):
        old = edit(store, None, base)
        return read_diff(store, old, edit(store, old, changes))

    return diff_of
