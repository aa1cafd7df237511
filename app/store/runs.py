"""Stored runs: creating and finding them. Changes of state are in leases.py."""

import json
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from agent.budget import Spending
from agent.journal import SAVES
from app.runs.run import Cost, Run
from app.store import strangers
from app.store.run_json import dump_run, load_run
from app.store.tables import journal, proposals, runs

# A `new` run is not yet in the queue. A `waiting` one needs a person, and holds no worker.
RunState = Literal["new", "queued", "running", "waiting", "finished"]

# These kinds of entry hold most of a journal's bytes, and none of them records a cost.
_BULKY_KINDS = ("system", "told", "result", *SAVES)


@dataclass(frozen=True)
class StoredRun:
    run: Run
    state: RunState
    turn: int
    cancel_reason: str | None
    crashes: int
    outages: int


def columns_of(run: Run) -> dict[str, Any]:
    return {
        "body": dump_run(run),
        "created_at": run.created_at,
        "installation_id": run.place.installation_id,
        "repository_id": run.place.repository_id,
        "repository": run.place.repository,
        "issue": run.place.issue,
        "pull": run.pull and run.pull.number,
        "kind": run.kind,
        "outcome": run.ending and run.ending.outcome,
        "tree": run.tree,
        "verdict": run.verdict,
        "level": run.level,
        "verify_seconds": run.verify_seconds,
    }


def create(connection: sa.Connection, run: Run) -> None:
    connection.execute(runs.insert().values(id=run.id, state="new", **columns_of(run)))


def find(
    connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int | None = None
) -> list[StoredRun]:
    """Return the runs that meet the conditions, newest first."""
    fields = runs.c["body", "state", "turn", "cancel_reason", "crashes", "outages"]
    query = sa.select(*fields).where(*conditions).order_by(runs.c.created_at.desc()).limit(limit)
    return [StoredRun(load_run(body), *rest) for body, *rest in connection.execute(query)]


def _newest(connection: sa.Connection, *conditions: sa.ColumnElement[bool]) -> StoredRun | None:
    return next(iter(find(connection, *conditions, limit=1)), None)


def get(connection: sa.Connection, run_id: str) -> StoredRun | None:
    return _newest(connection, runs.c.id == run_id)


def latest(connection: sa.Connection, repository_id: int, issue: int) -> StoredRun | None:
    return _newest(connection, *_of_issue(repository_id, issue))


def latest_asked(connection: sa.Connection, repository_id: int, issue: int) -> Run | None:
    """Return the newest run that a person asked for, leaving out questions that were answered."""
    is_open = runs.c.outcome.is_distinct_from("answered")
    found = (stored.run for stored in find(connection, *_of_issue(repository_id, issue), is_open))
    return next((run for run in found if not run.request.automatic), None)


def latest_change(connection: sa.Connection, repository_id: int, issue: int) -> Run | None:
    changes = runs.c.kind.in_(["fix", "revise"])
    stored = _newest(connection, *_of_issue(repository_id, issue), changes)
    return stored.run if stored else None


def latest_reproduction(connection: sa.Connection, repository_id: int, issue: int) -> Run | None:
    finished = runs.c.outcome.in_(["reproduced", "not_reproduced"])
    stored = _newest(connection, *_of_issue(repository_id, issue), finished)
    return stored.run if stored else None


def active(connection: sa.Connection, repository_id: int, issue: int) -> StoredRun | None:
    return _newest(connection, *_of_issue(repository_id, issue), runs.c.finished_at.is_(None))


def of_pull(connection: sa.Connection, repository_id: int, issue: int, pull: int) -> list[Run]:
    """Return the runs that tried to open, change or verify a pull request, newest first."""
    conditions = (*_of_issue(repository_id, issue), runs.c.pull == pull)
    return [stored.run for stored in find(connection, *conditions)]


def verifications(connection: sa.Connection, repository_id: int, pull: int) -> list[Run]:
    """Return the runs that verified the head of somebody else's pull request, newest first."""
    found = of_pull(connection, repository_id, pull, pull)
    return [run for run in found if run.kind == "verify" and not run.merge_group]


def run_of(connection: sa.Connection, run_id: str) -> Run | None:
    stored = get(connection, run_id)
    return stored.run if stored else None


def not_yet_queued(connection: sa.Connection, repository_id: int) -> list[StoredRun]:
    return find(connection, runs.c.state == "new", runs.c.repository_id == repository_id)[::-1]


def unfinished(connection: sa.Connection, installation_id: int) -> list[StoredRun]:
    return find(connection, runs.c.finished_at.is_(None), runs.c.installation_id == installation_id)


def expired(connection: sa.Connection, now: float) -> list[StoredRun]:
    return find(connection, runs.c.state == "waiting", runs.c.expires_at < now)


def ahead_of(connection: sa.Connection, run: Run) -> tuple[int, int]:
    """Count the older runs that have or want the same slots: overall, and in this repository."""
    query = sa.select(runs.c.repository_id).where(
        runs.c.state.in_(["new", "queued", "running"]),
        runs.c.created_at < run.created_at,
        strangers.STARTED if strangers.started(connection, run.id) else ~strangers.STARTED,
    )
    repositories = list(connection.scalars(query))
    return len(repositories), repositories.count(run.place.repository_id)


def dollars_since(connection: sa.Connection, repository_id: int, moment: float) -> float:
    """Return what the repository's runs have spent since this moment, whenever they were created.

    A run created since then counts in full. For one that was under way, its journal is read.
    """
    ours = runs.c.repository_id == repository_id
    newer = sa.select(sa.func.sum(runs.c.dollars)).where(ours, runs.c.created_at >= moment)
    under_way = sa.select(runs.c.id).where(
        ours,
        runs.c.created_at < moment,
        sa.or_(runs.c.finished_at.is_(None), runs.c.finished_at >= moment),
    )
    # Given a join instead of the ids, a planner may choose to scan every run's journal.
    entries = sa.select(*journal.c["kind", "data"]).where(
        journal.c.run_id.in_(connection.scalars(under_way).all()),
        journal.c.kind.not_in(_BULKY_KINDS),
        journal.c.at >= moment,
    )
    spent = Spending()
    for kind, data in connection.execute(entries):
        spent = spent.after(kind, json.loads(data))
    return spent.known_dollars + float(connection.scalar(newer) or 0)


def spent_on(connection: sa.Connection, repository_id: int, issue: int) -> Spending:
    """Return what all the runs for an issue have spent. Input and output tokens are one total."""
    columns = runs.c["steps", "tokens", "dollars", "unpriced_steps"]
    query = sa.select(*(sa.func.coalesce(sa.func.sum(column), 0) for column in columns))
    steps, tokens, dollars, unpriced = connection.execute(
        query.where(*_of_issue(repository_id, issue))
    ).one()
    return Spending(int(steps), int(tokens), known_dollars=dollars, unpriced_steps=int(unpriced))


def spent_by_testers(connection: sa.Connection, repository_id: int, issue: int) -> Cost:
    costs = [each.run.tester_cost for each in find(connection, *_of_issue(repository_id, issue))]
    return Cost(**{name: sum(getattr(each, name) for each in costs) for name in Cost.model_fields})


def forget_before(connection: sa.Connection, moment: float, limit: int) -> int:
    """Delete up to `limit` runs that finished before `moment`, and return how many.

    The runs of an open pull request are kept, because it needs their evidence.
    """
    needed = sa.exists().where(
        proposals.c.repository_id == runs.c.repository_id,
        proposals.c.number == runs.c.pull,
        proposals.c.state == "open",
    )
    old = sa.select(runs.c.id).where(runs.c.finished_at < moment, ~needed).limit(limit)
    ids = list(connection.scalars(old))
    return connection.execute(runs.delete().where(runs.c.id.in_(ids))).rowcount


def _of_issue(repository_id: int, issue: int) -> tuple[sa.ColumnElement[bool], ...]:
    return runs.c.repository_id == repository_id, runs.c.issue == issue
