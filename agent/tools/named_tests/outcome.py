"""Says what became of the named tests. The probes keep failures out of the exit status."""

from collections import Counter
from collections.abc import Sequence

from agent.tools.base import Observation, capped, readable
from agent.tools.named_tests.names import Name
from verifier.languages.events import Event

USE_THE_SHELL = "To run only some tests, use `shell` with the runner's own options."
_MAX_LISTED = 10
_FAILED = ("failed", "error")


def outcome(names: Sequence[Name], events: Sequence[Event], command: Observation) -> Observation:
    counts = Counter(event.event for event in events)
    if not counts["begin"] and not counts["attached"]:
        return _with_notes(command, [_not_narrowed(command)], failed=True)
    tests = _tests(names, events)
    named = [test for test in tests if any(name.matches(test.id or "") for name in names)]
    unmatched = [name for name in names if not any(name.matches(t.id or "") for t in named)]
    unloaded = [event for event in events if event.event == "uncollected"]
    # A bare name makes the runner load every file, and one that is broken may be none of ours.
    looked_for = [name for name in names if name.files or name in unmatched]
    broken = [each for each in unloaded if any(name.covers(each.file) for name in looked_for)]
    # A test cannot run if anything that it is built from does not compile.
    broken += [event for event in events if event.event == "unbuilt"]
    failures = [*(test for test in tests if test.status in _FAILED), *broken]
    finished = counts["begin"] == counts["end"]

    notes = [_failure(each) for each in failures[:_MAX_LISTED]]
    if others := [each.file for each in unloaded if each not in broken]:
        notes.append(f"[Could not be loaded, and so not searched: {_listed(others)}.]")
    wanted = {test.id for test in named}
    if more := [t.id or "" for t in tests if t.id not in wanted and t.status == "passed"]:
        notes.append(f"[The runner could not leave out {len(more)} more: {_listed(more)}.]")
    if named:
        notes.append(_tally(named))
    if not finished and (named or counts["start"] or command.status != "ok"):
        notes.append("[The run ended before its tests did.]")
    elif unmatched:
        notes.append(_no_match(unmatched, stopped=bool(failures) or command.status != "ok"))
    elif all(test.status == "skipped" for test in named):
        notes.append("[Not run: every named test was skipped.]")
    passed = finished and any(test.status == "passed" for test in named)
    return _with_notes(command, notes, failed=bool(failures or unmatched) or not passed)


def _tests(names: Sequence[Name], events: Sequence[Event]) -> list[Event]:
    """Each test's worst report. A test reports again for each sub-test, or for its teardown."""
    reports = [event for event in events if event.event == "test" and event.id]
    reports.sort(key=lambda test: (test.status in _FAILED, test.status == "passed"))
    # node:test passes a file in which nothing ran, as it does a script of plain assertions.
    whole = {file for name in names if not name.title for file in name.files or ()}
    return [
        test
        for test in {test.id: test for test in reports}.values()
        if test.status in _FAILED or test.file in whole or test.id != f"{test.file}::(the file)"
    ]


def _failure(event: Event) -> str:
    if event.event == "uncollected":
        return f"COULD NOT LOAD {event.file}"
    if event.event == "unbuilt":
        return f"DOES NOT COMPILE {event.file}:{event.line}: {capped(readable(event.message), 400)}"
    return f"FAILED {event.id}\n{capped(readable(event.message).strip(), 400)}".rstrip()


def _tally(tests: Sequence[Event]) -> str:
    counts = Counter("failed" if test.status in _FAILED else test.status for test in tests)
    parts = (f"{counts[s]} {s}" for s in ("failed", "passed", "skipped") if counts[s])
    return f"[Of the named tests, {', '.join(parts)}.]"


def _no_match(names: Sequence[Name], *, stopped: bool) -> str:
    cause = (
        "The failure above may be why."
        if stopped
        else (
            "A name must be whole. A test that the project's test command leaves out needs `shell`."
        )
    )
    return f"[Not run: no test matched {_listed([name.given for name in names])}. {cause}]"


def _not_narrowed(command: Observation) -> str:
    if command.status != "ok":
        return (
            "[The test command failed before its runner started, or its runner cannot be narrowed "
            f"and the names had no effect. {USE_THE_SHELL}]"
        )
    return (
        "[Not narrowed: this runner cannot be, so the whole test command ran. Nothing shows that "
        f"the named tests exist or passed. {USE_THE_SHELL}]"
    )


def _listed(items: Sequence[str]) -> str:
    shown = ", ".join(f"`{item[:200]}`" for item in items[:_MAX_LISTED])
    return shown + (", ..." if len(items) > _MAX_LISTED else "")


def _with_notes(command: Observation, notes: Sequence[str], *, failed: bool) -> Observation:
    status = "error" if failed else command.status
    return Observation("\n".join([command.output, *notes]), status, replay=True)
