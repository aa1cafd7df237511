"""Fetch a page that policy lists, and never from a private address."""

import re
import ssl
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html.parser import HTMLParser

import httpx

from agent.journal import JSON
from agent.tools.base import OutsideTool, Tool, ToolError
from app.network_tools import addresses

MAX_BYTES = 2_000_000
MAX_REDIRECTS = 5
PAGE_CHARACTERS = 15_000
SECONDS = 30


class FetchUrl(Tool):
    """Fetch a web page as text."""

    tool_name = "fetch_url"
    url: str
    offset: int = 0


@dataclass(frozen=True)
class Fetcher:
    prefixes: Sequence[str]
    resolve: Callable[[str], Sequence[str]] = addresses.resolve
    is_public: Callable[[str], bool] = addresses.is_public

    def __call__(self, arguments: JSON) -> str:
        call = FetchUrl.parse(arguments)
        try:
            text = self._follow(httpx.URL(call.url))
        except (httpx.HTTPError, httpx.InvalidURL, OSError, ValueError) as error:
            raise ToolError(f"Could not fetch {call.url}: {error}") from None
        start = max(call.offset, 0)
        end = start + PAGE_CHARACTERS
        return text[start:end] + (f"\n[Read on from offset {end}.]" if end < len(text) else "")

    def _follow(self, url: httpx.URL) -> str:
        deadline = time.monotonic() + SECONDS
        for _ in range(MAX_REDIRECTS + 1):
            if not addresses.is_listed(url, self.prefixes):
                raise ToolError(f"{url} is not listed. Policy lists: {', '.join(self.prefixes)}.")
            # A transport alone: no proxy, cookie or redirect handling comes between us and the
            # address that was checked.
            with httpx.HTTPTransport(verify=ssl.create_default_context()) as transport:
                response = self._get(transport, url)
                if not response.has_redirect_location:
                    return _text(response, deadline)
            url = url.join(response.headers["location"])
        raise ToolError(f"The page redirects more than {MAX_REDIRECTS} times.")

    def _get(self, transport: httpx.HTTPTransport, url: httpx.URL) -> httpx.Response:
        """Request the URL from an address that was checked, without resolving its name again."""
        host = url.raw_host.decode()
        found = self.resolve(host)
        if not all(map(self.is_public, found)):
            raise ToolError(f"{url.host} has a private address, which is never fetched.")
        headers = {"Host": url.netloc.decode(), "User-Agent": "Proofpatch", "Accept": "*/*"}
        headers["Accept-Encoding"] = "identity"
        extensions = {"sni_hostname": host, "timeout": httpx.Timeout(SECONDS, connect=5).as_dict()}
        failure: Exception = OSError(f"{host} has no address")
        for address in found[:4]:
            pinned = url.copy_with(host=address)
            try:
                return transport.handle_request(
                    httpx.Request("GET", pinned, headers=headers, extensions=extensions)
                )
            except (httpx.ConnectError, httpx.ConnectTimeout) as error:
                failure = error
        raise failure


def fetch_tool(prefixes: Sequence[str]) -> OutsideTool:
    return OutsideTool.like(FetchUrl, f"Only below: {', '.join(prefixes)}", Fetcher(prefixes))


def _text(response: httpx.Response, deadline: float) -> str:
    if not response.is_success:
        raise ToolError(f"The server answered {response.status_code}.")
    body = bytearray()
    for chunk in response.iter_raw():
        body += chunk
        if len(body) >= MAX_BYTES:
            break
        if time.monotonic() > deadline:
            raise ToolError(f"The page took more than {SECONDS} seconds.")
    if b"\0" in body[:8000]:
        raise ToolError("The page is not text.")
    text = body[:MAX_BYTES].decode(response.encoding or "utf-8", errors="replace")
    if "html" in response.headers.get("content-type", ""):
        page = _Page()
        page.feed(text)
        page.close()
        text = re.sub(r"\n(?:[ \t\r]*\n){2,}", "\n\n", "".join(page.parts)).strip()
    return text + (f"\n[Cut at {MAX_BYTES:,} bytes.]" if len(body) >= MAX_BYTES else "")


class _Page(HTMLParser):
    _UNSEEN = ("script", "style", "template", "svg")
    _BLOCK = re.compile(r"p|div|br|li|tr|d[td]|h[1-6]|pre|section|title")

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._unseen = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._unseen += tag in self._UNSEEN
        if self._BLOCK.fullmatch(tag):
            self.parts.append("\n")
        elif tag in ("td", "th"):
            self.parts.append("\t")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._UNSEEN and self._unseen:
            self._unseen -= 1

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.parts.append(data)
