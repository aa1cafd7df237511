"""For machines that watch the server: /healthz and Prometheus's /metrics."""

import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from app.store import overview
from app.store.database import Database
from app.store.tables import facts
from app.web.access import Access
from app.web.threads import Threads

if TYPE_CHECKING:
    from prometheus_client import Metric


def monitoring_routes(database: Database, access: Access, threads: Threads) -> list[Route]:
    def health(_: Request) -> Response:
        try:
            with database.read() as connection:
                connection.execute(sa.select(facts.c.name).limit(1)).all()
        except (SQLAlchemyError, OSError):
            return JSONResponse({"status": "the database does not answer"}, 503)
        return JSONResponse({"status": "ok"})

    def metrics(request: Request) -> Response:
        from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

        if access.has_operator:
            access.require_operator(request)
        with database.read() as connection:
            statistics = overview.statistics(connection, time.time())
        text = generate_latest(_Gauges(statistics, with_spend=access.has_operator))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    # Health has threads of its own, so that busy pages cannot make the server look dead.
    return [
        Route("/healthz", Threads().endpoint(health)),
        Route("/metrics", threads.endpoint(metrics)),
    ]


class _Gauges:
    """The gauges describe the whole deployment, so every process reports the same values."""

    def __init__(self, statistics: overview.Statistics, *, with_spend: bool) -> None:
        self._statistics = statistics
        self._with_spend = with_spend

    def collect(self) -> Iterator["Metric"]:
        statistics, recent = self._statistics, self._statistics.recent
        timings = recent.verification.items()
        yield _by("state", "runs", "Unfinished runs.", statistics.queue)
        yield _one("pending_events", "Webhooks stored and not handled.", statistics.pending_events)
        yield _one("recent_since_seconds", "Start of the recent window.", recent.since.timestamp())
        yield _by("outcome", "recent_outcomes", "Recent runs that ended.", recent.outcomes)
        yield _by("verdict", "recent_verdicts", "Recent runs that were judged.", recent.verdicts)
        yield _by("state", "recent_pull_requests", "Recent pull requests.", recent.pull_requests)
        medians = {level: timing.median_seconds for level, timing in timings}
        yield _by("level", "recent_verify_median_seconds", "Median time to a verdict.", medians)
        slowest = {level: timing.p90_seconds for level, timing in timings}
        yield _by("level", "recent_verify_p90_seconds", "Its 90th percentile.", slowest)
        if self._with_spend:
            yield _one("recent_dollars", "Spent on models by recent runs.", recent.dollars)
            yield _one("recent_tokens", "Tokens used by recent runs.", recent.tokens)


def _one(name: str, meaning: str, value: float) -> "Metric":
    from prometheus_client.core import GaugeMetricFamily

    return GaugeMetricFamily(f"proofpatch_{name}", meaning, value)


def _by(label: str, name: str, meaning: str, values: Mapping[str, float | None]) -> "Metric":
    from prometheus_client.core import GaugeMetricFamily

    family = GaugeMetricFamily(f"proofpatch_{name}", meaning, labels=[label])
    for key, value in values.items():
        if value is not None:
            family.add_metric([key], value)
    return family
