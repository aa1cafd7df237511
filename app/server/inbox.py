"""Works through one repository's stored events, in order, and admits the runs that they start."""

import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import structlog
from pydantic import Field, TypeAdapter, ValidationError

from app.github.errors import GitHubRefused
from app.github.events import CommentCreated, Event, InstallationRemoved, RepositoryEvent
from app.github_host.status import post_status
from app.handlers.comments import cancel_ahead
from app.handlers.context import EventContext, NotYet
from app.handlers.dispatch import apologise, dispatch, on_uninstalled
from app.runs.run import Run
from app.services import scheduling
from app.services.outages import MAX_CRASHES, OUTAGES, pause_after
from app.services.policies import Policies
from app.services.queue import Queue
from app.services.registration import Registration
from app.services.scheduling import Refresh
from app.settings import Settings
from app.store import cluster, events, runs
from app.store.database import Database
from app.store.events import StoredEvent

_NEWER_EVENT_PAUSE = 30
_ANY_EVENT = TypeAdapter[Event | Refresh](Annotated[Event | Refresh, Field(discriminator="kind")])

_log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class Inbox:
    settings: Settings
    database: Database
    queue: Queue
    registration: Registration
    policies: Policies
    draining: threading.Event

    def work_through(self, repository_id: int) -> None:
        self._admit_runs(repository_id)
        # An event that must wait holds back only the later ones of its own conversation.
        held: set[int] = set()
        for stored in self._pending(repository_id):
            if self.draining.is_set():
                with self.database.write() as connection:
                    self.queue.add_events(connection, repository_id)
                return
            if (event := self._read(repository_id, stored)) is None:
                continue
            conversation = getattr(event, "number", None)
            if conversation in held:
                self._cancel_ahead(stored, event)
            elif stored.not_before <= time.time() and self._handle(repository_id, stored, event):
                self._admit_runs(repository_id)
            elif conversation is not None:  # a button, a merge group or a CI result has none
                held.add(conversation)

    def _pending(self, repository_id: int) -> Iterator[StoredEvent]:
        """A page at a time, so that a long backlog costs no memory and stalls no other thread."""
        after = 0
        while True:
            with self.database.read() as connection:
                page = events.pending(connection, repository_id, after)
            if not page:
                return
            yield from page
            after = page[-1].id

    def _read(self, repository_id: int, stored: StoredEvent) -> Event | Refresh | None:
        try:
            return _ANY_EVENT.validate_json(stored.body)
        except ValidationError as error:
            problem, now = error.errors()[0], time.time()
        if stored.not_before > now:
            return None
        # In a rolling upgrade, a newer version stored it and a newer worker will soon take it.
        is_newer = problem["type"] == "union_tag_invalid"
        if is_newer and now - stored.received_at < self.settings.outage_seconds:
            self._finish(repository_id, stored, _NEWER_EVENT_PAUSE)
        else:
            _log.error("event unreadable", event_id=stored.id, cause=problem["msg"])
            self._finish(repository_id, stored, None)
        return None

    def _handle(self, repository_id: int, stored: StoredEvent, event: Event | Refresh) -> bool:
        """False if the event is to be tried again later."""
        with self.database.write() as connection:
            crashes = events.begin(connection, stored.id)
        pause = None
        if crashes is not None and crashes < MAX_CRASHES:
            pause = self._try(stored, event)
        elif crashes == MAX_CRASHES:  # any more, and it is the apology that crashes
            self._give_up(stored, event, RuntimeError(f"The server went down {crashes} times."))
        self._finish(repository_id, stored, pause)
        return pause is None

    def _finish(self, repository_id: int, stored: StoredEvent, pause: float | None) -> None:
        """Mark the event as handled or, given a pause, have it tried again after that."""
        with self.database.write() as connection:
            if pause is None:
                events.mark_handled(connection, stored.id)
            else:
                events.postpone(connection, stored.id, pause)
                self.queue.add_events(connection, repository_id, pause + 0.05)

    def _try(self, stored: StoredEvent, event: Event | Refresh) -> float | None:
        """The seconds until the next try, if one is needed."""
        try:
            if isinstance(event, InstallationRemoved):
                on_uninstalled(self.database, self.queue, event)
            else:
                dispatch(self._context(stored, event))
        except NotYet:
            return min(0.3 * (stored.attempts + 1), 30)
        except Exception as error:
            if isinstance(error, OUTAGES):
                pause = pause_after(error, stored.attempts, self.settings.outage_seconds)
                if pause is not None:
                    _log.warning("outage", event_id=stored.id, cause=str(error), retry_in=pause)
                    return pause
            self._give_up(stored, event, error)
        return None

    def _cancel_ahead(self, stored: StoredEvent, event: Event | Refresh) -> None:
        if isinstance(event, CommentCreated):
            try:
                cancel_ahead(self._context(stored, event), event)
            except Exception as error:  # the command still has its turn to come
                _log.warning("cancel waits its turn", event_id=stored.id, cause=str(error))

    def _give_up(self, stored: StoredEvent, event: Event | Refresh, error: Exception) -> None:
        bug = None if isinstance(error, (GitHubRefused, *OUTAGES)) else error
        _log.error("event failed", event_id=stored.id, cause=str(error), exc_info=bug)
        try:
            if isinstance(event, CommentCreated):
                apologise(self._context(stored, event), event, error)
        except Exception:
            _log.exception("apology failed", event_id=stored.id)

    def _context(self, stored: StoredEvent, event: RepositoryEvent | Refresh) -> EventContext:
        return EventContext(
            self.settings,
            self.database,
            self.queue,
            self.registration,
            self.policies,
            stored,
            event,
        )

    def _admit_runs(self, repository_id: int) -> None:
        with self.database.read() as connection:
            new = runs.unadmitted(connection, repository_id)
        for stored in new:
            self._say_if_queued(stored.run)
            with self.database.write() as connection:
                scheduling.resume(connection, self.queue, stored.run, "new")

    def _say_if_queued(self, run: Run) -> None:
        """Done before the run is in the queue, so that its worker never posts at the same time."""
        settings = self.settings
        with self.database.read() as connection:
            overall, here = runs.ahead_of(connection, run)
            workers = len(cluster.silence(connection))
        slots = min(workers * settings.runs_per_worker, settings.runs_overall)
        if overall >= slots or here >= settings.runs_per_repository:
            try:
                post_status(self.registration, run, ahead=overall)
            except Exception as error:  # nothing here is worth holding the run back for
                _log.warning("could not say that a run is queued", run=run.id, cause=str(error))
