"""Starts and stops a server: the site on a socket, and the backend that works behind it."""

import math
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from app.github_host.host import GitHubHost
from app.handlers.context import EventContext
from app.server.inbox import Inbox
from app.server.services import Services
from app.server.sweep import Sweeper
from app.server.upkeep import Upkeep
from app.server.worker import Worker
from app.settings import PREFIX, BadSettings, Settings

# How long the runs that a drain stops get to remove their containers and go back in the queue.
_RELEASE_SECONDS = 5
_CLOSING_SECONDS = 4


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
        context = partial(EventContext, settings, database, queue, registration, policies)
        self.inbox = Inbox(settings, database, queue, registration, context, self.worker.draining)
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
                self.upkeep.record_heartbeat()  # others must know of a worker before its first job
            stack.callback(self.upkeep.stop)
            stack.callback(services.queue.close, 0)
            services.queue.open(self.worker.name, self.inbox.handle_events, self.worker.drive)
            yield

    def drain(self) -> None:
        """Stop each run at the end of its stage, or when time is up, and requeue it."""
        seconds = self.services.settings.drain_seconds
        self.worker.draining.set()
        time_up = threading.Timer(seconds, self.worker.stop_all)
        time_up.start()
        try:
            self.services.queue.close(math.ceil(seconds) + _RELEASE_SECONDS)
        finally:
            time_up.cancel()


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, OverflowError) as error:
        raise BadSettings(f"Cannot listen on {host}:{port}: {error}") from error
    # Accepted connections inherit this. Without it, each response waits 40 ms for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def exit_by_deadline(settings: Settings, status: int) -> None:
    """End the process after the drain even if a thread hangs. Runs resume from the database."""
    seconds = settings.drain_seconds + _RELEASE_SECONDS + _CLOSING_SECONDS
    deadline = threading.Timer(seconds, os._exit, [status])
    deadline.daemon = True
    deadline.start()


@contextmanager
def serving(backend: Backend, site: ASGIApp, listener: socket.socket) -> Iterator[None]:
    """Serve until the block ends. The site stops last, so it takes webhooks while runs drain."""
    # There is no access log, because a run link's secret key is part of its address.
    config = uvicorn.Config(
        site, log_config=None, access_log=False, lifespan="off", timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="web", daemon=True)
    with listener, backend.running():
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        if backend.services.settings.role != "web":
            backend.upkeep.start()
        try:
            yield
        finally:
            backend.drain()
            server.should_exit = True
            thread.join()
