"""The limits on a repository's size hold as stated, and are checked before anything is built."""

import random
from dataclasses import replace

import pytest

from sandbox.errors import TooLarge
from sandbox.footprint import Footprint, in_pages
from sandbox.limits import MB, Limits
from sandbox.recipe import Recipe
from tests.support.repos import commit_files, edit

CRAMPED = Limits(workspace_mb=4)


def noise(megabytes):
    return {f"data/{n}": random.Random(n).randbytes(MB) for n in range(megabytes)}


def test_a_repository_at_the_limit_can_be_worked_on(sandboxes, checkpoint):
    commit, cramped = commit_files(checkpoint, noise(4)), replace(sandboxes, limits=CRAMPED)
    environment = cramped.environment(checkpoint, commit, Recipe())
    with cramped.workspace(environment, checkpoint, commit) as workspace:
        assert workspace.run("echo new >new", timeout=30).exit_code == 0
        assert workspace.snapshot() == edit(checkpoint, commit, {"new": "new\n"})
        assert workspace.run("head -c 2M /dev/zero >more", timeout=30).cause == "disk"
        # Its pack is small, so it is git that runs out of room, and not tar.
        with pytest.raises(TooLarge, match=r"is full \(PROOFPATCH_WORKSPACE_MB"):
            workspace.load(edit(checkpoint, commit, {"text": "x" * MB}))


@pytest.mark.parametrize(
    ("files", "limits", "message"),
    [
        (
            lambda: {str(n): "x" for n in range(5 * MB // in_pages(1))},
            CRAMPED,
            "take 5 MB in a workspace, and the limit is 4 MB. Raise PROOFPATCH_WORKSPACE_MB",
        ),
        (
            lambda: noise(2),
            Limits(memory_mb=4),
            "need 6 MB .* the limit is 4 MB. Raise PROOFPATCH_CONTAINER_MEMORY_MB",
        ),
    ],
)
def test_a_larger_one_is_refused_without_the_engine(sandboxes, checkpoint, files, limits, message):
    without_engine = replace(sandboxes, docker=None, limits=limits)
    with pytest.raises(TooLarge, match=message):
        without_engine.environment(checkpoint, commit_files(checkpoint, files()), Recipe())


def test_the_largest_file_must_fit_into_memory_once_more():
    Footprint.of_files([MB] * 40).check(Limits(memory_mb=64))
    with pytest.raises(TooLarge, match="need 81 MB"):
        Footprint.of_files([40 * MB]).check(Limits(memory_mb=64))
