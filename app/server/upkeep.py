"""A worker's periodic tasks: heartbeats, cancels, takeovers, lost jobs, expiry and sweeps."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog

from app.github.errors import GitHubError
from app.github_host.host import NOT_POSTED
from app.server.catch_up import ROUND_SECONDS, catch_up
from app.server.sweep import Sweeper
from app.server.worker import Worker
from app.services import scheduling
from app.services.outages import DATABASE_OUTAGES, MAX_CRASHES, OUTAGES
from app.services.registration import Registration
from app.store import cluster, events, leases, runs
from app.store.tables import runs as runs_table
from templates.wording import duration

# A task may return the seconds until it should next be done.
Task = Callable[[], float | None]

_SWEEP_SECONDS = 60

_log = structlog.get_logger(__name__)


class Upkeep:
    def __init__(
        self, worker: Worker, registration: Registration, sweeper: Sweeper, takeover_seconds: float
    ) -> None:
        self._worker = worker
        self._database = worker.database
        self._queue = worker.queue
        self._registration = registration
        self._sweeper = sweeper
        self._takeover_seconds = takeover_seconds
        self._stopping = threading.Event()
        self._threads: list[threading.Thread] = []
        self._last_beat: float | None = None
        self._no_takeover_before = 0.0
        self._next_sweep = 0.0

    def start(self) -> None:
        """Give each task a thread, so that a slow GitHub delays no heartbeat or cancel."""
        interval = min(self._takeover_seconds / 6, 5)
        tasks: list[tuple[Task, float]] = [
            (self.stop_cancelled_runs, 0.3),
            (self.record_heartbeat, interval),
            (self.take_over, interval),
            (self.requeue_lost_jobs, interval * 3),
            (self.expire_waits, 5),
            (self.ask_again, 30),
            (partial(catch_up, self._database, self._registration), ROUND_SECONDS),
            (self.sweep_if_due, interval),
            (self._sweeper.sweep_storage, 3600),
            (partial(self._sweeper.pack_mirrors, self._stopping), 3600),
        ]
        for task, seconds in tasks:
            thread = threading.Thread(target=self._repeat, args=(task, seconds), daemon=True)
            thread.start()
            self._threads.append(thread)

    def stop(self) -> None:
        """Stop the tasks, and leave the list of workers so that others take our jobs at once."""
        self._stopping.set()
        deadline = time.monotonic() + 1
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if not self._worker.active:
            with suppress(*DATABASE_OUTAGES), self._database.write() as connection:
                cluster.remove_worker(connection, self._worker.name)

    def stop_cancelled_runs(self) -> None:
        if not (active := dict(self._worker.active)):
            return
        with self._database.read() as connection:
            current = leases.current(connection)
        for lease, stop in active.items():
            if lease not in current or current[lease]:
                stop.set()

    def record_heartbeat(self) -> None:
        with self._database.write() as connection:
            cluster.record_heartbeat(connection, self._worker.name)
        if self._missed_own_beats():
            self._no_takeover_before = time.monotonic() + self._takeover_seconds
        self._last_beat = time.monotonic()

    def take_over(self) -> None:
        # On SQLite we hold the only-server lock, so any other worker is dead already.
        alone = self._database.file is not None
        # Read the job holders before the heartbeats, since a worker records one before any job.
        holders = self._queue.holders()
        with self._database.read() as connection:
            ages = cluster.seconds_since_heartbeat(connection)
        # An outage that stopped our heartbeats may have stopped theirs, so wait for their next.
        unsure = self._missed_own_beats() or time.monotonic() < self._no_takeover_before
        if self._worker.draining.is_set() or (unsure and not alone):
            return
        for name in (holders | ages.keys()) - {self._worker.name}:
            if alone or name not in ages or ages[name] > self._takeover_seconds:
                _log.info("taking over", worker=name)
                self._queue.take_over(name)
                with self._database.write() as connection:
                    cluster.remove_worker(connection, name)
                self._next_sweep = 0

    def requeue_lost_jobs(self) -> None:
        """Add a job for each pending event and each unfinished run whose job has been lost."""
        self._queue.release_stuck(self._worker.name)
        # Read the rows before the jobs, since a row and its job are committed together.
        with self._database.read() as connection:
            inboxes = events.repositories_pending(connection)
            needing_jobs = leases.runs_needing_jobs(connection)
        if not inboxes and not needing_jobs:
            return
        live = self._queue.live_jobs()
        inboxes |= {run.repository_id for run in needing_jobs if run.state == "new"}
        for repository_id in inboxes - live.inboxes:
            with self._database.write() as connection:
                self._queue.add_events(connection, repository_id)
        for run in needing_jobs:
            if run.state != "new" and not live.has_run(run.id, run.turn):
                self._requeue(run.id, run.turn, run.repository_id, run.crashes)

    def expire_waits(self) -> None:
        with self._database.read() as connection:
            expired = runs.expired(connection, time.time())
        for stored in expired:
            wait = duration(stored.run.policy.approval.expires_hours * 3600)
            ended = stored.run.ended("cancelled", f"Nobody answered within {wait}.")
            with self._database.write() as connection:
                scheduling.resume(connection, self._queue, ended, "waiting")

    def ask_again(self) -> None:
        """Resume each run whose question a locked conversation refused, once it is unlocked."""
        # The text search only saves reading every waiting run.
        likely = (runs_table.c.state == "waiting", runs_table.c.body.contains(str(NOT_POSTED)))
        with self._database.read() as connection:
            waiting = runs.find(connection, *likely)
        for stored in waiting:
            run, question = stored.run, stored.run.question
            if question is None or question.comment_id != NOT_POSTED:
                continue
            try:
                if self._registration.repository(run.place).issue(run.place.thread).locked:
                    continue
            except GitHubError as error:
                _log.warning("question not asked again", run=run.id, cause=str(error))
                continue
            with self._database.write() as connection:
                current = runs.get(connection, run.id)
                if current and current.turn == stored.turn:  # or another worker has resumed it
                    unasked = run.but(question=question.but(shown=False))
                    scheduling.resume(connection, self._queue, unasked, "waiting")

    def sweep_if_due(self) -> None:
        """Remove orphaned containers every minute, and straight after a takeover."""
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
            self._sweeper.sweep_containers()

    def _requeue(self, run_id: str, turn: int, repository_id: int, crashes: int) -> None:
        with self._database.write() as connection:
            if not leases.count_lost_job(connection, run_id, turn):
                return
            _log.warning("run lost its job", run=run_id)
            if crashes >= 2 * MAX_CRASHES:  # its jobs fail before any worker can end it
                leases.abandon(connection, run_id)
                scheduling.refresh_after(connection, self._queue, run_id)
            elif fresh := leases.next_turn(connection, run_id, ("queued", "running")):
                self._queue.add_run(connection, repository_id, run_id, fresh)

    def _missed_own_beats(self) -> bool:
        last = self._last_beat
        return last is not None and time.monotonic() - last > self._takeover_seconds / 2

    def _repeat(self, task: Task, seconds: float) -> None:
        while not self._stopping.is_set():
            pause = min(seconds, 30)
            try:
                pause = task() or seconds
            except OUTAGES as error:
                _log.warning("upkeep postponed", cause=str(error))
            except Exception:
                _log.exception("upkeep failed")
                pause = seconds
            self._stopping.wait(pause)
