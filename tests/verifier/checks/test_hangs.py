"""What is given up and when, with a scripted suite and clock in place of a container."""

import json
import math
from dataclasses import replace

import pytest

from verifier.checks.hangs import run_past_hangs
from verifier.checks.pace import Pace
from verifier.checks.probes import RunOptions
from verifier.checks.reports.events import read_events
from verifier.checks.watch import Patience, SuiteWatch
from verifier.verdict.conclusion import conclude
from verifier.verdict.observations import Observations, ObservedTests

# The seconds that a test takes, and whether it uses CPU meanwhile.
QUICK, WAITS, SPINS = (0, True), (math.inf, False), (math.inf, True)
SLEEPS, COMPUTES = (180, False), (180, True)


def play(suite, base=None, failing=()):
    """Returns the run, the seconds that its attempts took, and the failures that were heard of."""
    heard, spent = [], []

    def attempt(options):
        now, used, log, watch = [0], 0, [], options.watch
        watch.clock = lambda: now[0]

        def emit(event, **facts):
            log.append(json.dumps({"event": event, **facts}).encode() + b"\n")
            return watch.on_data(log[-1])

        emit("begin", message="pytest")
        for title, (seconds, is_busy) in suite.items():
            name = {"id": f"f::{title}", "function": f"f::{title}", "file": "f"}
            if name["id"] in options.left_out or name["id"] not in (
                options.functions or name["id"]
            ):
                continue
            emit("start", lane="main", **name)
            ends = now[0] + seconds
            while now[0] < ends:
                now[0], used = now[0] + 1, used + is_busy * 10**6
                if emit("cpu", count=used):
                    spent.append(now[0])
                    run = read_events(b"".join(log))
                    return replace(run, cut_short=watch.why_stopped, seconds=now[0])
            emit("test", status="failed" if title in failing else "passed", **name)
        emit("end")
        spent.append(now[0])
        return read_events(b"".join(log))

    watch = SuiteWatch(Patience(), lambda _: None, on_failure=lambda event: heard.append(event.id))
    return run_past_hangs(attempt, RunOptions(), watch, Pace(60, base), 900), sum(spent), heard


@pytest.mark.parametrize(
    ("on_base", "with_patch", "stuck", "seconds"),
    [
        (QUICK, WAITS, True, 60),
        (QUICK, SPINS, True, 60),
        ((50, False), (170, False), False, 170),
        (COMPUTES, (600, True), False, 600),
        (None, SLEEPS, False, 180),
        (None, COMPUTES, False, 180),
        (None, WAITS, True, 241),
        (None, SPINS, True, 480),
        (WAITS, WAITS, True, 10),
        (SPINS, SPINS, True, 10),
        (WAITS, QUICK, False, 0),
    ],
)
def test_the_base_tells_stuck_from_slow(on_base, with_patch, stuck, seconds):
    base, _, _ = play({"a": QUICK, **({"b": on_base} if on_base else {}), "c": QUICK})
    run, spent, _ = play({"a": QUICK, "b": with_patch, "c": QUICK}, base)

    assert (run.complete, spent) == (True, seconds)
    assert {name: (test.passed, test.stuck) for name, test in run.tests.items()} == {
        "f::a": (True, False),
        "f::b": (not stuck, stuck),
        "f::c": (True, False),
    }


def test_a_failure_is_heard_of_once_however_often_the_run_starts_again():
    assert play({"a": QUICK, "b": WAITS, "c": WAITS}, failing="a")[2] == ["f::a", "f::b", "f::c"]


def test_a_patch_that_makes_everything_spin_is_given_up_at_its_third_hang():
    base, _, _ = play(dict.fromkeys(range(100, 200), QUICK))
    run, spent, _ = play(dict.fromkeys(range(100, 200), SPINS), base)
    assert (run.cut_short, spent) == ("was stuck at f::100, f::101, f::102", 150)


def test_a_suite_in_which_everything_waits_is_ended_early():
    suite = dict.fromkeys(range(100, 200), WAITS)
    base, spent, _ = play(suite)
    assert base.cut_short.startswith("was stuck at f::100, f::101, f::102")
    assert spent < 300
    assert play(suite, base)[1] < 60


@pytest.mark.parametrize(
    ("on_base", "with_patch", "verdict"),
    [(QUICK, WAITS, "rejected"), (SLEEPS, QUICK, "unverified"), (SLEEPS, SLEEPS, "passed")],
)
def test_the_evidence_names_what_was_given_up(on_base, with_patch, verdict):
    base, _, _ = play({"a": QUICK, "b": on_base})
    run, _, _ = play({"a": QUICK, "b": with_patch}, base, failing="b")
    tests = ObservedTests(command="pytest", configured=False, base=base, patch=run)
    found = conclude(Observations("medium", checks=[tests]))

    assert found.verdict == verdict
    assert "f::b" in " ".join(found.not_checked if verdict == "passed" else found.reasons)
