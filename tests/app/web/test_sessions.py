"""How an operator's session ends."""

import time

import httpx
import jwt
import pytest
import sqlalchemy as sa

from app.keys import derive
from app.store.tables import facts
from app.web import access
from app.web.access import COOKIE


def sign_in(site):
    answer = site.visitor.post("/sign-in", data={"token": site.token}, follow_redirects=False)
    site.visitor.cookies.clear()
    return answer.cookies[COOKIE]


def first_releases_cookie(site, seconds=3600):
    secret = derive(site.token.encode(), "operator session")
    return jwt.encode({"exp": int(time.time() + seconds)}, secret, "HS256")


def holding(cookie):
    return {"Cookie": f"{COOKIE}={cookie}"}


def sign_out(site, cookie):
    return site.visitor.post("/sign-out", headers=holding(cookie), follow_redirects=False)


def opens(site, cookie, path="/"):
    return site.visitor.get(path, headers=holding(cookie)).status_code == 200


def stored(site):
    with site.services.database.read() as connection:
        return connection.execute(sa.select(facts)).all()


def event_names(stream):
    deadline = time.monotonic() + 10
    for line in stream.iter_lines():
        assert time.monotonic() < deadline, "The stream did not end."
        if line.startswith("event: "):
            yield line.removeprefix("event: ")


@pytest.mark.parametrize("issue", [sign_in, first_releases_cookie])
def test_signing_out_ends_that_session_in_every_process(site, make_site, issue):
    page = f"/runs/{site.store.fixed().id}"
    paths = ["/", "/api/runs", "/metrics", page, f"{page}/patch", f"{page}/events"]
    beside = make_site(data_dir=site.services.settings.data_dir)
    copied, other = issue(site), sign_in(site)
    assert all(opens(beside, copied, path) for path in paths)

    assert [sign_out(site, copied).status_code for _ in range(2)] == [303, 303]
    restarted = make_site(data_dir=site.services.settings.data_dir)
    for process in (site, beside, restarted):
        assert not any(opens(process, copied, path) for path in paths)
        assert not opens(process, f"{copied}=")  # the same signature, with base64's padding
        assert opens(process, other) and opens(process, sign_in(process))


def test_signing_out_ends_only_that_sessions_stream(site, make_site):
    run, ending, staying = site.store.add(site.store.make()), sign_in(site), sign_in(site)
    with (
        site.on_a_socket() as address,
        httpx.stream("GET", f"{address}/runs/{run.id}/events", headers=holding(ending)) as ended,
        httpx.stream("GET", f"{address}/runs/{run.id}/events", headers=holding(staying)) as stayed,
    ):
        sign_out(make_site(data_dir=site.services.settings.data_dir), ending)
        assert list(event_names(ended))[-2:] == ["expired", "end"]
        site.store.save(run, state="finished")
        assert set(event_names(stayed)) == {"region", "end"}


def test_a_stream_ends_when_its_session_expires(site, monkeypatch):
    monkeypatch.setattr(access, "SESSION_SECONDS", 3)
    path = f"/runs/{site.store.add(site.store.make()).id}/events"
    stream = site.visitor.get(path, headers=holding(sign_in(site)))
    assert list(event_names(stream))[-3:] == ["region", "expired", "end"]


def test_only_a_real_session_is_stored_and_not_for_ever(site, make_site, monkeypatch):
    for cookie in ("", "nonsense", first_releases_cookie(site, -5)):
        assert sign_out(site, cookie).status_code == 303
    closed = make_site(operator_token=None)
    closed.token = ""
    sign_out(closed, first_releases_cookie(closed))
    assert stored(site) == stored(closed) == []

    for _ in range(3):
        sign_out(site, sign_in(site))
    assert len(stored(site)) == 3
    later = time.time() + 2 * access.SESSION_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    sign_out(site, sign_in(site))
    assert len(stored(site)) == 1


def test_a_failed_database_lets_no_cookie_in_and_claims_no_sign_out(site):
    cookie = sign_in(site)
    with site.services.database.write() as connection:
        facts.drop(connection)
    answer = sign_out(site, cookie)
    assert (answer.status_code, answer.headers.get("set-cookie")) == (503, None)
    assert not opens(site, cookie)
