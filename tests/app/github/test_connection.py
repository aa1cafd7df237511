"""What the connection guarantees at the level of HTTP."""

import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from app.github.connection import Connection
from app.github.errors import GitHubUnavailable


class Recorder(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        self.server.seen.append(self)
        self.server.paths.append(self.path)
        self.send_response_only(self.server.status)
        for name, value in {"Content-Length": "0", **self.server.extra_headers}.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST = answer


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.status, server.extra_headers, server.seen, server.paths = 200, {}, [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def connection(server):
    with closing(Connection(server.url)) as connection:
        yield connection


def test_threads_share_one_connection_even_after_an_error(server, connection):
    server.status = 502
    with pytest.raises(GitHubUnavailable):
        connection.send("GET", "/app", "secret")
    server.status = 200
    for _ in range(3):
        thread = threading.Thread(target=connection.send, args=("GET", "/app", "secret"))
        thread.start()
        thread.join()
    assert len(server.seen) == 4
    assert len({request.client_address for request in server.seen}) == 1


def test_a_proxy_in_the_environment_is_used(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    with closing(Connection(server.url)) as connection:
        connection.send("GET", "/app", None)
    assert server.paths == [f"{server.url}/app"]  # only a proxy is sent the whole URL


def test_a_redirect_is_returned_and_not_followed(server, connection):
    server.status, server.extra_headers = 307, {"Location": "/elsewhere"}
    assert connection.send("POST", "/app", "secret").status_code == 307
    assert server.paths == ["/app"]


def test_a_date_in_retry_after_means_a_minute_and_nothing_is_sent_again(server, connection):
    server.status, server.extra_headers = 429, {"Retry-After": "Wed, 21 Oct 2026 07:28:00 GMT"}
    with pytest.raises(GitHubUnavailable) as raised:
        connection.send("POST", "/app", "secret")
    assert (raised.value.retry_after, server.paths) == (60, ["/app"])


def test_a_download_gets_no_token(server, connection):
    connection.send("GET", "/app", "secret")
    connection.download_tail(f"{server.url}/log", 100, 100)
    assert server.paths[-1] == "/log"
    assert "Authorization" not in server.seen[-1].headers
