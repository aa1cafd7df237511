"""GitHub never retries a webhook, so we ask it to send again those that we missed."""

import time
from datetime import UTC, datetime

import structlog

from app.github.app import Delivery, GitHubApp
from app.github.errors import GitHubRefused
from app.services.registration import Registration
from app.store import cluster, events
from app.store.database import Database

ROUND_SECONDS = 300

# GitHub keeps deliveries for three days. The overlap allows for its log lagging, and for clocks.
_WINDOW_SECONDS = 3 * 86_400
_OVERLAP_SECONDS = 600
_PROMPT_ATTEMPTS = 6
# A body that we refused as unparsable or too large would be refused again.
_REFUSED_FOR_GOOD = (400, 413)

_log = structlog.get_logger(__name__)


def catch_up(database: Database, registration: Registration) -> float:
    """Ask for missed webhooks. Returns the seconds until the next round, fewer if we asked."""
    if not registration.credentials.complete:
        return 5
    now = time.time()
    with database.write() as connection:
        cursor = float(cluster.fact(connection, "caught_up", "0"))
    since = datetime.fromtimestamp(max(cursor - _OVERLAP_SECONDS, now - _WINDOW_SECONDS), UTC)
    missed = registration.github.missed_deliveries(since)
    with database.read() as connection:
        missed = [
            delivery
            for delivery in missed
            if delivery.status_code not in _REFUSED_FOR_GOOD
            and not events.has_delivery(connection, delivery.guid)
        ]
    asked = [each for each in missed if is_due(each, now) and _ask_for(registration.github, each)]
    # A redelivery can fail too, so the cursor stays at the oldest that has not been seen to arrive.
    oldest = min((delivery.delivered_at.timestamp() for delivery in missed), default=now)
    with database.write() as connection:
        cluster.set_fact(connection, "caught_up", str(min(oldest, now)))
    return min([ROUND_SECONDS, *(5 * 2**delivery.attempts for delivery in asked)])


def is_due(delivery: Delivery, now: float) -> bool:
    """Whether to ask again now. After the first few attempts, the wait doubles each time."""
    late_attempts = delivery.attempts - _PROMPT_ATTEMPTS
    age = now - delivery.delivered_at.timestamp()
    return late_attempts <= 0 or age > ROUND_SECONDS << late_attempts


def _ask_for(github: GitHubApp, delivery: Delivery) -> bool:
    _log.info("asking for a missed webhook", delivery=delivery.guid)
    try:
        github.redeliver(delivery.id)
    except GitHubRefused as error:
        _log.warning("redelivery refused", delivery=delivery.guid, cause=str(error))
        return False
    return True
