"""The real server, installed on the GitHub stand-in."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from agent.chat import Models
from app.demo.github import StandIn
from app.demo.separate import SeparateServer
from app.policy import Policy
from app.server.backend import Backend
from app.server.server import listen, serving
from app.server.services import Services
from app.settings import load_settings
from app.store import events, runs
from app.store.tables import runs as runs_table
from app.web.site import build_site


@dataclass(frozen=True)
class DemoServer:
    hub: StandIn
    backend: Backend
    url: str
    separate: SeparateServer | None = None  # which then does the work, while `backend` only reads

    @property
    def services(self) -> Services:
        return self.backend.services

    def is_quiet(self) -> bool:
        """Nothing more will happen until a person acts."""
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
            moving = runs_table.c.state.in_(["new", "queued", "running"])
            return bool(runs.find(connection, moving, limit=1))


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
    """The environment's settings apply, except any that point at a real App or its data."""
    listener = listen("127.0.0.1", 0)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    hub.webhook_url = f"{url}/webhook"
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
    services = partial(Services, settings, models=models, policy=policy, image_scope=image_scope)
    backend = Backend(services())
    if separately:
        server = SeparateServer(services, listener)
        with closing(backend.services), server.running():
            yield DemoServer(hub, backend, url, server)
    else:
        with serving(backend, build_site(backend.services), listener):
            yield DemoServer(hub, backend, url)
