"""Turns changes to a run into server-sent events for a run page that is open in a browser."""

import json

import sqlalchemy as sa

from app.links import Scope
from app.runs.run import Run
from app.store.overview import find_run
from app.store.records import read_entries
from app.web.responses import html
from app.web.run_view import cost_region, read_regions
from app.web.trace_view import Trace

Event = dict[str, str]

END: Event = {"event": "end", "data": "end"}
UNSHOWN_KINDS = ("system", "snapshot")


class Follower:
    """A region is sent whole whenever it changes. The trace resumes after the entry `after`."""

    def __init__(self, run_id: str, scope: Scope, query: str, after: int) -> None:
        self._run_id = run_id
        self._scope = scope
        self._query = query
        self._after = after
        self._trace = Trace()
        self._shown: tuple[str, Run] | None = None
        self._digests: dict[str, str] = {}

    def news(self, connection: sa.Connection) -> list[Event]:
        # The run is read before its journal, so that a finished run's last entries are not missed.
        found = find_run(connection, self._run_id)
        if found is None:
            return [END]
        summary, run = found
        events = self._steps(connection) if self._scope == "trace" else []
        if self._shown == (summary.state, run):
            regions = cost_region(summary, run)
        else:
            regions = read_regions(connection, summary, run, self._scope, self._query)
            self._shown = (summary.state, run)
        for name, region in regions.items():
            if self._digests.get(name) != region.digest:
                self._digests[name] = region.digest
                data = json.dumps({"name": name, **region._asdict()})
                events.append({"event": "region", "data": data})
        return [*events, END] if summary.state == "finished" else events

    def _steps(self, connection: sa.Connection) -> list[Event]:
        """Events for new journal entries. Earlier ones are read too, as a result needs its call."""
        events = []
        trace = self._trace
        for entry in read_entries(connection, self._run_id, after=trace.seq, without=UNSHOWN_KINDS):
            items = trace.add(entry)
            if items and entry.seq > self._after:
                data = json.dumps({"html": html("run/steps", items=items)})
                events.append({"event": "steps", "id": str(entry.seq), "data": data})
        return events
