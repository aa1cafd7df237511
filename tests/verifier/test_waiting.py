"""What a verdict waits for, counted in runs of the suite."""

import threading

import pytest

from tests.support.cart import CART, FIX, FIXED, NEW_TEST, SUITE, TESTS
from tests.support.repos import commit_files, edit
from verifier.checks.executor import CheckExecutor
from verifier.policy import VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.verify import Verifier

DELAY = "verifier.checks.early_run.DELAY_SECONDS"


@pytest.fixture
def judge(sandboxes, checkpoint, baselines):
    def judge(project, patch, **options):
        commit, policy = commit_files(checkpoint, project), VerifierPolicy()
        projects = resolve_projects(checkpoint, commit, policy)
        judge.verifier = Verifier(sandboxes, checkpoint, commit, policy, projects, baselines)
        return judge.verifier.judge(edit(checkpoint, commit, patch), **options)

    return judge


@pytest.fixture
def early(monkeypatch, judge):
    """Holds the base's first run until the early one has ended. Lists the patch's whole runs."""
    runs, ended, run_tests = [], threading.Event(), CheckExecutor.run_tests

    def counted(executor, tree, options):
        run = run_tests(executor, tree, options)
        if tree == executor.commit:
            assert ended.wait(120)
        elif options.files is None:
            runs.append("early" if options.plant_in is None else "usual")
            ended.set()
        return run

    monkeypatch.setattr(DELAY, 0)
    monkeypatch.setattr(CheckExecutor, "run_tests", counted)
    return runs


def test_on_a_new_base_the_patch_is_tested_beside_it(judge, early):
    evidence, _ = judge({**CART, "new.txt": "early"}, FIX)

    assert (evidence.verdict, early) == ("proven", ["early"])
    assert not [line for line in evidence.not_checked if "planted" in line]


def test_only_a_usual_run_is_held_against_a_patch(judge, early):
    evidence, _ = judge({**CART, "new.txt": "usual"}, {"cart.py": FIXED.replace("sum(", "len(")})

    assert (evidence.verdict, early) == ("rejected", ["early", "usual"])
    assert [test.id for test in evidence.tests.regressions] == [f"{SUITE}::test_two"]


def test_a_failing_base_is_not_calibrated_under_a_patchs_load(judge, monkeypatch):
    order, started, run_tests = [], threading.Event(), CheckExecutor.run_tests

    def logged(executor, tree, options):
        if tree == executor.commit:
            assert started.wait(120)
            order.append("base")
        elif options.plant_in is None:
            started.set()
            executor.sandboxes.cancelled.wait(120)  # as if it would never end
            order.append("given up")
        return run_tests(executor, tree, options)

    monkeypatch.setattr(DELAY, 0)
    monkeypatch.setattr(CheckExecutor, "run_tests", logged)
    evidence, _ = judge({**CART, "tests/test_red.py": "def test_red():\n    assert 0\n"}, FIX)

    assert (evidence.verdict, order[:3]) == ("proven", ["base", "given up", "base"])


def test_a_fix_that_only_adds_a_test_waits_for_one_run_of_the_suite(judge, monkeypatch):
    monkeypatch.setattr(DELAY, 600)
    runs, repeated, run_tests = [], threading.Semaphore(0), CheckExecutor.run_tests

    def counted(executor, tree, options):
        run = run_tests(executor, tree, options)
        kind = "repeat" if options.functions else "file" if options.files else "whole"
        if kind == "whole" and tree != executor.commit:  # as if it were a long suite
            assert repeated.acquire(timeout=120)
            assert repeated.acquire(timeout=120)
        if tree != executor.commit:
            runs.append(kind)
        if kind == "repeat":
            repeated.release()
        return run

    monkeypatch.setattr(CheckExecutor, "run_tests", counted)
    evidence, loose_ends = judge(CART, FIX)

    assert (evidence.verdict, loose_ends) == ("proven", [])
    assert runs == ["file", "repeat", "repeat", "whole"]
    assert [hunk.state for hunk in evidence.hunks] == ["pinned"]


def test_an_added_test_cannot_hide_a_regression_by_its_side_effect(judge):
    rescue = "def test_first():\n    import cart\n    cart.STRICT = False\n\n\n"
    source = "STRICT = True\n\n\ndef total(prices):\n    return 0 if STRICT else sum(prices)\n"
    tests = TESTS.replace("def test_two", f"{rescue}def test_two")
    evidence, _ = judge(CART, {"cart.py": source, SUITE: tests})

    assert evidence.verdict == "review"
    assert [test.id for test in evidence.tests.weakened] == [f"{SUITE}::test_two"]


def test_a_regression_goes_back_before_the_suite_reaches_it(judge, monkeypatch):
    monkeypatch.setattr("verifier.checks.four_trees.first_failure.WORTH_IT_SECONDS", 0)
    # With the patch, the whole run never gets past its first file.
    slow = "import time\nimport cart\n\n\ndef test_slow():\n    time.sleep(getattr(cart, 'S', 0))\n"
    slow += "".join(f"def test_{n}():\n    pass\n" for n in range(9))
    broken = FIXED.replace("sum(", "len(") + "S = 800\n"
    patch = {"cart.py": broken, SUITE: TESTS + NEW_TEST}
    evidence, _ = judge({**CART, "tests/test_a.py": slow}, patch, to_first_failure=True)

    assert evidence.verdict == "rejected"
    assert [test.id for test in evidence.tests.regressions] == [f"{SUITE}::test_two"]
    assert evidence.tests.removed == []
    assert "stopped at the first confirmed regression" in evidence.not_checked[0]


def test_a_hunk_whose_run_outlasts_the_budget_is_not_tried(judge, monkeypatch):
    base = "S = 800\n\n\ndef total(prices):\n    return sum(prices[1:], prices[0])\n"
    source = "S = 0\n\n\ndef total(prices):\n    return sum(prices)\n"
    test = NEW_TEST + "    import cart, time\n    time.sleep(cart.S)\n"
    evidence, loose_ends = judge(
        {**CART, "cart.py": base}, {"cart.py": source, SUITE: TESTS + test}
    )
    assert (evidence.verdict, evidence.hunks) == ("proven", [])
    assert "tried after the verdict" in evidence.not_checked[-1]

    monkeypatch.setattr("verifier.checks.four_trees.untested.PINNING_BUDGET", 4)
    # Only the budget can end that run.
    monkeypatch.setattr("verifier.checks.reruns.time_limit", lambda _: 800)
    marked = judge.verifier.mark(evidence, loose_ends)
    assert (marked.hunks[0].start, marked.hunks[0].state) == (1, "not_tried")
    assert marked.not_checked == evidence.not_checked[:-1]
