"""Follows a run on a real server through its database."""

import time

from app.store import runs


def finished_run(server, repository, issue):
    """Wait until nothing is left to do for an issue or a pull request, and return its run."""

    def finished():
        time.sleep(0.2)  # so that the waiting costs the server nothing
        with server.database.read() as connection:
            latest = runs.latest(connection, repository.id, issue)
            return latest and not runs.active(connection, repository.id, issue) and latest.run

    return server.hub.wait_for(finished, 600)


def fix_run(server, repository):
    issue, _ = server.fix(repository)
    return finished_run(server, repository, issue)


def verify_run(server, repository, change):
    """Open a pull request with these files, and have it judged."""
    repository.push("change", change)
    pull = repository.open_pull("change")
    repository.comment(pull, "/agent verify")
    return finished_run(server, repository, pull)
