"""Builds a server's parts from its settings. Only the code that starts a server sees them all."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

from agent.chat import Models
from app.github_host.related import open_related
from app.network_tools.remote import mcp_servers
from app.network_tools.tools import outside_tools
from app.policy import Policy
from app.runs.from_settings import configured_sandboxes, connect_models, operator_policy
from app.runs.resources import Resources
from app.runs.run import Run
from app.services.mirrors import Mirrors
from app.services.policies import Policies
from app.services.queue import Queue
from app.services.registration import Registration
from app.settings import Settings
from app.store import cluster, runs
from app.store.database import Database
from verifier.checks.baseline import DirectoryBaselines

_DAY = 86_400


class Services:
    """Making one checks the settings, and opens no connection."""

    def __init__(
        self,
        settings: Settings,
        *,
        models: Callable[[], Models] | None = None,
        policy: Policy | None = None,
        image_scope: str | None = None,
    ) -> None:
        self.settings = settings
        self.registration = Registration(settings)
        self.database = Database(settings)
        self.queue = Queue(self.database, settings)
        self.mirrors = Mirrors(settings.data_dir / "cache" / "mirrors", settings.repository_mb)
        self.policies = Policies(operator_policy(settings), policy)
        self.mcp_servers = mcp_servers(settings)
        self.models = models or partial(connect_models, settings)
        self.sandboxes = configured_sandboxes(settings)
        # Only a demo sets this, so that its repository's images are reused by the next demo.
        self.image_scope = image_scope

    def resources(self, run: Run, label: str, cancelled: threading.Event) -> Resources:
        """What the pipeline needs for this run. Its containers carry `label`."""
        repository_id = run.place.repository_id

        def spent_today() -> float:
            with self.database.read() as connection:
                return runs.dollars_since(connection, repository_id, time.time() - _DAY)

        sandboxes = replace(
            self.sandboxes,
            scope=self.image_scope or f"{self.deployment}/{repository_id}",
            owner=self.deployment,
            run=label,
            cancelled=cancelled,
        )
        related = partial(open_related, self.registration, self.mirrors, run, cancelled)
        return Resources(
            sandboxes=sandboxes,
            models=self.models,
            baselines=DirectoryBaselines(self.settings.data_dir / "cache" / "baselines"),
            outside=lambda policy: outside_tools(policy.tools, related, self.mcp_servers),
            spent_today=spent_today,
            signing_key=self.registration.signing_key,
            operator_policy=self.policies.operator,
        )

    @cached_property
    def deployment(self) -> str:
        """The id on our containers and images, so that the sweep spares another deployment's."""
        with self.database.write() as connection:
            return cluster.deployment_id(connection)

    def close(self) -> None:
        self.registration.close()
        self.database.close()
