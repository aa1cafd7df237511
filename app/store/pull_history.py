"""Facts about our pull requests, recorded from webhooks because the API cannot tell them later.

GitHub changes a review's commit after a rebase, and does not say who pushed a commit.
"""

import json
from typing import NamedTuple

import sqlalchemy as sa

from app.store import cluster


class Reviewed(NamedTuple):
    """The code that a reviewer saw."""

    commit: str
    merge_base: str
    tree: str


def reviewed(connection: sa.Connection, repository_id: int, review_id: int) -> Reviewed | None:
    stored = _read(connection, f"review:{repository_id}:{review_id}")
    return Reviewed(*stored) if stored else None


def set_reviewed(
    connection: sa.Connection, repository_id: int, review_id: int, seen: Reviewed
) -> None:
    cluster.set_fact(connection, f"review:{repository_id}:{review_id}", json.dumps(seen))


def pushers(connection: sa.Connection, repository_id: int, number: int) -> list[str]:
    return _read(connection, f"pushers:{repository_id}:{number}")


def add_pusher(connection: sa.Connection, repository_id: int, number: int, login: str) -> None:
    everyone = sorted({*pushers(connection, repository_id, number), login})
    cluster.set_fact(connection, f"pushers:{repository_id}:{number}", json.dumps(everyone))


def _read(connection: sa.Connection, name: str) -> list[str]:
    return list(json.loads(cluster.find_fact(connection, name) or "[]"))
