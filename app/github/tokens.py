"""Caches an installation token for as long as it can be used."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from app.github.connection import Json

_EXPIRY_MARGIN = 300.0
# GitHub can refuse a new token for a few seconds, until all of its servers know it.
_PROPAGATION_SECONDS = 30.0


@dataclass
class Token:
    secret: str = field(repr=False)
    good_until: float
    minted_at: float = field(default_factory=time.monotonic)
    has_worked: bool = False

    @property
    def may_be_too_new(self) -> bool:
        return not self.has_worked and time.monotonic() - self.minted_at < _PROPAGATION_SECONDS


class Tokens:
    """Holds one token at a time. Safe to share between threads."""

    def __init__(self, mint: Callable[[], Json]) -> None:
        self._mint = mint
        self._lock = threading.Lock()
        self._token: Token | None = None

    def current(self, refused: Token | None = None) -> Token:
        """Return the cached token, or a new one if that is about to expire or is `refused`."""
        with self._lock:
            token = self._token
            if token is None or token is refused or time.time() >= token.good_until:
                minted = self._mint()
                expiry = datetime.fromisoformat(minted["expires_at"]).timestamp()
                token = self._token = Token(minted["token"], expiry - _EXPIRY_MARGIN)
            return token
