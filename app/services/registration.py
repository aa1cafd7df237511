"""The GitHub App's credentials, and the client, signing key and links that are made from them."""

import threading
from functools import cached_property

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from app.github.app import GitHubApp
from app.github.errors import GitHubUnavailable
from app.github.repository import Repository
from app.keys import Credentials, derive, read_credentials, signing_key, store_credentials
from app.links import Links
from app.runs.run import Place
from app.settings import Settings


class NotSetUp(GitHubUnavailable):
    """The App has no credentials yet. Work waits for them as it does through a GitHub outage."""


class Registration:
    """Each part is made on first use, since a server can start before its App is set up."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.credentials = read_credentials(settings)
        self._lock = threading.Lock()
        self._github: GitHubApp | None = None

    def register(self, credentials: Credentials) -> None:
        """Store the credentials that set-up obtained, and start using them."""
        store_credentials(self._settings, credentials)
        self.credentials = read_credentials(self._settings)

    @property
    def github(self) -> GitHubApp:
        with self._lock:
            if self._github is None:
                api_url, interval = self._settings.api_url, self._settings.write_interval
                self._github = GitHubApp(*self._id_and_key(), api_url, interval)
            return self._github

    def repository(self, place: Place) -> Repository:
        return self.github.repository(place.installation_id, place.repository_id)

    @cached_property
    def signing_key(self) -> Ed25519PrivateKey:
        return signing_key(self._settings, self._id_and_key()[1])

    @cached_property
    def links(self) -> Links:
        secret = derive(self.signing_key.private_bytes_raw(), "links")
        return Links(self.public_url, secret, self._settings.link_hours)

    @property
    def public_url(self) -> str | None:
        """The setting, or else the address that set-up was given."""
        return self._settings.public_url or self.credentials.public_url

    def close(self) -> None:
        if self._github:
            self._github.close()

    def _id_and_key(self) -> tuple[str, str]:
        app_id, key = self.credentials.app_id, self.credentials.private_key
        if not app_id or not key:
            raise NotSetUp("The GitHub App is not set up yet.")
        return app_id, key
