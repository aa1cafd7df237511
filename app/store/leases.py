"""Leases, which decide which worker may change a run.

A run's `turn` goes up each time it is queued. A worker's writes succeed only while the run still
has its turn and its name, so a worker that was wrongly thought dead cannot overwrite another's.
"""

import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from app.runs.run import Run
from app.store.runs import StoredRun, columns_of, get
from app.store.tables import runs


class Superseded(Exception):
    """Another worker has taken the run over."""


@dataclass(frozen=True)
class Lease:
    run_id: str
    turn: int
    worker: str


def claim(connection: sa.Connection, lease: Lease) -> StoredRun | None:
    """Take the run for this worker and return it, or None if the lease's turn is over.

    If another worker held the run, that worker crashed, and the crash is counted.
    """
    crashed = sa.case((runs.c.worker != lease.worker, 1), else_=0)
    change = runs.update().where(
        runs.c.id == lease.run_id,
        runs.c.turn == lease.turn,
        runs.c.state.in_(["queued", "running"]),
    )
    values = {"state": "running", "worker": lease.worker, "crashes": runs.c.crashes + crashed}
    return (
        get(connection, lease.run_id)
        if connection.execute(change.values(values)).rowcount
        else None
    )


def update(connection: sa.Connection, lease: Lease, **values: Any) -> str | None:
    """Change the leased run, and return the reason if someone has asked to cancel it."""
    change = runs.update().where(
        runs.c.id == lease.run_id,
        runs.c.turn == lease.turn,
        runs.c.worker == lease.worker,
        runs.c.state == "running",
    )
    row = connection.execute(change.values(values).returning(runs.c.cancel_reason)).first()
    if row is None:
        raise Superseded(lease.run_id)
    return str(row[0]) if row[0] else None


def save(connection: sa.Connection, lease: Lease, run: Run) -> str | None:
    """Save the run. It has made progress, so its counts of crashes and outages are reset."""
    return update(connection, lease, **columns_of(run), crashes=0, outages=0)


def count_outage(connection: sa.Connection, lease: Lease, happened: bool) -> str | None:
    return update(connection, lease, outages=runs.c.outages + int(happened))


def finish(connection: sa.Connection, lease: Lease, run: Run) -> None:
    update(connection, lease, **columns_of(run), state="finished", finished_at=time.time())


def next_turn(
    connection: sa.Connection, run_id: str, states: tuple[str, ...], run: Run | None = None
) -> int | None:
    """Queue the run if it is in one of these states. Return its new turn, which voids old jobs."""
    values = {"state": "queued", "turn": runs.c.turn + 1, "worker": None, "expires_at": None}
    change = runs.update().where(runs.c.id == run_id, runs.c.state.in_(states))
    change = change.values(values | (columns_of(run) if run else {}))
    turn: int | None = connection.scalar(change.returning(runs.c.turn))
    return turn


def runs_needing_jobs(connection: sa.Connection) -> list[sa.Row[Any]]:
    """Return the runs that are new, queued or running. Each needs a queue job to make progress."""
    query = sa.select(*runs.c["id", "turn", "state", "repository_id", "crashes"])
    return list(connection.execute(query.where(runs.c.state.in_(["new", "queued", "running"]))))


def count_lost_job(connection: sa.Connection, run_id: str, turn: int) -> bool:
    """Count a lost queue job as a crash. Return False if the run no longer needs that job."""
    change = runs.update().where(
        runs.c.id == run_id, runs.c.turn == turn, runs.c.state.in_(["queued", "running"])
    )
    return bool(connection.execute(change.values(crashes=runs.c.crashes + 1)).rowcount)


def abandon(connection: sa.Connection, run_id: str) -> None:
    """End a run as an error without parsing its JSON, so that its issue can have a new run."""
    change = runs.update().where(runs.c.id == run_id)
    connection.execute(change.values(state="finished", outcome="error", finished_at=time.time()))


def ask_to_cancel(connection: sa.Connection, run_id: str, reason: str) -> None:
    change = runs.update().where(runs.c.id == run_id, runs.c.cancel_reason.is_(None))
    connection.execute(change.values(cancel_reason=reason))


def current(connection: sa.Connection) -> dict[Lease, str | None]:
    """Return every current lease, with the reason to cancel its run if there is one."""
    query = sa.select(*runs.c["id", "turn", "worker", "cancel_reason"])
    rows = connection.execute(query.where(runs.c.state == "running"))
    return {Lease(run_id, turn, worker): reason for run_id, turn, worker, reason in rows}
