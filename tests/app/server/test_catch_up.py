from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from app.github.app import Delivery
from app.server.catch_up import ROUND_SECONDS, catch_up, is_due
from tests.support.idle_server import hosted, hub, services

__all__ = ["hosted", "hub", "services"]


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
    delivery = Delivery(1, "guid", datetime.fromtimestamp(0, UTC), 0, attempts)
    assert is_due(delivery, minutes * 60) == due
