"""A question that a locked conversation refused is asked again once the lock is lifted."""

import structlog

from app.github.errors import GitHubError
from app.server.services import Services
from app.services import scheduling
from app.store import runs
from app.store.runs import StoredRun
from app.store.tables import runs as runs_table

# The id of a comment that GitHub refused. Only a later comment can answer a question, and none is
# later than this, so nobody approves what they could not read.
NOT_POSTED = 2**63

_log = structlog.get_logger(__name__)


def ask_again(services: Services) -> None:
    # The text search only saves reading every waiting run.
    likely = (runs_table.c.state == "waiting", runs_table.c.body.contains(str(NOT_POSTED)))
    with services.database.read() as connection:
        waiting = runs.find(connection, *likely)
    for stored in waiting:
        try:
            _ask_if_unlocked(services, stored)
        except GitHubError as error:
            _log.warning("question not asked again", run=stored.run.id, cause=str(error))


def _ask_if_unlocked(services: Services, stored: StoredRun) -> None:
    run, question = stored.run, stored.run.question
    if question is None or question.comment_id != NOT_POSTED:
        return
    if services.repository(run.place).issue(run.place.thread).locked:
        return
    with services.database.write() as connection:
        current = runs.get(connection, run.id)
        if current and current.turn == stored.turn:  # or another worker has been quicker
            unasked = run.but(question=question.but(shown=False))
            scheduling.resume(connection, services.queue, unasked, "waiting")
