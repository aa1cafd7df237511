"""Acting as the GitHub App itself: its identity, installations and webhook deliveries."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import httpx
import jwt
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from app.github.connection import (
    RETRY_DELAYS,
    TIMEOUT,
    Connection,
    Json,
    Params,
    paginate,
    read_json,
)
from app.github.errors import GitHubError, GitHubRefused
from app.github.repository import Repository
from app.github.session import Session, Throttle


@dataclass(frozen=True)
class Identity:
    slug: str
    bot_login: str
    html_url: str
    permissions: Mapping[str, str]
    events: tuple[str, ...]


@dataclass(frozen=True)
class Installation:
    id: int
    account: str
    permissions: Mapping[str, str]  # fewer than the App's until the owner accepts new ones
    suspended: bool


@dataclass(frozen=True)
class HookConfig:
    url: str
    has_secret: bool


@dataclass(frozen=True)
class Delivery:
    id: int
    guid: str  # the X-GitHub-Delivery header, which a redelivery keeps
    delivered_at: datetime
    status_code: int  # of the latest attempt; 0 if nothing answered
    attempts: int


class GitHubApp:
    """Calls GitHub as the App. Safe to share between threads. Creating one sends no request."""

    def __init__(
        self,
        app_id: int | str,
        private_key: str,
        api_url: str,
        write_interval: float = 1.0,
        *,
        timeout: float = TIMEOUT,
        retry_delays: Sequence[float] = RETRY_DELAYS,
    ) -> None:
        self._app_id = str(app_id)
        self._key = _load_key(private_key)
        self._write_interval = write_interval
        self._connection = Connection(api_url, timeout, retry_delays)
        self._lock = threading.Lock()
        self._throttles: dict[int, Throttle] = {}
        self._repositories: dict[tuple[int, int], Repository] = {}
        self._bot_login: str | None = None

    def close(self) -> None:
        self._connection.close()

    def repository(self, installation_id: int, repository_id: int) -> Repository:
        """Return a repository's client. On first use it gets a token for that repository only."""

        def mint(scope: Json) -> Any:
            path = f"/app/installations/{installation_id}/access_tokens"
            return read_json(self._send("POST", path, body=scope))

        with self._lock:
            if (installation_id, repository_id) not in self._repositories:
                throttle = self._throttles.setdefault(
                    installation_id, Throttle(self._write_interval)
                )
                session = Session(self._connection, throttle, repository_id, mint, self.bot_login)
                self._repositories[installation_id, repository_id] = Repository(session)
            return self._repositories[installation_id, repository_id]

    def repository_id(self, installation_id: int, full_name: str) -> int | None:
        """Return the repository's id, or None if the installation has no access to that name."""
        scope = {"repositories": [full_name.partition("/")[2]], "permissions": {"metadata": "read"}}
        path = f"/app/installations/{installation_id}/access_tokens"
        try:
            found = read_json(self._send("POST", path, body=scope)).get("repositories", [])
        except GitHubRefused:
            return None
        named = (each for each in found if each["full_name"].lower() == full_name.lower())
        return next((int(each["id"]) for each in named), None)

    def identity(self) -> Identity:
        found = read_json(self._send("GET", "/app"))
        self._bot_login = f"{found['slug']}[bot]"
        return Identity(
            slug=found["slug"],
            bot_login=self._bot_login,
            html_url=found["html_url"],
            permissions=found["permissions"],
            events=tuple(found["events"]),
        )

    def bot_login(self) -> str:
        return self._bot_login or self.identity().bot_login

    def installations(self) -> list[Installation]:
        return [
            Installation(
                id=found["id"],
                account=_account_name(found["account"] or {}),
                permissions=found["permissions"],
                suspended=found["suspended_at"] is not None,
            )
            for found in self._items("/app/installations")
        ]

    def hook_config(self) -> HookConfig:
        found = read_json(self._send("GET", "/app/hook/config"))
        return HookConfig(url=found.get("url", ""), has_secret=bool(found.get("secret")))

    def missed_deliveries(self, since: datetime) -> list[Delivery]:
        """Return the webhooks sent since `since` that no attempt delivered, oldest first."""
        attempts: dict[str, list[Json]] = {}
        for attempt in self._items("/app/hook/deliveries"):  # newest first
            if datetime.fromisoformat(attempt["delivered_at"]) < since.replace(microsecond=0):
                break
            attempts.setdefault(attempt["guid"], []).append(attempt)
        return [
            Delivery(
                id=tries[0]["id"],
                guid=guid,
                delivered_at=datetime.fromisoformat(tries[-1]["delivered_at"]),
                status_code=tries[0]["status_code"],
                attempts=len(tries),
            )
            for guid, tries in sorted(attempts.items(), key=lambda item: item[1][-1]["id"])
            if not any(200 <= attempt["status_code"] < 300 for attempt in tries)
        ]

    def redeliver(self, delivery_id: int) -> None:
        self._send("POST", f"/app/hook/deliveries/{delivery_id}/attempts")

    def _items(self, path: str) -> Iterator[Json]:
        return paginate(lambda page: self._send("GET", path, params=page), {})

    def _send(
        self, method: str, path: str, body: Json | None = None, params: Params | None = None
    ) -> httpx.Response:
        return self._connection.retry(
            lambda: self._connection.send(method, path, self._app_token(), body, params)
        )

    def _app_token(self) -> str:
        now = int(time.time())  # a minute's slack at each end, for clocks that disagree
        claims = {"iat": now - 60, "exp": now + 540, "iss": self._app_id}
        return jwt.encode(claims, self._key, algorithm="RS256")


def _load_key(pem: str) -> RSAPrivateKey:
    try:
        key = load_pem_private_key(pem.encode(), password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, RSAPrivateKey):
        raise GitHubError("The App's private key is not an unencrypted RSA key in PEM form.")
    return key


def _account_name(account: Json) -> str:
    return str(account.get("login") or account.get("slug", ""))  # an enterprise has a slug
