"""The limit on how many containers a process has at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sandbox.errors import SetupFailed, raise_if


@dataclass(frozen=True, eq=False)
class _Claim:
    size: int
    run: str
    # An agent's group stays while its run opens others, so it must leave room for one of them.
    long_lived: bool


class Slots:
    """Gives a group all of its slots at once, in order of arrival."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._changed = threading.Condition()
        self._held: list[_Claim] = []
        self._waiting: list[_Claim] = []

    @contextmanager
    def take(
        self, size: int, run: str, cancelled: threading.Event, *, long_lived: bool = False
    ) -> Iterator[None]:
        claim = _Claim(size, run, long_lived)
        try:
            with self._changed:
                self._waiting.append(claim)
                while not self._is_next(claim):
                    self._refuse_if_hopeless(claim)
                    raise_if(cancelled)
                    self._changed.wait(0.2)
                self._waiting.remove(claim)
                self._held.append(claim)
                self._changed.notify_all()
            yield
        finally:
            with self._changed:
                self._waiting = [other for other in self._waiting if other is not claim]
                self._held = [other for other in self._held if other is not claim]
                self._changed.notify_all()

    def _is_next(self, claim: _Claim) -> bool:
        # One that waits for an agent to finish is passed, since that agent may need those behind.
        first = next((c for c in self._waiting if self._need(c) <= self._limit), None)
        return first is claim and sum(c.size for c in self._held) + claim.size <= self._limit

    def _need(self, claim: _Claim) -> int:
        """Return the limit that would admit it once every short-lived group has closed."""
        staying = [other.size for other in self._held if other.long_lived]
        spare = max([claim.size, *staying]) if claim.long_lived else 0
        return sum(staying) + claim.size + spare

    def _refuse_if_hopeless(self, claim: _Claim) -> None:
        """Raise if it could never fit, or if every run that could make room is itself waiting."""
        alone = claim.size * 2 if claim.long_lived else claim.size
        stuck = {other.run for other in self._waiting if self._need(other) > self._limit}
        no_way_out = all(other.run in stuck for other in self._held if other.long_lived)
        if alone > self._limit or (no_way_out and self._need(claim) > self._limit):
            need = alone if alone > self._limit else self._need(claim)
            raise SetupFailed(
                f"This needs room for {need} containers at once, services included, and the limit "
                f"is {self._limit}. The operator can raise PROOFPATCH_CONTAINERS_PER_WORKER."
            )
