"""Keeps the database and rendering off the event loop, so that they delay no webhook."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import anyio
from starlette.requests import Request
from starlette.responses import Response

T = TypeVar("T")

# Kept low, so that viewers cannot take the database connections that webhooks and runs need.
_AT_ONCE = 4


class Threads:
    def __init__(self) -> None:
        self._limiter = anyio.CapacityLimiter(_AT_ONCE)

    async def run(self, work: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(work, limiter=self._limiter)

    def endpoint(
        self, answer: Callable[[Request], Response]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def in_thread(request: Request) -> Response:
            return await self.run(lambda: answer(request))

        return in_thread
