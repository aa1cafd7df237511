"""Signed webhooks, sent in the background."""

import hashlib
import hmac
import itertools
import json
import queue
import threading
import uuid
import zlib
from dataclasses import dataclass, field
from datetime import datetime

import httpx

from app.demo.github.state import App, Json, now

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Webhook:
    guid: str
    event: str
    action: str | None
    installation_id: int | None
    repository_id: int | None
    packed: bytes = field(repr=False)  # compressed, as a long run keeps many thousands

    @property
    def body(self) -> bytes:
        return zlib.decompress(self.packed)

    @property
    def payload(self) -> Json:
        return dict(json.loads(self.body))


@dataclass(frozen=True)
class Delivery:
    id: int
    webhook: Webhook
    status_code: int  # 0 if nothing answered
    redelivery: bool
    delivered_at: datetime


class Webhooks:
    def __init__(self, app: App) -> None:
        self.deliveries: list[Delivery] = []  # every attempt, oldest first
        self._app = app
        self._lock = threading.Lock()
        self._ids = itertools.count(2**60)
        self._queue: queue.Queue[tuple[Webhook, bool] | None] = queue.Queue()
        self._stopping = False
        self._sender = threading.Thread(target=self._work, name="stand-in webhooks", daemon=True)

    def start(self) -> None:
        self._sender.start()

    def stop(self) -> None:
        self._stopping = True
        self._queue.put(None)
        self._sender.join()

    def send(self, event: str, payload: Json) -> None:
        webhook = Webhook(
            guid=str(uuid.uuid4()),
            event=event,
            action=payload.get("action"),
            installation_id=payload.get("installation", {}).get("id"),
            repository_id=payload.get("repository", {}).get("id"),
            packed=zlib.compress(json.dumps(payload).encode(), 1),
        )
        self._enqueue(webhook)

    def redeliver(self, webhook: Webhook) -> None:
        self._queue.put((webhook, True))

    def flush(self) -> None:
        """Wait until every queued webhook has been attempted."""
        self._queue.join()

    def _enqueue(self, webhook: Webhook) -> None:
        self._queue.put((webhook, False))

    def _work(self) -> None:
        # Plain HTTP on loopback needs no certificates, and loading them is slow.
        with httpx.Client(timeout=10, trust_env=False, verify=False) as client:
            while item := self._queue.get():
                webhook, redelivery = item
                status = 0 if self._stopping else self._post(client, webhook)
                self._record(webhook, status, redelivery)
                self._queue.task_done()
        self._queue.task_done()

    def _post(self, client: httpx.Client, webhook: Webhook) -> int:
        body = webhook.body
        digest = hmac.new(self._app.webhook_secret.encode(), body, hashlib.sha256).hexdigest()
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/stand-in",
            "X-GitHub-Event": webhook.event,
            "X-GitHub-Delivery": webhook.guid,
            "X-Hub-Signature-256": f"sha256={digest}",
            "Connection": "close",
        }
        try:
            url = httpx.URL(self._app.webhook_url or "")
            if url.host not in _LOOPBACK:  # whatever a manifest says, nothing leaves this machine
                return 0
            return client.post(url, content=body, headers=headers).status_code
        except (httpx.HTTPError, httpx.InvalidURL):
            return 0

    def _record(self, webhook: Webhook, status: int, redelivery: bool) -> None:
        with self._lock:
            self.deliveries.append(Delivery(next(self._ids), webhook, status, redelivery, now()))
