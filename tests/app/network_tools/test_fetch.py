"""Names resolve to two loopback servers of our own. One of them plays a public host."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from httpx import URL

from agent.policy import ToolsPolicy
from agent.tools.base import ToolError
from app.network_tools.addresses import is_listed, is_public
from app.network_tools.fetch import MAX_BYTES, Fetcher
from app.network_tools.tools import outside_tools

PUBLIC, PRIVATE = "127.0.0.1", "127.0.0.2"
PAGES = {
    "/docs/page": b"<script>x()</script><h1>Caf\xc3\xa9</h1><!-- hidden --><p>a &lt; b</p>",
    "/docs/image": b"\x89PNG\0\0",
    "/docs/long": b"x" * (MAX_BYTES + 1),
}


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.hits.append((self.headers["Host"], self.path))
        path, _, target = self.path.partition("?")
        self.send_response(302 if path == "/docs/go" else 200 if path in PAGES else 404)
        self.send_header("Location", target or "/docs/go")
        self.send_header("Content-Type", "text/html" if path == "/docs/page" else "text/plain")
        self.end_headers()
        self.wfile.write(PAGES.get(path, b""))

    def log_message(self, *_):
        pass


@contextmanager
def serving(address, port=0):
    with ThreadingHTTPServer((address, port), Site) as server:
        server.hits = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class Web:
    def __init__(self, public):
        self.public = public
        self.names = {"docs.test": [[PUBLIC]], "inner.test": [[PRIVATE]]}
        self.docs = f"http://docs.test:{public.server_port}/docs"
        self.inner = f"http://inner.test:{public.server_port}/docs"

    def resolve(self, host):
        answers = self.names[host]
        return answers.pop(0) if len(answers) > 1 else answers[0]

    def fetch(self, url, **more):
        fetcher = Fetcher([self.docs, self.inner], self.resolve, lambda address: address == PUBLIC)
        return fetcher({"url": url, **more})


@pytest.fixture
def web():
    with serving(PUBLIC) as public, serving(PRIVATE, public.server_port) as private:
        yield Web(public)
        assert private.hits == []


def test_a_listed_page_comes_back_as_text(web):
    assert web.fetch(f"{web.docs}/go?/docs/page") == "Café\na < b"
    assert web.public.hits[-1] == (f"docs.test:{web.public.server_port}", "/docs/page")


def test_a_long_page_is_read_in_parts_and_cut(web):
    assert web.fetch(f"{web.docs}/long").endswith("x\n[Read on from offset 15000.]")
    assert web.fetch(f"{web.docs}/long", offset=MAX_BYTES - 1) == "x\n[Cut at 2,000,000 bytes.]"


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("{inner}/page", "private address"),
        ("{docs}/go?{inner}/page", "private address"),
        ("{docs}/go?/admin", "not listed"),
        ("{docs}/go", "redirects more than 5 times"),
        ("{docs}/missing", "answered 404"),
        ("{docs}/image", "not text"),
        ("docs.test/docs", "not listed"),
        ("http://docs.test:port/", "Could not fetch"),
    ],
)
def test_refusals_name_their_cause(web, url, problem):
    with pytest.raises(ToolError, match=problem):
        web.fetch(url.format(docs=web.docs, inner=web.inner))


def test_a_name_cannot_change_between_check_and_connection(web):
    web.names["docs.test"] = [[PUBLIC], [PRIVATE]]
    assert web.fetch(f"{web.docs}/page").startswith("Café")
    web.names["docs.test"] = [[PUBLIC], [PRIVATE]]
    with pytest.raises(ToolError, match="private address"):
        web.fetch(f"{web.docs}/go?/docs/page")


def test_one_private_address_among_public_ones_is_enough(web):
    web.names["docs.test"] = [[PUBLIC, PRIVATE]]
    with pytest.raises(ToolError, match="private address"):
        web.fetch(f"{web.docs}/page")


def test_the_tool_as_shipped_refuses_loopback(web):
    root = f"http://{PUBLIC}:{web.public.server_port}/"
    [tool] = outside_tools(ToolsPolicy(urls=[root]))
    with pytest.raises(ToolError, match="private address"):
        tool.run({"url": f"{root}docs/page"})
    assert web.public.hits == []


def test_there_are_no_outside_tools_by_default():
    assert outside_tools(ToolsPolicy(), lambda name: None) == []


def test_addresses_are_classified_without_contacting_them():
    private = "0.0.0.0 10.0.0.1 100.64.0.1 127.0.0.1 169.254.0.1 172.16.0.1 192.168.0.1 224.0.0.1"
    private += " :: ::1 fe80::1 fd00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::a00:1"
    assert [address for address in private.split() if is_public(address)] == []
    assert all(map(is_public, ["11.0.0.1", "2600::1", "64:ff9b::b00:1"]))


@pytest.mark.parametrize(
    ("url", "listed"),
    [
        ("https://docs.test/3", True),
        ("https://DOCS.test:443/3/library?q=1#top", True),
        ("https://a.b.wiki.test/any", True),
        ("https://docs.test/30", False),
        ("https://docs.test/3/../2", False),
        ("https://docs.test/3/%2e%2e/2", False),
        ("https://docs.test/3/..%252f2", False),
        ("https://docs.test/3/..;/2", False),
        ("http://docs.test/3/", False),
        ("https://docs.test:8443/3/", False),
        ("https://docs.test.other.test/3/", False),
        ("https://docs.test@other.test/3/", False),
        ("https://notwiki.test/", False),
    ],
)
def test_what_a_prefix_covers(url, listed):
    assert is_listed(URL(url), ["https://docs.test/3/", "https://*.wiki.test"]) == listed
