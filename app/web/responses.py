"""Pages, their static files, and the headers that every answer carries."""

import hashlib
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qsl

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

import templates
from app.web.prose import phrase, prose
from templates.inert import visible

_ASSETS = {"site.css": "text/css", "live.js": "text/javascript", "icon.svg": "image/svg+xml"}
_MAX_FORM_BYTES = 8_192


def content_policy(form_targets: str = "'self'") -> str:
    return (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        f"connect-src 'self'; base-uri 'none'; frame-ancestors 'none'; form-action {form_targets}"
    )


_HEADERS = {
    "content-security-policy": content_policy(),
    # A run link's secret key is part of its address, and a run's page shows private code.
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "x-robots-tag": "noindex",
}


class SafeHeaders:
    """Adds each header that an answer has not set for itself."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await self._app(scope, receive, send_with_headers)


def html(name: str, /, **values: Any) -> str:
    """Render a page's template, and spell out any character that hides or reorders text."""
    helpers = {"prose": prose, "phrase": phrase, "when": _when}
    text = templates.render(f"pages/{name}.html.j2", **helpers, **values)
    return visible(text.replace("\x1b", "\\x1b"))


def page(request: Request, name: str, /, status: int = 200, **values: Any) -> HTMLResponse:
    # Links are relative, so that a proxy can serve the site under any path.
    root = "../" * (request.scope["path"].count("/") - 1) or "./"
    return HTMLResponse(html(name, root=root, version=_assets_version(), **values), status)


def asset(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _ASSETS:
        raise HTTPException(404)
    headers = {"Cache-Control": "public, max-age=86400"}
    return Response(_read_asset(name), media_type=_ASSETS[name], headers=headers)


async def read_form(request: Request) -> dict[str, str]:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_FORM_BYTES:
            raise HTTPException(413, "The form is too large.")
    return {name: value.strip() for name, value in parse_qsl(body.decode(errors="replace"))}


@cache
def _read_asset(name: str) -> bytes:
    return files("templates").joinpath("pages", "static", name).read_bytes()


@cache
def _assets_version() -> str:
    return hashlib.sha256(b"".join(map(_read_asset, _ASSETS))).hexdigest()[:10]


def _when(moment: datetime | float) -> str:
    at = moment if isinstance(moment, datetime) else datetime.fromtimestamp(moment, UTC)
    return f"{at.day} {at:%b %Y, %H:%M} UTC".replace(" ", "\N{NO-BREAK SPACE}")
