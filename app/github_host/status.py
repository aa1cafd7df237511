"""A run's one comment, which is edited as the run moves on and ends as its result."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import structlog

from app.github.errors import GitHubError
from app.links import Links, grant_for
from app.runs.run import Run
from app.services.registration import Registration
from templates import fit

# A stage that is over sooner than this is not worth one of GitHub's rationed writes.
_DELAY_SECONDS = 2
# How often a long verification says how far it is.
ACTIVITY_SECONDS = 60

_log = structlog.get_logger(__name__)


def page_of(links: Links, run: Run) -> str | None:
    """A link to the run's page. In a public repository, only policy can add the trace to it."""
    private, public_trace = run.place.private, run.policy.public_trace
    grant = grant_for(pinned=run.pinned, private=private, public_trace=public_trace)
    return links.to_post(run.id, grant, run.created_at, time.time())


def new_page_of(registration: Registration, run: Run) -> str | None:
    """The same for a run that may be old, since its repository may have been made public."""
    private = run.place.private and registration.repository(run.place).info().private
    return page_of(registration.links, run.but(place=run.place.but(private=private)))


def comment_key(run: Run) -> str:
    return f"status:{run.comment_of or run.id}"


def post_status(registration: Registration, run: Run, ahead: int | None = None) -> None:
    _put(registration, run, "status", ahead=ahead, broken_base="")


def _put(registration: Registration, run: Run, template: str, **values: Any) -> None:
    if run.merge_group:  # the pull request's comment speaks of its own head
        return
    page, key = page_of(registration.links, run), comment_key(run)
    body = fit(f"comments/{template}.md.j2", run=run, page=page, **values)
    registration.repository(run.place).put_comment(run.place.thread, key, body)


class StatusComment:
    """Written on a thread of its own, so that the run waits for it only when it chooses to."""

    def __init__(self, registration: Registration) -> None:
        self._registration = registration
        self._writer = ThreadPoolExecutor(1, "status")
        self._lock = threading.Lock()
        self._superseded = threading.Event()
        self._latest: Run | None = None
        self._broken_base = ""
        self._changed_at = time.monotonic()

    def show(self, run: Run) -> None:
        with self._lock:
            delay = _DELAY_SECONDS if self._latest else 0
            self._writer.submit(self._write_unless, self._supersede(run), delay, run)

    def show_now(self, run: Run) -> None:
        """Raises if that fails, unless the conversation is locked."""
        self.show_as(run, "status", ahead=None)

    def show_broken_base(self, cause: str) -> None:
        """May be called on any thread."""
        with self._lock:
            self._broken_base = cause
            if (run := self._latest) and not run.ending:
                self._writer.submit(self._write_unless, self._supersede(run), 0, run)

    def show_activity(self, text: str) -> None:
        """May be called on any thread."""
        with self._lock:
            run, is_due = self._latest, time.monotonic() - self._changed_at >= ACTIVITY_SECONDS
            if run and run.stage == "verify" and is_due:
                self._writer.submit(self._write_unless, self._supersede(run), 0, run, text.strip())

    def show_as(self, run: Run, template: str, **values: Any) -> None:
        """Write the comment from this template, and wait until it is there."""
        with self._lock:
            self._supersede(run)
            values["broken_base"] = self._broken_base
            written = self._writer.submit(_put, self._registration, run, template, **values)
        written.result()

    def close(self) -> None:
        self._superseded.set()
        self._writer.shutdown()

    def _supersede(self, run: Run) -> threading.Event:
        self._superseded.set()
        self._superseded, self._latest = threading.Event(), run
        self._changed_at = time.monotonic()
        return self._superseded

    def _write_unless(
        self, superseded: threading.Event, delay: float, run: Run, doing: str = ""
    ) -> None:
        if delay and superseded.wait(delay):
            return
        try:
            values = {"ahead": None, "broken_base": self._broken_base, "doing": doing}
            _put(self._registration, run, "status", **values)
        except GitHubError as error:
            _log.warning("status not shown", run=run.id, cause=str(error))
