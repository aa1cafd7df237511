import hashlib
import hmac
import http.client
import itertools
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.keys import Credentials
from app.server.server import Backend, listen, serving
from app.server.services import Services
from app.settings import load_settings
from app.store import events
from app.web.site import build_site
from app.web.webhook import MAX_BYTES, MAX_DEPTH, Unparsable, is_signed, parse_body

SECRET = "It's a Secret to Everybody"
seeded = settings(derandomize=True, deadline=None, max_examples=80)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def signature(body):
    return "sha256=" + hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()


class Receiver:
    def __init__(self, services, port):
        self.services, self.port, self._ids = services, port, itertools.count(1)

    def comment(self, text="/agent fix", owner="acme", sender="User"):
        user = {"login": "maintainer", "type": sender}
        return {
            "action": "created",
            "installation": {"id": 1},
            "repository": {"id": 2, "full_name": f"{owner}/widgets"},
            "sender": user,
            "issue": {"number": 3, "title": "A title", "user": user, "state": "open"},
            "comment": {"id": next(self._ids), "body": text, "created_at": "2026-01-01T00:00:00Z"},
        }

    def post(self, body, **changes):
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = {
            "X-GitHub-Event": "issue_comment",
            "X-GitHub-Delivery": f"delivery-{next(self._ids)}",
            "X-Hub-Signature-256": signature(body if isinstance(body, bytes) else b""),
        } | {name.replace("_", "-"): value for name, value in changes.items()}
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            given = {name: value for name, value in headers.items() if value is not None}
            connection.request("POST", "/webhook", body, given)
            response = connection.getresponse()
            assert json.load(response)["message"]
            return response.status
        finally:
            connection.close()

    @property
    def stored(self):
        with self.services.database.read() as connection:
            return events.count_pending(connection)


@pytest.fixture(scope="module")
def receiver(tmp_path_factory):
    """No job is ever taken, and there is no GitHub, Docker or model to wait on."""
    given = {"webhook_secret": SECRET, "allowed_owners": "acme", "drain_seconds": 0}
    services = Services(load_settings(data_dir=tmp_path_factory.mktemp("data"), **given))
    backend, listener = Backend(services), listen("127.0.0.1", 0)
    site = build_site(services.settings, services.database, services.queue, services.registration)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend.upkeep, "start", lambda: None)
        with serving(backend, site, listener):
            services.queue.close(0)
            yield Receiver(services, listener.getsockname()[1])


def test_githubs_own_example_of_a_signature():
    digest = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert is_signed(SECRET, b"Hello, World!", f"sha256={digest}")


def test_an_event_is_stored_before_the_answer_and_only_once(receiver):
    payload, before = receiver.comment(), receiver.stored
    assert receiver.post(payload, X_GitHub_Delivery="first") == 202
    assert receiver.stored == before + 1
    assert receiver.post(payload, X_GitHub_Delivery="first") == 200
    assert receiver.post(payload, X_GitHub_Delivery="replayed") == 200
    assert receiver.post(receiver.comment(), X_GitHub_Delivery="first") == 200
    assert receiver.stored == before + 1


@pytest.mark.parametrize("delivery", [None, "", "../a b'; --", "é", "x" * 5000])
def test_a_delivery_id_is_opaque(receiver, delivery):
    payload = receiver.comment()
    assert [receiver.post(payload, X_GitHub_Delivery=delivery) for _ in range(2)] == [202, 200]


def test_each_of_many_at_once_is_stored_once(receiver):
    payloads, before = [receiver.comment() for _ in range(40)], receiver.stored
    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(receiver.post, sorted(payloads * 2, key=str)))
    assert (sorted(statuses), receiver.stored) == ([200] * 40 + [202] * 40, before + 40)


def test_a_new_event_gets_a_job_and_wakes_the_queue_and_a_duplicate_does_not(receiver, monkeypatch):
    queue, woken, payload = receiver.services.queue, [], receiver.comment()
    monkeypatch.setattr(queue, "_wake_soon", woken.append)
    before = queue.live_jobs().ids
    assert [receiver.post(payload) for _ in range(2)] == [202, 200]
    assert (len(queue.live_jobs().ids - before), woken) == (1, ["events"])


def test_a_form_is_as_good_as_json(receiver):
    payload = receiver.comment("/agent fix a+b & 100% é")
    form = urlencode({"payload": json.dumps(payload)}).encode()
    assert receiver.post(form, Content_Type="application/x-www-form-urlencoded") == 202
    assert receiver.post(payload) == 200


def test_what_we_ignore_is_accepted_and_not_stored(receiver):
    before = receiver.stored
    ignored = [
        receiver.comment("Thanks!"),
        receiver.comment(sender="Bot"),
        receiver.comment(owner="stranger"),
        receiver.comment() | {"action": "edited"},
        receiver.comment() | {"installation": None},
        receiver.comment() | {"repository": {"id": 2**63, "full_name": "acme/widgets"}},
        {},
        b"[]",
        b"null",
    ]
    assert [receiver.post(each) for each in ignored] == [200] * len(ignored)
    assert [receiver.post(receiver.comment(), X_GitHub_Event=name) for name in ("ping", None)] == [
        200
    ] * 2
    assert receiver.stored == before


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"\xff\xfe", b"payload=", b"payload=%ff", b"1" * 5000, b"[" * 1_000_000],
    ids=lambda body: repr(body[:12]),
)
def test_an_unparsable_body_is_400(receiver, body):
    assert receiver.post(body) == 400


def test_nesting_has_a_limit(receiver):
    assert receiver.post(b"[" * MAX_DEPTH + b"]" * MAX_DEPTH) == 200
    assert receiver.post(b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1)) == 400


@pytest.mark.parametrize("wrong", [None, "", "sha256=", "sha256=é", signature(b"another body")])
def test_a_bad_signature_is_401_whatever_the_body(receiver, wrong):
    before = receiver.stored
    for body in (receiver.comment(), b"{"):
        assert receiver.post(body, X_Hub_Signature_256=wrong) == 401
    assert receiver.stored == before


def test_with_no_secret_nothing_is_accepted(receiver, monkeypatch):
    monkeypatch.setattr(receiver.services.registration, "credentials", Credentials())
    unkeyed = "sha256=" + hmac.new(b"", b"{}", hashlib.sha256).hexdigest()
    for given_signature in (None, unkeyed, signature(b"{}")):
        assert receiver.post(b"{}", X_Hub_Signature_256=given_signature) == 401


def test_the_largest_body_is_accepted(receiver):
    assert receiver.post(json.dumps(receiver.comment()).encode().ljust(MAX_BYTES)) == 202


@pytest.mark.parametrize("connection", ["keep-alive", "close"])
def test_a_client_that_sends_too_much_gets_to_read_its_413(receiver, connection):
    assert receiver.post(b" " * (MAX_BYTES + 1), Connection=connection) == 413
    chunks = (b" " * 2**20 for _ in range(40))
    assert receiver.post(chunks, Connection=connection) == 413


@pytest.mark.parametrize("expect", ["", "Expect: 100-continue\r\n"])
def test_a_client_that_only_announces_too_much_is_not_waited_for(receiver, expect):
    head = f"POST /webhook HTTP/1.1\r\nHost: x\r\nContent-Length: {2**40}\r\n{expect}\r\n"
    with socket.create_connection(("127.0.0.1", receiver.port), timeout=20) as client:
        client.sendall(head.encode())
        assert client.recv(12) == b"HTTP/1.1 413"


@seeded
@given(st.data())
def test_no_value_in_any_field_is_an_error(receiver, data):
    payload = receiver.comment()
    part = data.draw(st.sampled_from([payload, *(v for v in payload.values() if type(v) is dict)]))
    part[data.draw(st.sampled_from(sorted(part)))] = data.draw(values)
    before = receiver.stored
    status = receiver.post(payload)
    assert (status, receiver.stored - before) in ((200, 0), (202, 1))


@seeded
@given(values)
def test_json_and_forms_read_the_same(value):
    text = json.dumps(value)
    form = urlencode({"payload": text})
    assert parse_body(text.encode()) == parse_body(form.encode()) == json.loads(text)


@seeded
@given(st.sampled_from([b"", b"payload="]), st.binary() | st.text('[]{}",:1%&=').map(str.encode))
def test_any_bytes_are_json_or_refused(prefix, rest):
    try:
        json.dumps(parse_body(prefix + rest))
    except Unparsable as error:
        assert str(error) == "The body is not JSON."


@seeded
@given(st.binary(), st.binary(), st.text())
def test_a_signature_fits_one_body(body, other, noise):
    assert is_signed(SECRET, other, signature(body)) == (other == body)
    assert not is_signed(SECRET, body, noise)
