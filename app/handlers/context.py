"""What every handler of an event works with."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import sqlalchemy as sa

from app.github.events import RepositoryEvent, ReviewCommand
from app.github.repository import Repository
from app.github.session import suppress_status
from app.github_host.advice import GAVE_WAY
from app.policy import Policy, PolicyError, capped
from app.policy.parsing import find_policy
from app.runs.run import Place, Run
from app.services import scheduling
from app.services.policies import Policies
from app.services.queue import Queue
from app.services.registration import Registration
from app.services.scheduling import Refresh
from app.settings import Settings
from app.store import events, leases, proposals, runs
from app.store.database import Database
from app.store.events import StoredEvent
from app.store.proposals import OurCommit, Proposal
from app.store.runs import StoredRun
from templates import fit


class NotYet(Exception):
    """A run is between two states. The event is handled again in a moment."""


@dataclass
class EventContext:
    """A handler may be interrupted anywhere and run again. So it writes to GitHub first, where a
    repeat is harmless, and changes our own state last, inside `final_transaction`."""

    settings: Settings
    database: Database
    queue: Queue
    registration: Registration
    policies: Policies
    stored: StoredEvent
    event: RepositoryEvent | Refresh
    _writers: dict[str, bool] = field(default_factory=dict)

    @property
    def repository_id(self) -> int:
        return self.event.repository_id

    @cached_property
    def repository(self) -> Repository:
        return self.registration.github.repository(self.event.installation_id, self.repository_id)

    @contextmanager
    def final_transaction(self) -> Iterator[sa.Connection]:
        """A transaction that also marks the event as handled."""
        with self.database.write() as connection:
            yield connection
            events.mark_handled(connection, self.stored.id)

    def reply(self, thread: int, reply: str, /, key: str | None = None, **values: Any) -> None:
        self.post_reply(thread, fit("comments/reply.md.j2", reply=reply, **values), key)

    def post_reply(self, thread: int, body: str, key: str | None = None) -> None:
        """Answer an inline command in its own thread. A reply with a `key` is for a whole
        conversation, and is an ordinary comment like the answer to any other command."""
        event = self.event
        default = f"reply:{getattr(event, 'comment_id', None) or self.stored.received_at}"
        inline = isinstance(event, ReviewCommand) and event.parts[0].thread_id
        if inline and not key:
            with suppress_status(403, 404, 422):  # the thread is deleted, or locked
                self.repository.reply(thread, inline, default, body)
                return
        self.repository.put_comment(thread, key or default, body)

    def can_write(self, login: str) -> bool:
        if login not in self._writers:
            self._writers[login] = self.repository.can_write(login)
        return self._writers[login]

    def place(self, issue: int, thread: int, url: str) -> Place:
        return Place(
            installation_id=self.event.installation_id,
            repository_id=self.repository_id,
            repository=self.event.repository,
            issue=issue,
            thread=thread,
            url=url,
        )

    def proposal(self, **equal: Any) -> Proposal | None:
        with self.database.read() as connection:
            return proposals.find(connection, self.repository_id, **equal)

    def active_run(self, issue: int) -> StoredRun | None:
        with self.database.read() as connection:
            return runs.active(connection, self.repository_id, issue)

    def our_commit(self, sha: str) -> OurCommit | None:
        with self.database.read() as connection:
            return proposals.our_commit(connection, self.repository_id, sha)

    def is_free(self, issue: int, thread: int, reply: str = "busy") -> bool:
        """Whether no run is under way for the issue. If one is, post `reply` on `thread`."""
        active = self.active_run(issue)
        if active and (active.cancel_reason or not active.run.cancellable):
            self.hurry(active)
            raise NotYet
        if active:
            self.reply(thread, reply, run=active.run, here=thread)
        return active is None

    def hurry(self, active: StoredRun) -> None:
        """Stop a run that has published from going on to undo hunks, since an event now waits."""
        if active.run.stage == "report" and not active.cancel_reason:
            with self.database.write() as connection:
                leases.ask_to_cancel(connection, active.run.id, GAVE_WAY)

    def give_way(self, issue: int) -> None:
        """Cancel a run that a push started, so that pushes cannot keep a writer's command out."""
        active = self.active_run(issue)
        if active and active.run.request.automatic and not active.run.merge_group:
            self.cancel(active.run, GAVE_WAY, final=False)

    def start(self, run: Run) -> None:
        with self.final_transaction() as connection:
            runs.create(connection, run)

    def cancel(self, run: Run, reason: str, *, final: bool = True) -> None:
        """Cancel the run. Unless `final` is false, that also marks the event as handled."""
        with self.final_transaction() if final else self.database.write() as connection:
            scheduling.cancel(connection, self.queue, run, reason)

    @cached_property
    def default_head(self) -> str | None:
        """The commit at the head of the default branch. None if the repository is empty.

        Read its files through the API. A fetch here would hold up the repository's other events.
        """
        return self.repository.branch_head(self.repository.info().default_branch)

    def policy(self, fallback: Policy | None = None) -> Policy:
        """The default branch's policy, or `fallback` if the file is broken (a run reports that)."""
        if self.default_head:
            entry_at, blob = partial(self.repository.entry, self.default_head), self.repository.blob
            with suppress(PolicyError):
                return self.policies.in_force(lambda: find_policy(entry_at, blob))
        return fallback or capped(Policy(), self.policies.operator)
