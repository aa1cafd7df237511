"""Reads the events that our probes write from inside a runner. They are untrusted."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from pydantic import BaseModel, ValidationError

from verifier.languages.registry import RUNNERS
from verifier.verdict.log_text import head
from verifier.verdict.suite_run import CUT_OFF, Hit, ReportedTest, Status, SuiteRun, Trace, by_id


class _Event(BaseModel):
    event: str
    id: str | None = None
    function: str = ""
    file: str = ""
    status: Status = "error"
    message: str = ""
    path: str = ""
    line: int = 0
    nested: bool = False


def read_events(data: bytes, planted_titles: Collection[str] = ()) -> SuiteRun | None:
    """None if no runner that we know started. A command may run several, one after another."""
    events = list(_parse(data))
    runner = next((e.message for e in events if e.event == "begin"), None)
    if runner is None or runner not in RUNNERS:
        return None
    counts = Counter(event.event for event in events)
    tests = by_id(_outcomes(events))
    planted_ids = {head(e.id or "", 1000) for e in events if e.event == "planted"}
    planted_ids |= {name for name in tests if name.partition("::")[2] in planted_titles}
    planted = [tests.pop(name) for name in planted_ids if name in tests]
    run = SuiteRun(
        runner=runner,
        tests=tests,
        finished=counts["begin"] == counts["end"],
        tampered=frozenset(head(e.message, 200) for e in events if e.event == "tampered"),
        shadowed=frozenset(head(e.path, 1000) for e in events if e.event == "shadowed"),
        trace=_trace(events) if RUNNERS[runner].can.trace else None,
    )
    if any(test.passed for test in planted):
        return replace(run, planted="passed")
    return replace(run, planted="failed") if any(test.failed for test in planted) else run


def _parse(data: bytes) -> Iterator[_Event]:
    for line in data.splitlines():
        try:
            # A lone surrogate is JSON to the probes, and not to pydantic.
            yield _Event.model_validate_json(line if b"\\ud" not in line else _repaired(line))
        except (ValidationError, ValueError, RecursionError):
            continue  # The process died while writing it, which the missing end record will show.


def _repaired(line: bytes) -> bytes:
    return json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")


def _outcomes(events: list[_Event]) -> Iterator[ReportedTest]:
    running = None
    for event in events:
        if event.event == "start":
            running = event
        elif event.event == "test" and event.id:
            running = None
            yield _outcome(event)
        elif event.event == "uncollected":
            file = head(event.file, 1000) or "."
            yield ReportedTest(file, file, file, "error", head(event.message, 2100))
        elif event.event == "end":
            running = None
    if running and running.id:
        yield replace(_outcome(running), status="error", message=CUT_OFF)


def _outcome(event: _Event) -> ReportedTest:
    name, function, file = (head(n, 1000) for n in (event.id or "", event.function, event.file))
    return ReportedTest(name, function, file, event.status, head(event.message, 2100))


def _trace(events: list[_Event]) -> Trace:
    trace = Trace()
    for event in events:
        if event.event == "line":
            hit = Hit(event.path, event.line, event.nested)
            trace.hits.setdefault(head(event.id or "", 1000), set()).add(hit)
        elif event.event == "project":
            trace.ran_source.add(head(event.id or "", 1000))
        elif event.event == "read":
            trace.readers.add(event.path if event.id in (None, "*") else head(event.id or "", 1000))
        elif event.event == "opaque":
            trace.opaque.add(event.path)
        elif event.event == "runnable":
            trace.runnable.setdefault(event.path, set()).add(event.line)
    return trace
