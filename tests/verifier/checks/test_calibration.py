"""What is learnt from the base, and from reruns, with scripted runs in place of containers."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import pytest

from tests.support.suite_runs import run, saying
from verifier.checks.calibration import Baseline, calibrate
from verifier.checks.four_trees.controls import without_our_interference
from verifier.checks.reports.tap import read_tap
from verifier.patch.diff import Diff
from verifier.verdict import table
from verifier.verdict.observations import ObservedTests
from verifier.verdict.suite_run import ReportedTest, SuiteRun, by_id

GREEN, RED = run(a="passed", b="passed"), run(a="passed", b="failed")
TIMED_OUT = SuiteRun(exit_code=137, cut_short="did not finish within 60 s")


@dataclass
class ScriptedExecutor:
    answer: Callable
    parallel: bool = True
    runs: int = 0
    lock: object = field(default_factory=threading.Lock)

    commit = "base"
    project = SimpleNamespace(test_command="pytest")
    policy = SimpleNamespace(timeout=60)

    def run_tests(self, tree, options):
        with self.lock:
            self.runs += 1
            return self.answer(self.runs, tree) if options.probe else SuiteRun(exit_code=1)


@pytest.mark.parametrize("by_chance", [True, False])
def test_a_hang_on_the_base_excuses_a_test_only_if_it_repeats(by_chance):
    stuck = replace(RED, tests=RED.tests | {"f::b": replace(RED.tests["f::b"], stuck=True)})
    executor = ScriptedExecutor(lambda number, _: GREEN if by_chance and number > 1 else stuck)

    assert calibrate(executor).failing == ([] if by_chance else ["f::b"])


def test_a_green_base_takes_one_run():
    executor = ScriptedExecutor(lambda *_: replace(GREEN, plants={"f": "failed", "g": "passed"}))

    assert (calibrate(executor).plantable, executor.runs) == ({"f"}, 1)


@pytest.mark.parametrize(
    ("message", "runs"),
    [
        ("OSError: Network is unreachable", 1),
        ("ModuleNotFoundError: No module named 'yaml'", 1),
        # A planted test may be what kept a server on the loopback from starting.
        ("OSError: Connection refused", 3),
    ],
)
def test_a_base_that_lacks_only_the_network_or_a_package_takes_one_run(message, runs):
    executor = ScriptedExecutor(lambda *_: replace(saying(RED, message), plants={"f": "failed"}))
    baseline = calibrate(executor)

    assert (baseline.failing, baseline.plantable, executor.runs) == (["f::b"], {"f"}, runs)


@pytest.mark.parametrize(
    ("with_workers", "in_one_process", "parallel"),
    [
        (replace(GREEN, finished=False), GREEN, False),
        (replace(GREEN, cut_short="ran out of memory"), GREEN, False),
        (RED, GREEN, False),
        (RED, RED, True),
    ],
)
def test_workers_are_given_up_before_the_probe_is(with_workers, in_one_process, parallel):
    class Executor(ScriptedExecutor):
        def run_tests(self, _, options):
            probed = replace(with_workers, parallel=True) if self.parallel else in_one_process
            return probed if options.probe else SuiteRun()

    baseline = calibrate(Executor(None))

    assert baseline.parallel == parallel
    assert parallel or (baseline.run, baseline.instrumentation) == (GREEN, "tolerated")


@pytest.mark.parametrize(("red_runs", "failing"), [(1, []), (3, []), (99, ["f::b"])])
def test_a_failure_on_the_base_counts_only_if_it_repeats(red_runs, failing):
    executor = ScriptedExecutor(lambda number, _: RED if number <= red_runs else GREEN)

    assert calibrate(executor).failing == failing


@pytest.mark.parametrize(
    ("alone", "base_now", "verdict"),
    [
        (GREEN, GREEN, "passed"),
        (TIMED_OUT, GREEN, "rejected"),
        (TIMED_OUT, TIMED_OUT, "unverified"),
    ],
)
def test_a_timeout_is_the_patchs_fault_only_if_it_repeats_alone(alone, base_now, verdict):
    base = replace(GREEN, seconds=40)
    executor = ScriptedExecutor(lambda _, tree: base_now if tree == "base" else alone)
    trees = SimpleNamespace(patch="patch", old_tests=None)
    seen = ObservedTests(command="pytest", configured=False, base=base, patch=TIMED_OUT)
    seen = without_our_interference(executor, Baseline(base), trees, Diff(()), seen)

    assert table.first_row(seen).verdict == verdict


def test_a_base_that_timed_out_on_a_busy_machine_still_gets_its_plants():
    class Executor(ScriptedExecutor):
        def run_tests(self, _, options):
            return replace(GREEN, plants={"f": "failed"} if options.plant_in is None else {})

    assert calibrate(Executor(None), TIMED_OUT).plantable == {"f"}


@pytest.mark.parametrize("is_own_fault", [True, False])
def test_a_tap_file_that_times_out_is_run_again_without_our_other_runs(is_own_fault):
    base = read_tap("TAP version 13\nok 1 - a\nok 2 - b\n1..2\n")
    late = read_tap("TAP version 13\nok 1 - a\nnot ok 2 - timeout!\n1..2\n")
    alone = late if is_own_fault else base
    executor = ScriptedExecutor(lambda *_: alone)
    trees = SimpleNamespace(patch="patch", old_tests="old", new_tests="new")
    runs = dict.fromkeys(["patch", "old_tests", "new_tests"], late)
    seen = ObservedTests(command="tap", configured=False, base=base, **runs)
    seen = without_our_interference(executor, Baseline(base), trees, Diff(()), seen)

    assert (seen.patch, seen.old_tests, seen.new_tests, executor.runs) == (alone, alone, alone, 3)


@pytest.mark.parametrize(
    ("late", "reruns"),
    [({"a": "timeout!"}, 1), ({"a": "timeout!", "b": ""}, 0), ({"a": "1 is not 2"}, 0)],
    ids=["the rest of its file was dropped", "the test can be rerun by itself", "no timeout"],
)
def test_a_narrowed_run_is_repeated_when_a_time_limit_drops_tests(late, reruns):
    def of(messages):
        tests = [
            ReportedTest(name, name, "t.js", "failed" if message else "passed", message)
            for name, message in messages.items()
        ]
        return SuiteRun("tap", by_id(tests), finished=True)

    base, asked = of({"a": "", "b": ""}), []
    executor = SimpleNamespace(run_tests=lambda _, options: asked.append(options.files) or base)
    trees = SimpleNamespace(patch="patch", old_tests=None, new_tests="new")
    runs = {"base": base, "patch": base, "new_tests": of(late), "narrowed_to": ["t.js"]}
    seen = ObservedTests(command="tap", configured=False, **runs)
    without_our_interference(executor, Baseline(base), trees, Diff(()), seen)

    assert asked == [["t.js"]] * reruns
