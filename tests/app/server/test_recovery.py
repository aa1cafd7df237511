"""The parts of recovery that need no running server."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from agent.chat import ModelUnavailable
from app.github.app import Delivery
from app.github.errors import GitHubUnavailable
from app.server.catch_up import ROUND_SECONDS, catch_up, is_due
from app.server.services import Services
from app.services.outages import pause_after
from app.settings import load_settings
from sandbox.errors import TooLarge
from tests.support.deployment import PROJECT
from tests.support.github import StandIn


@pytest.fixture
def hub():
    with StandIn() as hub:
        yield hub


@pytest.fixture
def services(hub, tmp_path):
    app = {"app_id": "4242", "private_key": hub.private_key, "webhook_secret": hub.webhook_secret}
    services = Services(load_settings(data_dir=tmp_path, github_api_url=hub.api_url, **app))
    services.database.migrate()
    yield services
    services.close()


@pytest.fixture
def hosted(hub):
    return hub.create_repository(source=PROJECT)


def missed_long_ago(hub, hosted, *statuses):
    hub.webhooks.flush()
    hub.webhooks.deliveries.clear()
    for _ in statuses:
        hosted.open_issue("A title")
    hub.webhooks.flush()
    then = datetime.now(UTC) - timedelta(days=2)
    hub.webhooks.deliveries[:] = [
        replace(delivery, delivered_at=then, status_code=status)
        for delivery, status in zip(hub.webhooks.deliveries, statuses, strict=True)
    ]
    return [delivery.webhook for delivery in hub.webhooks.deliveries]


def redelivered(hub):
    hub.webhooks.flush()
    return [delivery.webhook for delivery in hub.webhooks.deliveries if delivery.redelivery]


def test_the_cursor_stays_at_a_delivery_whose_redelivery_failed(hub, hosted, services):
    missed, *_ = missed_long_ago(hub, hosted, 0, 202, 400, 413)
    for rounds in (1, 2):
        assert catch_up(services.database, services.registration) < ROUND_SECONDS
        assert redelivered(hub) == [missed] * rounds
    hub.webhooks.deliveries[-1] = replace(hub.webhooks.deliveries[-1], status_code=202)
    assert catch_up(services.database, services.registration) == ROUND_SECONDS
    assert len(redelivered(hub)) == 2


def test_one_refused_redelivery_does_not_stop_the_rest(hub, hosted, services):
    _, second = missed_long_ago(hub, hosted, 503, 401)
    hub.faults.fail("POST", "/attempts", 422)
    catch_up(services.database, services.registration)
    assert redelivered(hub) == [second]


@pytest.mark.parametrize(
    ("attempts", "minutes", "due"),
    [(1, 0, True), (6, 0, True), (7, 9, False), (7, 11, True), (15, 2600, True), (16, 4320, False)],
)
def test_redeliveries_slow_down_and_last_for_days(attempts, minutes, due):
    delivery = Delivery(1, "guid", "issues", None, datetime.fromtimestamp(0, UTC), 0, attempts)
    assert is_due(delivery, minutes * 60) == due


@pytest.mark.parametrize(
    ("error", "earlier", "pause"),
    [
        (OSError(), 0, 1),
        (OSError(), 3, 8),
        (OSError(), 100, 120),
        (OSError(), 200, None),
        (GitHubUnavailable("Limited.", 900), 0, 900),
        (ModelUnavailable("Busy."), 4, None),
    ],
)
def test_how_long_an_outage_is_waited_for(error, earlier, pause):
    assert pause_after(error, earlier, patience=21_600) == pause


def fetched(services, hosted):
    checkpoint, head = services.mirrors.open(hosted.id), hosted.branches()["main"]
    repository = services.registration.github.repository(hosted.installation_id, hosted.id)
    services.mirrors.fetch(checkpoint, repository, head)
    return checkpoint, head


def loose(checkpoint, sha):
    return checkpoint.path / "objects" / sha[:2] / sha[2:]


def cut_short(path):
    data = path.read_bytes()
    path.unlink()
    path.write_bytes(data[:-6])


@pytest.mark.parametrize(
    "damage",
    [
        lambda checkpoint, _: (checkpoint.path / "shallow.lock").touch(),
        lambda checkpoint, _: (checkpoint.path / "HEAD").write_text(""),
        lambda checkpoint, sha: loose(checkpoint, sha).unlink(),
        lambda checkpoint, sha: cut_short(loose(checkpoint, sha)),
    ],
)
def test_a_mirror_is_thrown_away_only_if_it_is_damaged(services, hosted, damage):
    checkpoint, head = fetched(services, hosted)
    began = time.monotonic()
    assert not services.mirrors.repair(hosted.id, began)
    damage(checkpoint, checkpoint.entries(head)["greet.sh"].sha)
    assert services.mirrors.repair(hosted.id, began)
    assert services.mirrors.repair(hosted.id, began), "another run that was using it is told too"

    checkpoint, head = fetched(services, hosted)
    assert checkpoint.read(head, "greet.sh").decode() == PROJECT["greet.sh"]
    assert not services.mirrors.repair(hosted.id, time.monotonic())


def test_a_fetch_that_was_cut_short_is_finished(services, hosted):
    checkpoint, head = fetched(services, hosted)
    loose(checkpoint, checkpoint.entries(head)["greet.sh"].sha).unlink()
    (checkpoint.path / "refs" / "fetched" / head).unlink()
    checkpoint, head = fetched(services, hosted)
    assert checkpoint.read(head, "greet.sh").decode() == PROJECT["greet.sh"]


def test_a_repository_over_the_limit_is_refused_before_it_is_fetched(
    hub, services, hosted, monkeypatch
):
    repository = services.registration.github.repository(hosted.installation_id, hosted.id)
    huge = replace(repository.info(), size_kb=3000 * 1024)
    monkeypatch.setattr(repository, "info", lambda: huge)
    with pytest.raises(TooLarge, match="is 3,000 MB, and this server's limit is 2,048 MB"):
        fetched(services, hosted)
    assert all(exchange.is_api for exchange in hub.requests)
