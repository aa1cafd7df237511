"""Removes what nothing needs any more: orphaned containers, idle caches and old runs."""

import math
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.server.worker import container_label
from app.services.queue import Queue
from app.settings import Settings
from app.store import cluster, events, leases, runs
from app.store.database import Database
from sandbox.checkpoint import Checkpoint
from sandbox.errors import Cancelled
from sandbox.git import FetchLimits
from sandbox.images import ENVIRONMENT_LABEL
from sandbox.sandboxes import OWNER_LABEL, RUN_LABEL, Docker

_DAY = 86_400
CACHE_DAYS = 14
# Longer than GitHub can redeliver, so that every duplicate is still recognised.
EVENT_DAYS = 30
# Temporary files, ours and git's, that a crash can leave behind.
_SCRATCH = (
    "mirrors/*/scratch-*",
    "mirrors/*/objects/*/tmp_*",
    "mirrors/*/objects/pack/.tmp-*",
    "baselines/tmp*",
)
_SCRATCH_SECONDS = 7200
# Runs are deleted in small batches, since on SQLite a webhook waits for each transaction.
_RUNS_AT_ONCE = 20


@dataclass(frozen=True)
class Sweeper:
    settings: Settings
    database: Database
    queue: Queue
    docker: Docker
    deployment: Callable[[], str]  # returns the id on our containers and images

    def sweep_containers(self) -> None:
        """Remove our containers whose run no living worker holds."""
        # Listed before the leases are read, since a lease is always taken before its containers.
        containers = self.docker.engine.containers({OWNER_LABEL: self.deployment()})
        with self.database.read() as connection:
            alive, current = cluster.seconds_since_heartbeat(connection), leases.current(connection)
        held = {container_label(lease) for lease in current if lease.worker in alive}
        for container, labels in containers.items():
            if labels.get(RUN_LABEL) not in held:
                self.docker.engine.remove(container)

    def sweep_storage(self) -> None:
        """Remove old files, rows and images. Files go first, as a full disk allows no commit."""
        now, cache = time.time(), self.settings.data_dir / "cache"
        idle_since = now - CACHE_DAYS * _DAY
        _remove_older(cache, _SCRATCH, now - _SCRATCH_SECONDS)
        _remove_older(cache, ("mirrors/*", "baselines/*"), idle_since)

        expired, removed = now - self.settings.retention_days * _DAY, _RUNS_AT_ONCE
        while removed == _RUNS_AT_ONCE:
            with self.database.write() as connection:
                removed = runs.forget_before(connection, expired, _RUNS_AT_ONCE)
        with self.database.write() as connection:
            events.forget_before(connection, now - EVENT_DAYS * _DAY)
        self.queue.forget_finished(older_than=3600)

        for image in self.docker.engine.images(f"{ENVIRONMENT_LABEL}={self.deployment()}"):
            if image.tagged_at < idle_since:
                self.docker.engine.remove_image(image.id)

    def pack_mirrors(self, stopping: threading.Event) -> None:
        """Pack what runs have written, and what a fetch had no time to."""
        mirrors = self.settings.data_dir / "cache" / "mirrors"
        with suppress(Cancelled):
            for path in [*mirrors.glob("*.git"), *mirrors.glob("*.git/modules/*.git")]:
                Checkpoint(path, FetchLimits(cancelled=stopping)).tidy(math.inf)


def _remove_older(directory: Path, patterns: tuple[str, ...], moment: float) -> None:
    for path in [path for pattern in patterns for path in directory.glob(pattern)]:
        with suppress(FileNotFoundError):  # its owner has just finished with it
            if path.stat().st_mtime < moment:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
