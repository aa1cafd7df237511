"""Everything that a server's parts share."""

import threading
from collections.abc import Callable
from functools import cached_property, partial

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agent.chat import Models
from app.github.app import GitHubApp
from app.github.errors import GitHubUnavailable
from app.github.repository import Repository
from app.keys import Credentials, derive, read_credentials, signing_key, store_credentials
from app.links import Links
from app.network_tools.remote import mcp_servers
from app.policy import Policy, capped
from app.runs.from_settings import configured_sandboxes, connect_models, operator_policy
from app.runs.run import Place
from app.services.mirrors import Mirrors
from app.services.queue import Queue
from app.settings import Settings
from app.store import cluster
from app.store.database import Database


class NotSetUp(GitHubUnavailable):
    """Work waits for the App's credentials as it would for GitHub."""


class Services:
    """Making one checks the settings, and reaches nothing."""

    def __init__(
        self,
        settings: Settings,
        *,
        models: Callable[[], Models] | None = None,
        policy: Policy | None = None,
        image_scope: str | None = None,
    ) -> None:
        self.settings = settings
        self.credentials = read_credentials(settings)
        self.database = Database(settings)
        self.queue = Queue(self.database, settings)
        self.mirrors = Mirrors(settings.data_dir / "cache" / "mirrors", settings.repository_mb)
        self.operator_policy = operator_policy(settings)
        # Stands in for every repository's file: a demo's --config.
        self.fixed_policy = policy
        self.mcp_servers = mcp_servers(settings)
        self.models = models or partial(connect_models, settings)
        self.sandboxes = configured_sandboxes(settings)
        # Only for a demo, whose one repository keeps its environments from one server to the next.
        self.image_scope = image_scope
        self._lock = threading.Lock()
        self._github: GitHubApp | None = None

    def register(self, credentials: Credentials) -> None:
        """Store the credentials that set-up obtained, and start using them."""
        store_credentials(self.settings, credentials)
        self.credentials = read_credentials(self.settings)

    @property
    def github(self) -> GitHubApp:
        with self._lock:
            if self._github is None:
                app_id, key = self._app()
                settings = self.settings
                self._github = GitHubApp(app_id, key, settings.api_url, settings.write_interval)
            return self._github

    def repository(self, place: Place) -> Repository:
        return self.github.repository(place.installation_id, place.repository_id)

    def policy_in_force(self, read_file: Callable[[], Policy]) -> Policy:
        """A repository's policy under the operator's cap. A demo's own replaces it unread."""
        fixed, floor = self.fixed_policy, self.operator_policy
        return fixed if fixed and floor is None else capped(fixed or read_file(), floor)

    @cached_property
    def signing_key(self) -> Ed25519PrivateKey:
        return signing_key(self.settings, self._app()[1])

    @cached_property
    def links(self) -> Links:
        secret = derive(self.signing_key.private_bytes_raw(), "links")
        return Links(self.public_url, secret, self.settings.link_hours)

    @property
    def public_url(self) -> str | None:
        """The setting, or else the address that set-up was given."""
        return self.settings.public_url or self.credentials.public_url

    @cached_property
    def deployment(self) -> str:
        """Labels our containers, so that the sweep never touches another server's."""
        with self.database.write() as connection:
            return cluster.deployment_id(connection)

    def close(self) -> None:
        if self._github:
            self._github.close()
        self.database.close()

    def _app(self) -> tuple[str, str]:
        app_id, key = self.credentials.app_id, self.credentials.private_key
        if not app_id or not key:
            raise NotSetUp("The GitHub App is not set up yet.")
        return app_id, key
