"""Databases that released versions made, which every later version must open and finish.

Add one for each release, and never change an old one:

    python -m tests.support.old_database tests/app/server/databases/VERSION.sql
"""

import socket
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from sandbox.checkpoint import Checkpoint, File
from sandbox.git import git
from tests.support.deployment import PROJECT, Processes, deployed

WAITING, HALF_DONE = 1, 2  # the issues


def host_project(deployment):
    """With the same ids and the same commit every time."""
    source = Checkpoint(deployment.directory / "source.git")
    tree = source.overlay(None, {name: File(text.encode()) for name, text in PROJECT.items()})
    git(source.path, "update-ref", "HEAD", source.commit(tree, [], "Start the project"))
    return deployment.repository(source.path)


def make_dump():
    """One run waits for approval of its plan. The other was killed between its two edits."""
    with tempfile.TemporaryDirectory() as name, deployed(Processes(), Path(name)) as deployment:
        repository, server = host_project(deployment), deployment.server().start()
        assert deployment.ask(repository, "/agent plan") == WAITING
        deployment.reaches(repository, WAITING, "waiting")
        held = deployment.hold(2)
        assert deployment.ask(repository) == HALF_DONE
        held.reached()
        server.kill()
        with closing(sqlite3.connect(deployment.database.file)) as database:
            dump = "\n".join(database.iterdump())
    lines = dump.replace(f"'{socket.gethostname()}-", "'worker-").splitlines()
    return "".join(f"{line.strip()}\n" for line in lines if line.strip())


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(make_dump())
