"""Webhooks that a test can delay, reorder, duplicate or lose."""

import random

from app.demo.github.state import App
from app.demo.github.webhooks import Webhook, Webhooks


class UnreliableWebhooks(Webhooks):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self._held: list[Webhook] | None = None

    def hold(self) -> None:
        """Keep new webhooks back until `release` or `drop`."""
        with self._lock:
            self._held = self._held or []

    def release(self, *, shuffle: int | None = None, duplicate: bool = False) -> None:
        """Send what was held: twice if asked, and in an order seeded by `shuffle`."""
        with self._lock:
            held, self._held = (self._held or []) * (2 if duplicate else 1), None
            if shuffle is not None:
                random.Random(shuffle).shuffle(held)
            for webhook in held:
                super()._enqueue(webhook)

    def drop(self) -> None:
        """Lose what was held. As on GitHub, each is listed as a failed delivery."""
        with self._lock:
            held, self._held = self._held or [], None
        for webhook in held:
            self._record(webhook, 0, redelivery=False)

    def _enqueue(self, webhook: Webhook) -> None:
        with self._lock:
            if self._held is None:
                super()._enqueue(webhook)
            else:
                self._held.append(webhook)
