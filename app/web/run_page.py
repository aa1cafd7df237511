"""The run page, its live updates and its downloads."""

import asyncio
import threading
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlencode

import sqlalchemy as sa
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from app.links import Scope
from app.runs.host import bundle_name, fullest
from app.runs.run import Run
from app.services.outages import DATABASE_OUTAGES
from app.store.database import Database
from app.store.overview import Summary, find_run
from app.store.records import read_document, read_entries
from app.web.access import Access
from app.web.live import END, UNSHOWN_KINDS, Event, Follower
from app.web.responses import page
from app.web.run_view import read_candidate, read_regions, version_of
from app.web.threads import Threads
from app.web.trace_view import Trace

_POLL_SECONDS = 0.4


class BadLink(Exception):
    """The link is forged, expired or for a run that is not stored. The page never says which."""


@dataclass(frozen=True)
class RunPages:
    database: Database
    access: Access
    threads: Threads
    stopping: threading.Event

    def routes(self) -> list[Route]:
        in_thread = self.threads.endpoint
        return [
            Route("/runs/{id}", in_thread(self.show)),
            Route("/runs/{id}/updates", in_thread(self.updates)),
            Route("/runs/{id}/events", in_thread(self.follow)),
            Route("/runs/{id}/patch", in_thread(self.patch)),
            Route("/runs/{id}/bundle", in_thread(self.bundle)),
        ]

    def show(self, request: Request) -> Response:
        scope, query, trace = self._scope(request), _query(request), Trace()
        with self.database.read() as connection:
            summary, run = _find(connection, request)
            regions = read_regions(connection, summary, run, scope, query)
            if scope == "trace":
                for entry in read_entries(connection, run.id, without=UNSHOWN_KINDS):
                    trace.add(entry)
        return page(
            request,
            "run/page",
            run=run,
            summary=summary,
            scope=scope,
            query=query,
            regions=regions,
            items=trace.items,
            cursor={"after": trace.seq, "version": version_of(summary, run)},
            operator=self.access.is_operator(request),
        )

    def updates(self, request: Request) -> Response:
        """The page polls this. A stream for each tab would use up the browser's six connections."""
        scope, given = self._scope(request), request.query_params
        after, version = entry_number(given.get("after", "")), given.get("version", "")
        follower = Follower(request.path_params["id"], scope, _query(request), after, version)
        with self.database.read() as connection:
            _find(connection, request)
            news = follower.news(connection)
        cursor = {"after": follower.after, "version": follower.version}
        return JSONResponse({"scope": scope, "cursor": cursor, **news.as_json()})

    def follow(self, request: Request) -> Response:
        from sse_starlette import EventSourceResponse

        if self.stopping.is_set():
            raise HTTPException(503, "The server is stopping.")
        scope = self._scope(request)
        with self.database.read() as connection:
            _, run = _find(connection, request)
        after = request.headers.get("last-event-id") or request.query_params.get("after", "")
        follower = Follower(run.id, scope, _query(request), entry_number(after))

        def news() -> list[Event]:
            if self.access.scope(request) != scope:
                return [{"event": "expired", "data": "expired"}, END]
            with self.database.read() as connection:
                return follower.news(connection).as_events()

        async def events() -> AsyncIterator[Event]:
            with suppress(*DATABASE_OUTAGES):  # the client reconnects, and resumes
                while not self.stopping.is_set():
                    for event in await self.threads.run(news):
                        yield event
                        if event is END:
                            return
                    await asyncio.sleep(_POLL_SECONDS)

        return EventSourceResponse(events(), send_timeout=30)

    def patch(self, request: Request) -> Response:
        scope = self._scope(request)
        with self.database.read() as connection:
            _, run = _find(connection, request)
            patch = read_candidate(connection, run, scope).patch
        return _download(patch, f"proofpatch-{run.id}.patch")

    def bundle(self, request: Request) -> Response:
        scope = self._scope(request)
        with self.database.read() as connection:
            _, run = _find(connection, request)
            signed = read_candidate(connection, run, scope).signed
            read = partial(read_document, connection, run.id)
            bundle = fullest(read, bundle_name(run)) if signed else None
        return _download(bundle, f"proofpatch-{run.id}.bundle.json")

    def _scope(self, request: Request) -> Scope:
        if scope := self.access.scope(request):
            return scope
        raise BadLink


def entry_number(text: str) -> int:
    if text and not (text.isascii() and text.isdigit() and len(text) < 10):
        raise HTTPException(400, "after: It should be the number of an entry.")
    return int(text or 0)


def _find(connection: sa.Connection, request: Request) -> tuple[Summary, Run]:
    if found := find_run(connection, request.path_params["id"]):
        return found
    raise BadLink


def _query(request: Request) -> str:
    key = request.query_params.get("key")
    return f"?{urlencode({'key': key})}" if key else ""


def _download(data: bytes | None, name: str) -> Response:
    if not data:
        raise HTTPException(404, "This run has no such file, or this link does not open it.")
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(data, media_type="application/octet-stream", headers=headers)
