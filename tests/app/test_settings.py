import json
import logging
import secrets
from dataclasses import replace

import pytest
import structlog
from hypothesis import given, settings
from hypothesis import strategies as st

from app.demo.github.auth import app_key_pem
from app.errors import ExplainedError
from app.keys import Credentials, read_credentials, signing_key, store_credentials
from app.logs import configure_logs, redact
from app.runs.from_settings import configured_sandboxes
from app.server.server import Backend, listen
from app.server.services import Services
from app.settings import BadSettings, load_settings
from sandbox.errors import SandboxError
from sandbox.recipe import Recipe


@pytest.fixture(autouse=True)
def data_dir(monkeypatch, tmp_path):
    monkeypatch.setenv("PROOFPATCH_DATA_DIR", str(tmp_path / "data"))
    return tmp_path / "data"


def start():
    with Backend(Services(load_settings())).running():
        pass


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RUNS_PER_WORKER", "many"),
        ("RUNS_OVERALL", "-17"),
        ("DRAIN_SECONDS", "inf"),
        ("TAKEOVER_SECONDS", "nan"),
        ("ROLE", "boss"),
        ("ROLE", "worker"),
        ("PUBLIC_URL", "example.com"),
        ("PUBLIC_URL", "https:///nohost"),
        ("GITHUB_URL", "https://example.com:port"),
        ("GITHUB_API_URL", "https://example.com/a b"),
        ("DATA_DIR", "~no-such-user/data"),
        ("DATABASE_URL", "hunter2 and more"),
        ("DATABASE_URL", "mysql://owner:hunter2@127.0.0.1/data"),
        ("DATABASE_URL", "sqlite:///:memory:"),
        ("PRIVATE_KEY", "hunter2"),
        ("PRIVATE_KEY", "~no-such-user/key.pem"),
        ("MCP_SERVERS", '{"hunter2'),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not_repeated(monkeypatch, name, value):
    monkeypatch.setenv(f"PROOFPATCH_{name}", value)
    with pytest.raises(BadSettings, match=f"PROOFPATCH_{name}") as caught:
        start()
    assert value == "worker" or value not in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_key_of_the_wrong_kind_stops_the_start(monkeypatch):
    monkeypatch.setenv("PROOFPATCH_APP_ID", "1")
    monkeypatch.setenv("PROOFPATCH_PRIVATE_KEY", app_key_pem()[:200])
    with pytest.raises(ExplainedError, match="not an unencrypted RSA key"):
        start()
    monkeypatch.setenv("PROOFPATCH_PRIVATE_KEY", app_key_pem().replace("\n", "\\n"))
    monkeypatch.setenv("PROOFPATCH_SIGNING_KEY", app_key_pem())
    with pytest.raises(BadSettings, match="SIGNING_KEY is not an unencrypted Ed25519 key"):
        start()


def test_a_database_that_cannot_be_opened_is_explained(monkeypatch, data_dir):
    data_dir.mkdir()
    (data_dir / "proofpatch.db").write_text("not a database, but long enough to have a header")
    with pytest.raises(ExplainedError, match="cannot be opened: file is not a database"):
        start()
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(BadSettings, match=f"Cannot listen on 127.0.0.1:{port}"):
            listen("127.0.0.1", port)
    monkeypatch.setenv("PROOFPATCH_DATABASE_URL", f"postgres://owner:hunter2@/x?host={data_dir}")
    with pytest.raises(ExplainedError, match="cannot be opened") as caught:
        start()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("web", "api"),
    [
        ("https://github.com/", "https://api.github.com"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com"),
        ("https://git.example.com:8443", "https://git.example.com:8443/api/v3"),
        ("http://[::1]:8000", "http://[::1]:8000/api/v3"),
    ],
)
def test_the_apis_address_follows_from_githubs(web, api):
    assert load_settings(github_url=web).api_url == api


def test_what_is_stored_is_readable_by_its_owner_only(data_dir):
    stored = Credentials("1", app_key_pem(), secrets.token_hex(20))
    store_credentials(load_settings(), stored)
    start()
    assert read_credentials(load_settings()) == stored
    assert read_credentials(load_settings(app_id="2")).app_id == "2"
    names = (".", "github-app.json", "signing-key.pem", "proofpatch.db")
    assert [(data_dir / name).stat().st_mode & 0o077 for name in names] == [0] * 4


def test_workers_agree_on_the_signing_key_and_it_outlives_the_apps(tmp_path):
    def key(directory, app_key):
        made = signing_key(load_settings(data_dir=tmp_path / directory), app_key)
        return made.private_bytes_raw()

    assert key("a", "one\n") == key("b", "one") == key("a", "two") != key("c", "two")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.text(max_size=30), st.text(max_size=30), st.text("abcXYZ019_", min_size=36, max_size=80))
def test_a_token_is_hidden_in_any_text(before, after, secret):
    for shape in ("ghs_{}", "https://owner:{}@host", "Bearer {}", "?password={}", "eyJ{}.a.b"):
        assert secret not in redact(f"{before} {shape.format(secret)} {after}")


def test_every_log_line_is_json_with_no_secret(monkeypatch, capsys):
    secret = f'"{secrets.token_hex(8)}é'
    monkeypatch.setenv("SOME_API_KEY", secret)
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logs("json")
    try:
        start()
        structlog.get_logger("app.test").error("ours", exc_info=ValueError(app_key_pem()))
        logging.getLogger("dbos").warning("theirs: %s", secret)
    finally:
        structlog.reset_defaults()
        logging.getLogger("app").setLevel(logging.NOTSET)
    ours, theirs = map(json.loads, capsys.readouterr().err.splitlines())
    assert app_key_pem().splitlines()[3] not in ours["exception"]
    assert theirs["event"] == "theirs: [hidden]"


def test_the_chosen_runtime_is_asked_of_the_engine(checkpoint):
    chosen = configured_sandboxes(load_settings(container_runtime="no-such-runtime"))
    commit = checkpoint.commit(checkpoint.overlay(None, {}), [], "Empty")
    with pytest.raises(SandboxError, match=r"runtime.*no-such-runtime"):
        replace(chosen, host_network=True).environment(checkpoint, commit, Recipe(setup=("false",)))
