"""Starts and stops everything behind the web server."""

import math
import secrets
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from app.github_host.host import GitHubHost
from app.server.inbox import Inbox
from app.server.services import Services
from app.server.sweep import Sweeper
from app.server.upkeep import Upkeep
from app.server.worker import Worker
from app.settings import PREFIX, BadSettings

# After the drain, the time for stopped runs to remove their containers and go back in the queue.
PUT_DOWN_SECONDS = 5


class Backend:
    def __init__(self, services: Services) -> None:
        self.services = services
        settings, database, queue = services.settings, services.database, services.queue
        registration, mirrors, policies = services.registration, services.mirrors, services.policies
        name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        open_host = partial(GitHubHost, database, registration, mirrors, policies)
        self.worker = Worker(
            name, database, queue, mirrors, open_host, services.resources, settings.outage_seconds
        )
        self.inbox = Inbox(settings, database, queue, registration, policies, self.worker.draining)
        docker = services.sandboxes.docker
        self.sweeper = Sweeper(settings, database, queue, docker, lambda: services.deployment)
        self.upkeep = Upkeep(self.worker, registration, self.sweeper, settings.takeover_seconds)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Open the database and the queue. Call `upkeep.start` once webhooks can be received."""
        services, registration = self.services, self.services.registration
        if services.settings.role != "all" and services.database.file:
            raise BadSettings(f"{PREFIX}ROLE needs a Postgres {PREFIX}DATABASE_URL.")
        if registration.credentials.app_id and registration.credentials.private_key:
            _ = registration.github, registration.signing_key  # so that a bad key stops the start
        with ExitStack() as stack:
            stack.enter_context(closing(services))
            stack.enter_context(services.database.as_only_server())
            services.database.migrate()
            if services.settings.role != "web":
                self.upkeep.beat()  # known to the others before it can hold a job
            stack.callback(self.upkeep.stop)
            stack.callback(services.queue.close, 0)
            services.queue.open(self.worker.name, self.inbox.work_through, self.worker.drive)
            yield

    def drain(self) -> None:
        """Runs stop at the end of their stage, or when time is up, and go back in the queue."""
        seconds = self.services.settings.drain_seconds
        self.worker.draining.set()
        time_up = threading.Timer(seconds, self.worker.stop_all)
        time_up.start()
        try:
            self.services.queue.close(math.ceil(seconds) + PUT_DOWN_SECONDS)
        finally:
            time_up.cancel()
