import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.deployment import FIXED, branches_for, case_of, deployed
from tests.support.old_database import HALF_DONE, WAITING, host_project

DUMPS = sorted(Path(__file__).with_name("databases").glob("*.sql"))


@pytest.mark.parametrize("dump", DUMPS, ids=lambda path: path.stem)
def test_an_earlier_versions_runs_are_finished(launcher, tmp_path, dump):
    with deployed(launcher, tmp_path) as deployment:
        with closing(sqlite3.connect(deployment.database.file)) as database:
            database.executescript(dump.read_text())
        # However long ago it was made, the wait has not run out.
        deployment.change("UPDATE runs SET expires_at = 1e10 WHERE state = 'waiting'")
        # A label of its own, or two checkouts on one engine would sweep each other's containers.
        deployment.change("DELETE FROM facts WHERE name = 'deployment'")
        repository = host_project(deployment)
        for issue in (WAITING, HALF_DONE):
            assert repository.open_issue("The greeting is misspelt") == issue
        for _ in range(20):  # so that the next id is later than any that the database knows
            repository.comment(WAITING, "Any news?")

        deployment.server().start()
        assert deployment.outcome(repository, HALF_DONE) == "fixed"
        repository.comment(WAITING, "/agent approve")
        assert deployment.outcome(repository, WAITING) == "fixed"

        for issue in (WAITING, HALF_DONE):
            assert repository.read(branches_for(repository, issue)[0], "greet.sh") == FIXED
        asked = [(case_of(each)[1], len(each.calls)) for each in deployment.model.requests]
        assert asked == [(HALF_DONE, 2), (HALF_DONE, 3), (WAITING, 1), (WAITING, 2), (WAITING, 3)]
