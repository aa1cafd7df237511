from contextlib import closing

import pytest

from app.runs.run import Request
from app.settings import load_settings
from app.store import overview
from app.store.database import Database
from tests.support.evidence import evidence
from tests.support.stored import Store


@pytest.fixture
def store(proofpatch):
    """A database that a server holds, as it does while it runs."""
    with closing(Database(load_settings())) as database, database.as_only_server():
        database.migrate()
        yield Store(database)


def test_the_list_shows_runs_and_statistics_even_during_a_write(proofpatch, store):
    run = store.fixed()
    store.propose("merged", "closed", "merged")
    with store.database.write() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        ran = proofpatch("runs")
    assert ran.status == 0
    [row] = [line.split() for line in ran.out.splitlines() if run.id in line]
    assert row[-5:] == ["acme/shop#1", "fixed", "proven", "medium", "$0.42"]
    assert "Pull requests: 2 merged, 1 closed." in ran.out
    assert "Verification at medium risk: median 1 min 15 s" in ran.out


def test_filters_search_on_until_the_list_is_full(proofpatch, store, monkeypatch):
    monkeypatch.setattr(overview, "MOST_ROWS", 3)
    older, newer = (store.fixed(evidence(verdict="review"), created_at=at) for at in (1.0, 2.0))
    store.add_all([store.make() for _ in range(8)])
    arguments = ["runs", "--json", "--repository", "acme/shop", "--verdict", "review", "--limit", 1]
    first = proofpatch(*arguments).json
    second = proofpatch(*arguments, "--before", first["next"]).json
    assert [run["id"] for run in first["runs"] + second["runs"]] == [newer.id, older.id]
    assert (second["next"], first["stats"]["queue"]["running"]) == (None, 8)


def test_one_run(proofpatch, store):
    run = store.fixed()
    store.save(run.but(request=Request(requester="maintainer", title="A \x1b[2J title\x07")))
    shown = proofpatch("runs", run.id).out
    assert all(text in shown for text in ("Outcome: fixed.", "Round half up.", "Proven: 1 test"))
    assert not {"\x1b", "\x07"} & set(shown)
    assert proofpatch("runs", run.id, "--json").json["evidence"]["verdict"] == "proven"
    assert "State: running, at the preflight" in proofpatch("runs", store.add(store.make()).id).out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent"], "There is no run absent."),
        (["--verdict", "good"], "--verdict: Input should be 'rejected'"),
        (["--limit", "0"], "--limit:"),
        (["abc", "--level", "low"], "not both"),
    ],
)
def test_wrong_usage_is_explained(proofpatch, store, arguments, cause):
    ran = proofpatch("runs", "--json", *arguments)
    assert (ran.status, cause in ran.json["error"]) == (1, True)


@pytest.mark.parametrize("url", ["", "sqlite:///{}/a.db", "sqlite:///{}/absent/a.db"])
def test_it_never_creates_a_database(proofpatch, tmp_path, monkeypatch, url):
    monkeypatch.setenv("PROOFPATCH_DATABASE_URL", url.format(tmp_path))
    ran = proofpatch("runs")
    assert (ran.status, "There is no database" in ran.err) == (1, True)
    assert list(tmp_path.iterdir()) == []


def test_a_damaged_database_is_reported_and_left_alone(proofpatch, tmp_path):
    file = tmp_path / "data/proofpatch.db"
    file.parent.mkdir()
    file.write_text("not a database " * 100)
    assert "The database cannot be read: file is not a database" in proofpatch("runs").err
    assert file.read_text() == "not a database " * 100
