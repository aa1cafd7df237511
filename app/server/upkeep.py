"""What a worker does by the clock: cancels, heartbeats, takeovers, rescues and expiry."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog

from app.server.catch_up import ROUND_SECONDS, catch_up
from app.server.sweep import Sweeper
from app.server.unposted import ask_again
from app.server.worker import Worker
from app.services import scheduling
from app.services.outages import DATABASE_OUTAGES, MAX_CRASHES, OUTAGES
from app.services.registration import Registration
from app.store import cluster, events, leases, runs
from templates.wording import duration

# A chore may return the seconds until it should next be done.
Chore = Callable[[], float | None]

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
        self._judge_from = 0.0
        self._next_sweep = 0.0

    def start(self) -> None:
        """Each chore has a thread, so that a slow GitHub cannot delay a heartbeat or a cancel."""
        beat = min(self._takeover_seconds / 6, 5)
        chores: list[tuple[Chore, float]] = [
            (self.stop_cancelled_runs, 0.3),
            (self.beat, beat),
            (self.take_over, beat),
            (self.rescue, beat * 3),
            (self.expire_waits, 5),
            (partial(ask_again, self._database, self._queue, self._registration), 30),
            (partial(catch_up, self._database, self._registration), ROUND_SECONDS),
            (self.sweep_if_due, beat),
            (self._sweeper.sweep_storage, 3600),
        ]
        for chore, seconds in chores:
            thread = threading.Thread(target=self._repeat, args=(chore, seconds), daemon=True)
            thread.start()
            self._threads.append(thread)

    def stop(self) -> None:
        """Leaving the list of workers lets the others take at once whatever we still hold."""
        self._stopping.set()
        deadline = time.monotonic() + 1
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        if not self._worker.active:
            with suppress(*DATABASE_OUTAGES), self._database.write() as connection:
                cluster.bury(connection, self._worker.name)

    def stop_cancelled_runs(self) -> None:
        if not (active := dict(self._worker.active)):
            return
        with self._database.read() as connection:
            standing = leases.in_force(connection)
        for lease, stop in active.items():
            if lease not in standing or standing[lease]:
                stop.set()

    def beat(self) -> None:
        with self._database.write() as connection:
            cluster.beat(connection, self._worker.name)
        if self._was_cut_off():
            self._judge_from = time.monotonic() + self._takeover_seconds
        self._last_beat = time.monotonic()

    def take_over(self) -> None:
        # On SQLite we hold the only-server lock, so any other worker is dead already.
        alone = self._database.file is not None
        # Read before the heartbeats: a worker beats before it takes a job.
        holders = self._queue.holders()
        with self._database.read() as connection:
            silence = cluster.silence(connection)
        # Whatever silenced us may have silenced the others, so they get time to be heard.
        unsure = self._was_cut_off() or time.monotonic() < self._judge_from
        if self._worker.draining.is_set() or (unsure and not alone):
            return
        for name in (holders | silence.keys()) - {self._worker.name}:
            if alone or name not in silence or silence[name] > self._takeover_seconds:
                _log.info("taking over", worker=name)
                self._queue.take_over(name)
                with self._database.write() as connection:
                    cluster.bury(connection, name)
                self._next_sweep = 0

    def rescue(self) -> None:
        """Our tables are the truth: whatever in them has lost its job gets a new one."""
        self._queue.release_stuck(self._worker.name)
        # Read before the jobs: a row and its job are committed together.
        with self._database.read() as connection:
            inboxes, moving = events.repositories_pending(connection), leases.moving(connection)
        if not inboxes and not moving:
            return
        live = self._queue.live_jobs()
        inboxes |= {run.repository_id for run in moving if run.state == "new"}
        for repository_id in inboxes - live.inboxes:
            with self._database.write() as connection:
                self._queue.add_events(connection, repository_id)
        for run in moving:
            if run.state != "new" and not live.drive(run.id, run.turn):
                self._requeue(run.id, run.turn, run.repository_id, run.crashes)

    def expire_waits(self) -> None:
        with self._database.read() as connection:
            expired = runs.expired(connection, time.time())
        for stored in expired:
            wait = duration(stored.run.policy.approval.expires_hours * 3600)
            ended = stored.run.ended("cancelled", f"Nobody answered within {wait}.")
            with self._database.write() as connection:
                scheduling.resume(connection, self._queue, ended, "waiting")

    def sweep_if_due(self) -> None:
        """Every minute, and straight after a takeover."""
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
            self._sweeper.sweep_containers()

    def _requeue(self, run_id: str, turn: int, repository_id: int, crashes: int) -> None:
        with self._database.write() as connection:
            if not leases.count_lost_job(connection, run_id, turn):
                return
            _log.warning("run lost its job", run=run_id)
            if crashes >= 2 * MAX_CRASHES:  # no worker can even begin to end it
                leases.abandon(connection, run_id)
            elif fresh := leases.next_turn(connection, run_id, ("queued", "running")):
                self._queue.add_run(connection, repository_id, run_id, fresh)

    def _was_cut_off(self) -> bool:
        last = self._last_beat
        return last is not None and time.monotonic() - last > self._takeover_seconds / 2

    def _repeat(self, chore: Chore, seconds: float) -> None:
        while not self._stopping.is_set():
            pause = min(seconds, 30)
            try:
                pause = chore() or seconds
            except OUTAGES as error:
                _log.warning("upkeep postponed", cause=str(error))
            except Exception:
                _log.exception("upkeep failed")
                pause = seconds
            self._stopping.wait(pause)
