"""The real server, installed on the GitHub stand-in."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from agent.chat import Models
from app.demo.github import StandIn
from app.demo.server_process import ServerProcess, serving_here
from app.policy import Policy
from app.server.server import listen
from app.server.services import Services
from app.settings import load_settings
from app.store import events, leases


@dataclass(frozen=True)
class DemoServer:
    hub: StandIn
    services: Services
    url: str
    separate: ServerProcess | None = None  # which then does the work; `services` only reads

    def is_quiet(self) -> bool:
        """Whether nothing more will happen until a person acts."""
        self.hub.webhooks.flush()
        delivered = len(self.hub.webhooks.deliveries)
        # An event can start a run, and a run's end adds an event, so look at the events twice.
        idle = not (self._has_events() or self._has_runs() or self._has_events())
        self.hub.webhooks.flush()
        return idle and not self._has_runs() and len(self.hub.webhooks.deliveries) == delivered

    def _has_events(self) -> bool:
        with self.services.database.read() as connection:
            return events.count_pending(connection) > 0

    def _has_runs(self) -> bool:
        with self.services.database.read() as connection:
            return bool(leases.runs_needing_jobs(connection))


@contextmanager
def start_demo_server(
    hub: StandIn,
    data_dir: Path,
    *,
    models: Callable[[], Models] | None = None,
    policy: Policy | None = None,
    with_pages: bool = False,
    separately: bool = False,
    image_scope: str = "sample",
    **overrides: Any,
) -> Iterator[DemoServer]:
    """Start a server with the environment's settings, except those of a real App or its data."""
    listener = listen("127.0.0.1", 0)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    hub.app.webhook_url = f"{url}/webhook"
    throw_away = {
        "app_id": str(hub.app_id),
        "private_key": hub.private_key,
        "webhook_secret": hub.webhook_secret,
        "github_url": hub.url,
        "github_api_url": hub.api_url,
        "public_url": url if with_pages else None,
        "allowed_owners": (),
        "signing_key": None,
        "data_dir": data_dir,
        "database_url": None,
        "role": "all",
        "write_interval": 0,
        "drain_seconds": 0,
        "setup_host_network": True,
    }
    settings = load_settings(**(throw_away | overrides))
    build = partial(Services, settings, models=models, policy=policy, image_scope=image_scope)
    services = build()
    separate = ServerProcess(build, listener) if separately else None
    with closing(services), separate.running() if separate else serving_here(services, listener):
        yield DemoServer(hub, services, url, separate)
