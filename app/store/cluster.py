"""State that a deployment's processes share: worker heartbeats, and a few named values."""

import secrets

import sqlalchemy as sa

from app.store.database import insert_new
from app.store.tables import facts, workers


def record_heartbeat(connection: sa.Connection, worker: str) -> None:
    now = _now(connection)
    if not insert_new(connection, workers, id=worker, seen_at=now):
        connection.execute(workers.update().filter_by(id=worker).values(seen_at=now))


def seconds_since_heartbeat(connection: sa.Connection) -> dict[str, float]:
    """Return, for each known worker, the seconds since its last heartbeat."""
    now = _now(connection)
    return {worker: now - seen_at for worker, seen_at in connection.execute(sa.select(workers))}


def remove_worker(connection: sa.Connection, worker: str) -> None:
    connection.execute(workers.delete().filter_by(id=worker))


def deployment_id(connection: sa.Connection) -> str:
    return fact(connection, "deployment", secrets.token_hex(8))


def fact(connection: sa.Connection, name: str, initial: str) -> str:
    """Return the named value, which is set to `initial` if it does not exist yet."""
    insert_new(connection, facts, name=name, value=initial)
    return str(find_fact(connection, name))


def find_fact(connection: sa.Connection, name: str) -> str | None:
    value: str | None = connection.scalar(sa.select(facts.c.value).filter_by(name=name))
    return value


def set_fact(connection: sa.Connection, name: str, value: str) -> None:
    if not insert_new(connection, facts, name=name, value=value):
        connection.execute(facts.update().filter_by(name=name).values(value=value))


def _now(connection: sa.Connection) -> float:
    """Return the time by the database's clock, since the workers' clocks may disagree."""
    if connection.dialect.name == "sqlite":
        query = "SELECT (julianday('now') - 2440587.5) * 86400"
    else:
        query = "SELECT extract(epoch FROM clock_timestamp())"
    return float(connection.exec_driver_sql(query).scalar_one())
