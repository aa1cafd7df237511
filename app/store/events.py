"""Webhook events. Each is stored before GitHub gets its answer, and they are handled in order."""

import hashlib
import time
from dataclasses import dataclass

import sqlalchemy as sa

from app.store.database import insert_new
from app.store.tables import events

_PAGE = 50


@dataclass(frozen=True)
class Arrival:
    delivery: str
    # What the event is about. The signature does not cover the delivery's id, so a replay with
    # another id is recognised by this.
    subject: str
    repository_id: int
    body: str


@dataclass(frozen=True)
class StoredEvent:
    id: int
    body: str
    received_at: float
    attempts: int
    not_before: float


def add(connection: sa.Connection, arrival: Arrival) -> bool:
    """Store the event. Return False if it is a duplicate."""
    digests = {"delivery": _digest(arrival.delivery), "subject": _digest(arrival.subject)}
    return insert_new(connection, events, **vars(arrival) | digests, received_at=time.time())


def has_delivery(connection: sa.Connection, delivery: str) -> bool:
    query = sa.select(events.c.id).where(events.c.delivery == _digest(delivery))
    return connection.scalar(query) is not None


def pending(connection: sa.Connection, repository_id: int, after: int = 0) -> list[StoredEvent]:
    """Return the next page of the repository's unhandled events, oldest first."""
    query = (
        sa.select(*events.c["id", "body", "received_at", "attempts", "not_before"])
        .where(events.c.repository_id == repository_id, events.c.handled_at.is_(None))
        .where(events.c.id > after)
        .order_by(events.c.id)
        .limit(_PAGE)
    )
    return [StoredEvent(*row) for row in connection.execute(query)]


def count_pending(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).where(events.c.handled_at.is_(None))) or 0


def repositories_pending(connection: sa.Connection) -> set[int]:
    query = sa.select(events.c.repository_id).where(events.c.handled_at.is_(None))
    return set(connection.scalars(query.distinct()))


def begin(connection: sa.Connection, event_id: int) -> int | None:
    """Return how often handling the event has crashed, or None if it is already handled.

    This attempt is counted as a crash in advance, since a process that dies cannot record it.
    """
    change = events.update().where(events.c.id == event_id, events.c.handled_at.is_(None))
    counted = change.values(crashes=events.c.crashes + 1).returning(events.c.crashes - 1)
    earlier: int | None = connection.scalar(counted)
    return earlier


def mark_handled(connection: sa.Connection, event_id: int) -> None:
    """Mark the event as handled and erase its body. The row stays, to recognise a duplicate."""
    change = events.update().where(events.c.id == event_id)
    connection.execute(change.values(handled_at=time.time(), body=""))


def postpone(connection: sa.Connection, event_id: int, seconds: float) -> None:
    change = events.update().where(events.c.id == event_id)
    connection.execute(
        change.values(not_before=time.time() + seconds, attempts=events.c.attempts + 1, crashes=0)
    )


def count_command(connection: sa.Connection, event: StoredEvent, login: str, most: int) -> int:
    """Record a command by `login`, and count their commands in the hour before, up to `most`."""
    connection.execute(events.update().where(events.c.id == event.id).values(commander=login))
    recent = sa.select(events.c.id).where(
        events.c.commander == login,
        events.c.received_at.between(event.received_at - 3600, event.received_at),
    )
    counted = sa.select(sa.func.count()).select_from(recent.limit(most).subquery())
    return connection.scalar(counted) or 0


def forget_before(connection: sa.Connection, moment: float) -> None:
    connection.execute(events.delete().where(events.c.handled_at < moment))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
