"""`proofpatch serve`: receive webhooks and work on runs until told to stop."""

import secrets
import signal
import threading
import time
from typing import Annotated

import typer

from app.local.exits import DONE, INTERRUPTED, Result


def serve(
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="P", help="The port to listen on.")] = 8000,
) -> Result:
    """Run the GitHub App."""
    import structlog

    from app.logs import configure_logs
    from app.server.server import Backend, exit_by_deadline, listen, serving
    from app.server.services import Services
    from app.settings import load_settings
    from app.web.setup import needs_setup
    from app.web.site import build_site

    settings = load_settings()
    configure_logs(settings.log_format)
    log = structlog.get_logger(__name__)
    services = Services(settings)
    registration = services.registration

    stopping, received = threading.Event(), []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C does not wait

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    listener = listen(host, port)
    port = listener.getsockname()[1]
    unclaimed = needs_setup(registration.credentials) and settings.role != "worker"
    setup_key = secrets.token_hex(20) if unclaimed else None
    backend = Backend(services)
    site = build_site(
        settings, services.database, services.queue, registration, setup_key, stopping
    )
    with serving(backend, site, listener):
        log.info("listening", host=host, port=port, role=settings.role, worker=backend.worker.name)
        if setup_key:
            link = f"{settings.public_url or _local_address(host, port)}/setup?key={setup_key}"
            print(f"To create the GitHub App, open this one-time link:\n\n  {link}\n", flush=True)
        elif not registration.credentials.complete:
            log.warning("the App's credentials are incomplete; `proofpatch doctor` says how")
        # Python runs the handler only once this thread wakes, and a signal may wake another.
        while not received:
            time.sleep(0.1)
        stopping.set()
        log.info("draining", seconds=settings.drain_seconds)
        status = INTERRUPTED if received[0] == signal.SIGINT else DONE
        exit_by_deadline(settings, status)
    return Result({}, status)


def _local_address(host: str, port: int) -> str:
    name = "localhost" if host in ("", "0.0.0.0", "::") else host
    return f"http://[{name}]:{port}" if ":" in name else f"http://{name}:{port}"
