"""A question that a locked conversation refused is asked again once the lock is lifted."""

import structlog

from app.github.errors import GitHubError
from app.github_host.host import NOT_POSTED
from app.services import scheduling
from app.services.queue import Queue
from app.services.registration import Registration
from app.store import runs
from app.store.database import Database
from app.store.tables import runs as runs_table

_log = structlog.get_logger(__name__)


def ask_again(database: Database, queue: Queue, registration: Registration) -> None:
    # The text search only saves reading every waiting run.
    likely = (runs_table.c.state == "waiting", runs_table.c.body.contains(str(NOT_POSTED)))
    with database.read() as connection:
        waiting = runs.find(connection, *likely)
    for stored in waiting:
        run, question = stored.run, stored.run.question
        if question is None or question.comment_id != NOT_POSTED:
            continue
        try:
            if registration.repository(run.place).issue(run.place.thread).locked:
                continue
        except GitHubError as error:
            _log.warning("question not asked again", run=run.id, cause=str(error))
            continue
        with database.write() as connection:
            current = runs.get(connection, run.id)
            if current and current.turn == stored.turn:  # otherwise another worker has resumed it
                unasked = run.but(question=question.but(shown=False))
                scheduling.resume(connection, queue, unasked, "waiting")
