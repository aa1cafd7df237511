import time
from contextlib import closing
from dataclasses import replace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy.exc import IntegrityError

from app.store import cluster, leases, runs, sessions, tables
from app.store.database import Database, DatabaseRefused
from app.store.leases import Superseded
from app.store.records import StoredRecords
from tests.support.stored import started

DAY = 86_400


@pytest.fixture
def database(database_settings):
    with closing(Database(database_settings)) as database:
        database.migrate()
        yield database


def test_the_migrations_make_the_tables_that_the_code_describes(database):
    database.migrate()
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_a_newer_versions_database_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(DatabaseRefused, match="A newer Proofpatch wrote this database"):
        database.migrate()


def test_an_issue_has_one_unfinished_run(database):
    with database.write() as connection:
        run, lease = started(connection)
    with pytest.raises(IntegrityError), database.write() as connection:
        started(connection)
    with database.write() as connection:
        leases.finish(connection, lease, run)
        started(connection)


def test_only_the_latest_claim_can_write_and_only_a_new_worker_counts_a_crash(database):
    with database.write() as connection:
        run, lease = started(connection)
        assert leases.claim(connection, lease).crashes == 0
    records = StoredRecords(database, lease)
    records.append("note", {"text": "a NUL \0 and half a pair \ud800"})
    with database.write() as connection:
        assert leases.claim(connection, replace(lease, worker="second")).crashes == 1
        assert leases.claim(connection, replace(lease, turn=0)) is None
    with pytest.raises(Superseded):
        records.append("note", {})
    with pytest.raises(Superseded), database.write() as connection:
        leases.finish(connection, lease, run)
    assert len(StoredRecords(database, lease).entries()) == 1


def spend(database, issue, *calls, finished=None):
    """A run that began with its first model call. Calls are (days ago, dollars)."""
    now = time.time()
    with database.write() as connection:
        run, lease = started(connection, issue, created_at=now - calls[0][0] * DAY)
    records = StoredRecords(database, lease)
    for seq, (days, dollars) in enumerate(calls, 1):
        usage = {"input_tokens": 1, "output_tokens": 1, "cached_tokens": 0, "dollars": dollars}
        records.append("reply" if seq % 2 else "review", {"usage": usage, "seconds": 1})
        with database.write() as connection:
            entry = tables.journal.update().filter_by(run_id=run.id, seq=seq)
            connection.execute(entry.values(at=now - days * DAY))
    records.append("a kind from a later version", {})
    if finished is not None:
        with database.write() as connection:
            leases.update(connection, lease, state="finished", finished_at=now - finished * DAY)


def test_a_days_spending_is_counted_by_when_it_happened(database):
    spend(database, 1, (3, 100), (0.5, 1), (0.4, None), (0.3, 2))
    spend(database, 2, (40, 100), (1.1, 100), (0.9, 4), finished=0.8)
    spend(database, 3, (0.5, 8), (0.1, 16), finished=0)
    spend(database, 4, (3, 100), (2, 100), finished=2)
    spend(database, 5, (2, 100), finished=0.5)
    with database.read() as connection:
        assert runs.dollars_since(connection, 2**40, time.time() - DAY) == 31
        assert runs.dollars_since(connection, 2**40, time.time() - 0.35 * DAY) == 18
        assert runs.dollars_since(connection, 7, time.time() - DAY) == 0


def test_a_days_spending_reads_only_the_journals_of_runs_that_span_its_start(database):
    spend(database, 1, (3, 100), finished=2)
    spend(database, 2, (0.5, 1))
    with database.write() as connection:
        connection.execute(tables.journal.update().values(data="unreadable", at=time.time()))
        assert runs.dollars_since(connection, 2**40, time.time() - DAY) == 1


def test_an_ended_session_is_remembered_until_it_expires(database):
    with database.write() as connection:
        deployment = cluster.deployment_id(connection)
        for name, expires_at in (("old", 100), ("new", 300), ("new", 300)):
            sessions.end(connection, name, expires_at)
        sessions.forget_expired(connection, before=200)
        known = [name for name in ("old", "new", "other") if sessions.has_ended(connection, name)]
        assert (known, cluster.deployment_id(connection)) == (["new"], deployment)
