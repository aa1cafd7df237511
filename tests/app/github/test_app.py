"""The App itself: registration, installations and webhook deliveries."""

import hashlib
import hmac
import json
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from app.github.errors import GitHubRefused
from app.github.manifest import EVENTS, PERMISSIONS, convert_manifest
from tests.support.github import StandIn
from tests.support.openapi import assert_conforms


@pytest.fixture
def hub():
    """These tests change the App, so each has a stand-in to itself."""
    with StandIn() as hub:
        yield hub
        assert_conforms(hub)


@pytest.fixture
def inbox(hub):
    """The (delivery id, payload) of each webhook that arrives with a good signature."""
    received = []

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            digest = hmac.new(hub.webhook_secret.encode(), body, hashlib.sha256).hexdigest()
            if self.headers["X-Hub-Signature-256"] == f"sha256={digest}":
                received.append((self.headers["X-GitHub-Delivery"], json.loads(body)))
            self.send_response_only(202)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hub.app.webhook_url = f"http://127.0.0.1:{server.server_port}/webhook"
        yield received
        server.shutdown()


def test_the_app_describes_itself(hub, github, hosted, owner, inbox):
    identity = github.identity()
    assert (identity.bot_login, identity.events) == ("proofpatch[bot]", EVENTS)
    assert identity.permissions == PERMISSIONS
    assert [(i.id, i.account) for i in github.installations()] == [(hosted.installation_id, owner)]
    assert (github.hook_config().url, github.hook_config().has_secret) == (
        hub.app.webhook_url,
        True,
    )


def test_missed_webhooks_are_listed_until_they_are_redelivered(hub, github, hosted, inbox):
    since = datetime.now(UTC)
    hub.webhooks.hold()
    for count in range(105):
        hosted.open_issue(f"Issue {count}")
    hub.webhooks.drop()
    hosted.open_issue("Delivered")
    hub.webhooks.flush()
    missed = github.missed_deliveries(since)
    assert len(missed) == 105
    github.redeliver(missed[0].id)
    hub.webhooks.flush()
    assert [payload["issue"]["title"] for _, payload in inbox] == ["Delivered", "Issue 0"]
    assert inbox[1][0] == missed[0].guid
    assert github.missed_deliveries(since) == missed[1:]
    assert github.missed_deliveries(since + timedelta(hours=1)) == []


def test_held_webhooks_arrive_shuffled_and_twice(hub, hosted, inbox):
    hub.webhooks.hold()
    numbers = [hosted.open_issue("Title") for _ in range(4)]
    hub.webhooks.flush()
    assert inbox == []
    hub.webhooks.release(shuffle=1, duplicate=True)
    hub.webhooks.flush()
    arrived = [payload["issue"]["number"] for _, payload in inbox]
    assert arrived != numbers * 2
    assert sorted(arrived) == sorted(numbers * 2)
    assert len({guid for guid, _ in inbox}) == 4


@pytest.mark.parametrize(("page", "account"), [("", "maintainer"), ("/organizations/acme", "acme")])
def test_the_manifest_flow_from_form_to_installation(hub, github, page, account):
    hosted = hub.create_repository("acme/widgets", {"a": "b"}, installed=False)
    manifest = {
        "name": "Proofpatch",
        "url": hub.url,
        "hook_attributes": {"url": f"{hub.url}/webhook"},
        "redirect_url": f"{hub.url}/setup/done",
        "setup_url": f"{hub.url}/installed",
        "default_permissions": dict(PERMISSIONS),
        "default_events": EVENTS,
    }
    with httpx.Client(base_url=hub.url) as browser:
        new = f"{page}/settings/apps/new?state=s1"
        wrong = manifest | {"default_events": ["installation"]}
        assert browser.post(new, data={"manifest": json.dumps(wrong)}).status_code == 422
        form = browser.post(new, data={"manifest": json.dumps(manifest)}).text
        created = browser.post(re.search('action="(.*?)"', form)[1], data={"name": "Our Fixer"})
        query = httpx.URL(created.headers["location"]).params
        credentials = convert_manifest(hub.api_url, query["code"])
        assert (query["state"], credentials.slug, credentials.owner) == ("s1", "our-fixer", account)
        assert credentials.private_key == hub.private_key
        assert hub.webhook_secret not in repr(credentials)
        with pytest.raises(GitHubRefused, match="404"):
            convert_manifest(hub.api_url, query["code"])
        assert "acme/widgets" in browser.get(f"{credentials.html_url}/installations/new").text
        installed = browser.post(f"{credentials.html_url}/installations/new")
    assert f"installation_id={hosted.installation_id}" in installed.headers["location"]
    assert github.identity().bot_login == "our-fixer[bot]"
