"""The repository that the agent works on, as the app hands it over."""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from sandbox.checkpoint import Checkpoint
from sandbox.workspace import Workspace


@dataclass(frozen=True)
class Checkout:
    checkpoint: Checkpoint
    base_commit: str
    # Takes (commit, tree), and is called on a thread of the agent's. The commit is the base, or a
    # copy of it without its secret files, so build the environment from `base_commit` instead.
    open_workspace: Callable[[str, str], AbstractContextManager[Workspace]]
    start_tree: str | None = None  # a revision starts from the PR's head, all else from the base
    test_command: str | None = None
    workdir: str = ""  # where the workspace's shell starts, from the repository's root
    # In a repository of several projects, the command that tests each one.
    suites: Sequence[str] = ()
    # The runners that the probes must expect, where the test command does not show them.
    test_runners: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "workdir", posixpath.normpath(f"/{self.workdir}").lstrip("/"))
