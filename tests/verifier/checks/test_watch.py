import json

import pytest

from verifier.checks.watch import Patience, SuiteWatch

REFUSED = "ConnectionError: Error 111 connecting to localhost:6379. Connection refused."


def result(status, message=""):
    return {"event": "test", "id": "test_a", "status": status, "message": message}


def follow(events, patience):
    """Feed one event every four seconds, in two pieces. None stands for silence."""
    said, now = [], [0]
    watch = SuiteWatch(patience, said.append, lambda: now[0], planted_titles=frozenset(["ours"]))
    for event in [{"event": "begin"}, *events]:
        line = json.dumps(event).encode() + b"\n" if event else b""
        if watch.on_data(line[:9]) or watch.on_data(line[9:]):
            break
        now[0] += 4
    return watch.why_stopped, said


@pytest.mark.parametrize(
    ("events", "stops"),
    [
        ([result("error", REFUSED)] * 3, True),
        ([{"event": "uncollected", "file": "test_a.py", "message": REFUSED}] * 3, True),
        ([result("skipped", REFUSED)] * 3, True),
        ([result("error", REFUSED), result("error", REFUSED), result("passed")] * 3, False),
        ([result("failed", "assert 1 == 2")] * 9, False),
    ],
)
def test_it_stops_a_suite_that_only_waits_for_a_service(events, stops):
    assert bool(follow(events, Patience(stops_without_service=True))[0]) == stops
    assert follow(events, Patience())[0] is None


def test_it_says_how_far_the_run_is_in_few_lines():
    total, start = {"event": "collected", "count": 1380}, {"event": "start", "id": "test_b"}
    why, said = follow([total, result("failed"), result("error"), start, *[None] * 900], Patience())
    assert said[1] == "  1 of 1,380 tests, 1 failed, at test_b"
    assert said.count("  Still at test_b after 60 s.") == 1
    # In an hour. This probe cannot leave a test out, so the run is not stopped.
    assert (why, len(said) < 35) == (None, True)


def test_it_says_that_a_command_without_a_probe_is_silent():
    assert follow([None] * 99, Patience()) == (
        None,
        ["  The test command has reported nothing for 60 s."],
    )


def test_a_planted_test_is_not_shown_as_a_failure():
    events = [{"event": "planted", "id": "test_a"}, result("failed"), {"event": "start", "id": "b"}]
    assert follow(events, Patience())[1] == ["  0 tests, 0 failed, at b"]
    events = [result("failed") | {"function": "a.rs::tests::ours"}, *events[2:], None]
    assert follow(events, Patience())[1] == ["  0 tests, 0 failed, at b"]
