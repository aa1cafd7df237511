"""A run's journal and documents."""

import json
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

import sqlalchemy as sa

from agent.budget import spending
from agent.journal import JSON, Entry, storable
from app.runs.host import Records, evidence_name, fullest
from app.runs.run import Run
from app.store import leases
from app.store.database import Database, insert_new
from app.store.tables import documents, journal
from verifier.evidence.document import Evidence


def read_entries(
    connection: sa.Connection, run_id: str, *, after: int = 0, without: Sequence[str] = ()
) -> list[Entry]:
    query = (
        sa.select(*journal.c["seq", "kind", "data", "at"])
        .where(journal.c.run_id == run_id, journal.c.seq > after, journal.c.kind.not_in(without))
        .order_by(journal.c.seq)
    )
    return [
        Entry(seq, kind, json.loads(data), datetime.fromtimestamp(at, UTC))
        for seq, kind, data, at in connection.execute(query)
    ]


def read_document(connection: sa.Connection, run_id: str, name: str) -> bytes | None:
    query = sa.select(documents.c.data).filter_by(run_id=run_id, name=name)
    data: bytes | None = connection.scalar(query)
    return data


def read_evidence(connection: sa.Connection, run: Run) -> Evidence | None:
    data = fullest(partial(read_document, connection, run.id), evidence_name(run))
    return Evidence.model_validate_json(data) if data else None


class StoredRecords(Records):
    """A run's journal and documents, for the worker that holds its lease. Thread-safe."""

    def __init__(self, database: Database, lease: leases.Lease) -> None:
        self._database = database
        self._lease = lease
        self._lock = threading.Lock()
        with database.read() as connection:
            self._entries = read_entries(connection, lease.run_id)
        self.spent = spending(self._entries)

    def entries(self) -> Sequence[Entry]:
        return tuple(self._entries)

    def append(self, kind: str, data: JSON) -> None:
        data = storable(data)
        with self._lock:
            seq, now, spent = len(self._entries) + 1, time.time(), self.spent.after(kind, data)
            # A model's answer is progress, so earlier crashes and outages no longer count.
            progress = {"crashes": 0, "outages": 0} if spent.steps > self.spent.steps else {}
            with self._database.write() as connection:
                leases.update(
                    connection,
                    self._lease,
                    steps=spent.steps,
                    tokens=spent.tokens,
                    dollars=spent.known_dollars,
                    unpriced_steps=spent.unpriced_steps,
                    **progress,
                )
                row = {"seq": seq, "kind": kind, "data": json.dumps(data), "at": now}
                connection.execute(journal.insert(), {"run_id": self._lease.run_id, **row})
            self._entries.append(Entry(seq, kind, data, datetime.fromtimestamp(now, UTC)))
            self.spent = spent

    def keep(self, name: str, data: bytes) -> None:
        """Store a document, unless the run already has one with this name."""
        with self._database.write() as connection:
            insert_new(connection, documents, run_id=self._lease.run_id, name=name, data=data)

    def kept(self, name: str) -> bytes | None:
        with self._database.read() as connection:
            return read_document(connection, self._lease.run_id, name)
