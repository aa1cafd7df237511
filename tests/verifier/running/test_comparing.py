import itertools
import json
import threading

import pytest

from tests.support.repos import edit
from verifier import comparison, trees
from verifier.reruns import find_flaky
from verifier.runners.results import ReportedTest, SuiteRun, Trace, by_id
from verifier.static_checks import new_findings
from verifier.verdict import Ruling, decide


def run(**statuses):
    """`t_1="passed"` is the row [1] of the function t."""
    outcomes = [
        ReportedTest(f"f::{name}", f"f::{name.partition('_')[0]}", "f", status)
        for name, status in statuses.items()
    ]
    return SuiteRun("pytest", by_id(outcomes), finished=True, trace=Trace())


def test_rows_are_counted_by_function_when_their_ids_move():
    base = run(t_mon="passed", t_tue="passed")
    assert comparison.lost(base, run(t_wed="passed", t_thu="passed"), same_tests=True) == {}
    assert comparison.lost(base, run(t_wed="passed"), same_tests=True) == {"f::t_tue": None}


def test_a_failure_is_old_only_if_the_same_test_failed_on_the_base():
    base = run(a="failed", b="skipped", t_120001="failed")
    patch = run(a="error", b="failed", c="failed", t_120002="failed", t_new="failed")
    new, old = comparison.split_failures(base, patch, base)
    assert [test.id for test in new] == ["f::b", "f::c", "f::t_new"]
    assert [test.id for test in old] == ["f::a", "f::t_120002"]


class ScriptedBench:
    def __init__(self, alone, together):
        self.statuses = {True: itertools.cycle(alone), False: itertools.cycle(together)}
        self.lock = threading.Lock()

    def run_tests(self, tree, orders):
        with self.lock:
            return run(t=next(self.statuses[orders.functions is not None]))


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
    found = find_flaky(ScriptedBench(alone, together), "tree", first, first.failures)
    assert found == ({"f::t"} if flaky else set())


def test_the_first_verdict_in_the_order_wins_and_other_concerns_follow():
    rulings = [Ruling("proven", "a"), Ruling("review", "b"), Ruling("unverified", "c")]
    assert decide(rulings) == ("unverified", ["c", "b"])
    assert decide([Ruling("passed", "a"), Ruling("proven", "b")]) == ("proven", ["b"])


def test_findings_are_new_by_what_they_say_not_where():
    before = "old.py:3:1: F401 `os` unused\nFound 1 error.\n"
    moved = "new.py:19:1: F401 `os` unused\n"
    after = f"{moved}new.py:20:1: F811 `os` unused\nFound 2 errors.\n"
    assert new_findings(before, moved, {"old.py": "new.py"}) == []
    assert new_findings(before, after, {"old.py": "new.py"}) == ["new.py:20:1: F811 `os` unused"]


@pytest.mark.parametrize(
    "path",
    [
        "conftest.py",
        "src/sitecustomize.py",
        "a.pth",
        "pytest.py",
        "tests/data/a.json",
        "src/__snapshots__/a.snap",
        "src/setupTests.js",
        "jest.config.js",
        "Makefile",
    ],
)
def test_whatever_steers_the_tests_goes_with_them(checkpoint, path):
    base = edit(checkpoint, None, {"a.py": "1"})
    patch = edit(checkpoint, base, {"a.py": "2", path: "x"})
    mixed = trees.mix(checkpoint, base, patch, "make test", ".")
    assert mixed.old_tests == edit(checkpoint, base, {"a.py": "2"})
    assert mixed.new_tests == edit(checkpoint, base, {path: "x"})


def test_only_the_test_settings_of_a_mixed_file_are_restored(checkpoint):
    base = edit(checkpoint, None, {"package.json": '{"main": "a"}', "setup.cfg": "[metadata]\n"})
    hiding = json.dumps({"main": "b", "jest": {"testPathIgnorePatterns": ["a"]}})
    patch = edit(checkpoint, base, {"package.json": hiding, "setup.cfg": "[metadata]\nname=b\n"})
    restored = trees.mix(checkpoint, base, patch, "jest", ".").old_tests
    assert json.loads(checkpoint.read(restored, "package.json")) == {"main": "b"}
    assert checkpoint.read(restored, "setup.cfg") == b"[metadata]\nname=b\n"


def test_a_linter_runs_under_the_settings_of_the_base(checkpoint):
    base = edit(checkpoint, None, {"a.py": "1", "pyproject.toml": "[tool.ruff]\n"})
    lax = {"pyproject.toml": "[tool.ruff]\nexclude = ['a.py']\n", "sub/ruff.toml": ""}
    patch = edit(checkpoint, base, {"a.py": "2", **lax})
    tree = trees.with_base_settings(checkpoint, base, patch, "ruff check .", ".", build=False)
    assert tree == edit(checkpoint, base, {"a.py": "2"})


def test_a_collection_error_is_told_by_its_exception_whatever_that_is_called():
    raised = "django.core.exceptions.ImproperlyConfigured: No settings."
    message = f"conf.py:61: in _setup\n    raise ImproperlyConfigured(\nE   {raised}"
    assert comparison.gist(ReportedTest("a.py", "a.py", "a.py", "error", message)) == raised


@pytest.mark.parametrize(
    ("item", "holds_tests"),
    [("ruff", False), ("mypy-status", False), ("flake-8::FLAKE8", False), ("Checks::a[1]", True)],
)
def test_source_that_a_pytest_plugin_lints_is_still_source(checkpoint, item, holds_tests):
    source = "# ruff: noqa\nclass Checks: ...\n"
    base = edit(checkpoint, None, {"pkg/a.py": source})
    patch = edit(checkpoint, base, {"pkg/a.py": source + "b = 1\n"})
    known = [ReportedTest(f"pkg/a.py::{item}", f"pkg/a.py::{item}", "pkg/a.py", "passed")]

    mixed = trees.mix(checkpoint, base, patch, "pytest", ".", known)
    assert mixed.new_tests == (patch if holds_tests else base)


def test_a_project_that_is_part_of_the_runner_keeps_its_source(checkpoint):
    base = edit(checkpoint, None, {"src/pluggy/__init__.py": "1"})
    patch = edit(checkpoint, base, {"src/pluggy/__init__.py": "2", "pluggy.py": "x"})
    mixed = trees.mix(checkpoint, base, patch, "pytest", ".")
    assert mixed.old_tests == edit(checkpoint, base, {"src/pluggy/__init__.py": "2"})
