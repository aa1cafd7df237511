"""Signed, expiring links to a run's page."""

from dataclasses import dataclass, field
from typing import Literal

import jwt

Scope = Literal["evidence", "trace"]


@dataclass(frozen=True)
class Links:
    public_url: str | None
    secret: bytes = field(repr=False)
    hours: float

    def to_run(self, run_id: str, scope: Scope, issued_at: float) -> str | None:
        if self.public_url is None:
            return None
        claims = {"sub": run_id, "scope": scope, "exp": int(issued_at + self.hours * 3600)}
        return f"{self.public_url}/runs/{run_id}?key={jwt.encode(claims, self.secret, 'HS256')}"

    def scope_of(self, run_id: str, key: str) -> Scope | None:
        """What the key may see of this run. None if it is forged, expired or for another run."""
        try:
            claims = jwt.decode(
                key, self.secret, ["HS256"], subject=run_id, options={"require": ["exp", "sub"]}
            )
        except (jwt.InvalidTokenError, UnicodeError):
            return None
        return "trace" if claims.get("scope") == "trace" else "evidence"
