"""Reads the events that our probes write from inside a runner. They are untrusted."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from verifier.checks.reports.tap import with_other_streams
from verifier.languages.events import Event, parse_events
from verifier.languages.registry import RUNNERS
from verifier.verdict.log_text import head
from verifier.verdict.suite_run import (
    CUT_OFF,
    BuildError,
    Hit,
    PlantResult,
    ReportedTest,
    SuiteRun,
    Trace,
    by_id,
    short_id,
)


def read_events(
    data: bytes, written: Mapping[str, str] | None = None, output: str = ""
) -> SuiteRun | None:
    """None if no runner that we know started. A command may run several, one after another.

    `written` has the title of each test that was planted in a file's text, by the file's path.
    `output` is what the command printed.
    """
    events = list(parse_events(data))
    runner = next((e.message for e in events if e.event == "begin"), None)
    if runner is None or runner not in RUNNERS:
        return None
    counts = Counter(event.event for event in events)
    tests = by_id(_outcomes(events))
    plants = _take_plants(tests, events, written or {})
    deselected = {short_id(e.id) for e in events if e.event == "deselected" and e.id}
    run = SuiteRun(
        plants=plants,
        parallel=bool(counts["parallel"]),
        runner=runner,
        tests=tests,
        deselected=len(deselected - tests.keys()),  # another step of the command may run them
        finished=counts["begin"] == counts["end"],
        tampered=frozenset(head(e.message, 200) for e in events if e.event == "tampered"),
        shadowed=frozenset(head(e.path, 1000) for e in events if e.event == "shadowed"),
        build_errors=tuple(dict.fromkeys(_build_error(e) for e in events if e.event == "unbuilt")),
        compiled=frozenset(e.path for e in events if e.event == "compiled"),
        trace=_trace(events) if RUNNERS[runner].can.trace else None,
    )
    printed = [e.file for e in events if e.event == "printed"]
    # Another probed runner may print TAP too, with the tests that we planted in it.
    is_alone = all(e.message == runner for e in events if e.event == "begin")
    return with_other_streams(run, output, printed) if printed and is_alone else run


def _take_plants(
    tests: dict[str, ReportedTest], events: list[Event], written: Mapping[str, str]
) -> dict[str, PlantResult]:
    """Removes the planted tests from `tests`, and returns what became of each."""
    files = {
        short_id(e.id): e.id.partition("::")[0] for e in events if e.event == "planted" and e.id
    }
    # Found by title alone, since a compiled test runs from another file.
    by_title = {title: file for file, title in written.items()}
    for name, test in tests.items():
        if file := by_title.get(test.function.rpartition("::")[2]):
            files[name] = file
    plants: dict[str, PlantResult] = dict.fromkeys([*written, *files.values()], "missing")
    for name, file in files.items():
        planted = tests.pop(name, None)
        if planted and planted.status != "skipped" and plants[file] != "passed":
            plants[file] = "passed" if planted.passed else "failed"
    return plants


def _outcomes(events: list[Event]) -> Iterator[ReportedTest]:
    running: dict[str, Event] = {}  # by lane
    lanes: dict[str | None, str] = {}  # by test
    for event in events:
        if event.event == "start":
            running[event.lane], lanes[event.id] = event, event.lane
        elif event.event == "test" and event.id:
            running.pop("", None)  # a probe that names no lanes runs one test at a time
            if (started := running.get(lanes.get(event.id, ""))) and started.id == event.id:
                del running[started.lane]
            yield _outcome(event)
        elif event.event == "uncollected":
            file = head(event.file, 1000) or "."
            yield ReportedTest(file, file, file, "error", head(event.message, 2100))
        elif event.event == "unbuilt":
            error = _build_error(event)
            yield ReportedTest(error.path, error.path, error.path, "error", str(error))
        elif event.event == "end":
            running = {}
    yield from (
        replace(_outcome(e), status="error", message=CUT_OFF) for e in running.values() if e.id
    )


def _outcome(event: Event) -> ReportedTest:
    name, function, file = map(short_id, (event.id or "", event.function, event.file))
    return ReportedTest(name, function, file, event.status, head(event.message, 2100))


def _build_error(event: Event) -> BuildError:
    path, message = head(event.file, 1000) or ".", head(event.message, 2100)
    return BuildError(path, event.line, event.column, message)


def _trace(events: list[Event]) -> Trace:
    trace = Trace()
    for event in events:
        if event.event == "line":
            hit = Hit(event.path, event.line, event.nested)
            trace.hits.setdefault(short_id(event.id or ""), set()).add(hit)
        elif event.event == "project":
            trace.ran_source.add(short_id(event.id or ""))
        elif event.event == "read":
            trace.readers.add(event.path if event.id in (None, "*") else short_id(event.id or ""))
        elif event.event == "opaque":
            trace.opaque.add(event.path)
        elif event.event == "runnable":
            trace.runnable.setdefault(event.path, set()).add(event.line)
    return trace
