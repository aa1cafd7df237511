"""What has changed in a run since a viewer last looked: as one answer, or as server-sent events."""

import json
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from agent.journal import SAVES
from app.links import Scope
from app.store.overview import find_run
from app.store.records import read_entries
from app.web.responses import html
from app.web.run_view import Region, cost_region, read_regions, version_of
from app.web.trace_view import Trace

Event = dict[str, str]

END: Event = {"event": "end", "data": "end"}
UNSHOWN_KINDS = ("system", *SAVES)


@dataclass(frozen=True)
class News:
    ended: bool
    # The HTML of new and changed steps, by the number of the entry that caused it.
    steps: dict[int, str] = field(default_factory=dict)
    regions: dict[str, Region] = field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        regions = [{"name": name, **region._asdict()} for name, region in self.regions.items()]
        return {"steps": list(self.steps.values()), "regions": regions, "ended": self.ended}

    def as_events(self) -> list[Event]:
        events = [
            {"event": "steps", "id": str(seq), "data": json.dumps({"html": text})}
            for seq, text in self.steps.items()
        ]
        for region in self.as_json()["regions"]:
            events.append({"event": "region", "data": json.dumps(region)})
        return [*events, END] if self.ended else events


class Follower:
    """Follows a run for a viewer who has its trace up to the entry `after`, and the rest as it was
    at `version`. A region is sent whole."""

    def __init__(
        self, run_id: str, scope: Scope, query: str, after: int, version: str = ""
    ) -> None:
        self.after = after
        self.version = version
        self._run_id = run_id
        self._scope = scope
        self._query = query
        self._trace = Trace()
        self._sent: dict[str, Region] = {}

    def news(self, connection: sa.Connection) -> News:
        # The run is read before its journal, so that a finished run's last entries are not missed.
        found = find_run(connection, self._run_id)
        if found is None:
            return News(ended=True)
        summary, run = found
        steps = self._steps(connection) if self._scope == "trace" else {}
        if self.version == (version := version_of(summary, run)):
            regions = cost_region(summary, run)
        else:
            regions = read_regions(connection, summary, run, self._scope, self._query)
            self.version = version
        changed = {name: each for name, each in regions.items() if self._sent.get(name) != each}
        self._sent |= changed
        return News(summary.state == "finished", steps, changed)

    def _steps(self, connection: sa.Connection) -> dict[int, str]:
        """If there are new entries, the earlier ones are read too, as a result needs its call."""
        if not read_entries(connection, self._run_id, after=self.after, without=UNSHOWN_KINDS):
            return {}
        steps, trace = {}, self._trace
        for entry in read_entries(connection, self._run_id, after=trace.seq, without=UNSHOWN_KINDS):
            items = trace.add(entry)
            if items and entry.seq > self.after:
                steps[entry.seq] = html("run/steps", items=items)
        self.after = trace.seq
        return steps
