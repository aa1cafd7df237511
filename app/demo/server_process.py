"""The real server in a process of its own, so that a demo can kill it and start another."""

import logging
import multiprocessing
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from multiprocessing.connection import Connection

from app.errors import ExplainedError
from app.logs import configure_logs
from app.server.server import Backend, serving
from app.server.services import Services
from app.web.site import build_site

_CLOSING_SECONDS = 15


def serving_here(services: Services, listener: socket.socket) -> AbstractContextManager[None]:
    site = build_site(services.settings, services.database, services.queue, services.registration)
    return serving(Backend(services), site, listener)


class ServerProcess:
    """The listener stays open here, so a webhook that comes between two processes waits."""

    def __init__(self, services: Callable[[], Services], listener: socket.socket) -> None:
        self._services = services
        self._listener = listener

    @contextmanager
    def running(self) -> Iterator[None]:
        with closing(self._listener):
            self._start()
            try:
                yield
            finally:
                self._pipe.close()
                self._process.join(_CLOSING_SECONDS)
                self._process.kill()

    def restart(self) -> tuple[int | None, int | None]:
        """Kill the server as a crash would, and start another. Returns the two process ids."""
        killed = self._process
        killed.kill()
        killed.join()
        self._pipe.close()
        self._start()
        return killed.pid, self._process.pid

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        arguments = (self._services, self._listener, theirs)
        self._process = context.Process(target=_serve, args=arguments)
        with theirs:
            self._process.start()
        try:
            self._pipe.recv()
        except EOFError:
            raise ExplainedError("The server did not start. Its error is above.") from None


def _serve(services: Callable[[], Services], listener: socket.socket, pipe: Connection) -> None:
    """Serves until the demo closes its end of the pipe, which it also does by dying."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    configure_logs("text", logging.ERROR)
    with serving_here(services(), listener), suppress(EOFError):
        pipe.send("ready")
        pipe.recv()
