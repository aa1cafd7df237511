import itertools
import threading
from dataclasses import dataclass, replace

import pytest

from tests.support.suite_runs import run
from verifier.checks.reruns import find_flaky


class ScriptedExecutor:
    def __init__(self, alone, together):
        self.statuses = {True: itertools.cycle(alone), False: itertools.cycle(together)}
        self.lock = threading.Lock()

    def run_tests(self, tree, options):
        with self.lock:
            return run(t=next(self.statuses[options.functions is not None]))


@pytest.mark.parametrize(
    ("alone", "together", "flaky"),
    [
        (["failed"], ["failed"], False),
        (["skipped"], ["skipped"], False),
        (["failed", "failed", "failed", "passed"], ["failed"], True),
        (["passed"], ["failed", "passed"], True),
        (["passed"], ["failed"], False),
    ],
)
def test_a_test_is_flaky_only_if_it_is_seen_to_pass(alone, together, flaky):
    first = run(t="failed")
    found = find_flaky(ScriptedExecutor(alone, together), "tree", first, first.failures)
    assert found == ({"f::t"} if flaky else set())


@pytest.mark.parametrize("parallel", [False, True])
def test_workers_are_not_allowed_to_part_a_test_from_one_that_it_needs(parallel):
    @dataclass
    class Executor:
        parallel: bool = True

        def run_tests(self, tree, options):
            return run(t="failed" if self.parallel or options.functions else "passed")

    first = replace(run(t="failed"), parallel=parallel)
    assert bool(find_flaky(Executor(), "tree", first, first.failures)) == parallel
