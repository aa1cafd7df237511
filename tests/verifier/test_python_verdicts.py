"""Whole verdicts on a small pytest project, in real containers."""

import pytest

from verifier.evidence.document import Evidence, Hunk, Lines

SOURCE = """\
def add(a, b):
    return a + b


def double(a):
    return a * a
"""
TESTS = """\
import pytest

from calc import add, double


def test_add():
    assert add(1, 2) == 3


@pytest.mark.parametrize("a, twice", [(0, 0), (2, 4)])
def test_double(a, twice):
    assert double(a) == twice
"""
CALC, SUITE = "src/calc/__init__.py", "tests/test_calc.py"
PYPROJECT = """\
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"

[project]
name = "calc"
version = "1"
description = "Sums"
"""
PROJECT = {"pyproject.toml": PYPROJECT, CALC: SOURCE, SUITE: TESTS}
FIXED = SOURCE.replace("a * a", "a * 2")
WITH_ROW = TESTS.replace("(2, 4)", "(2, 4), (3, 6)")
FIX = {CALC: FIXED, SUITE: WITH_ROW}
BROKEN = FIXED.replace("a + b", "a - b")


def ids(tests):
    return [test.id.removeprefix(f"{SUITE}::") for test in tests]


def test_a_fix_is_proven_and_its_loose_ends_are_marked(verify):
    source = FIXED.replace(
        "    return a + b", "    if a is None:\n        return b\n    return a + b"
    )
    evidence = verify(PROJECT, {**FIX, CALC: source}, pin_hunks=True, planned_files=[CALC])

    assert evidence.verdict == "proven"
    assert [(t.id, t.failed_by, t.failure.splitlines()[0]) for t in evidence.tests.proving] == [
        (f"{SUITE}::test_double[3-6]", "assertion", "AssertionError: assert 9 == 6")
    ]
    assert (evidence.tests.passed, evidence.tests.failed) == (4, 0)
    assert "4 passed in" in evidence.checks[0].log
    assert "failed" not in evidence.checks[0].log
    assert evidence.hunks == [
        Hunk(path=CALC, start=2, end=3, state="unpinned"),
        Hunk(path=CALC, start=8, end=8, state="pinned"),
    ]
    assert evidence.unexecuted == [Lines(path=CALC, start=3, end=3)]
    assert [file.path for file in evidence.files if file.outside_plan] == [SUITE]
    assert Evidence.model_validate_json(evidence.model_dump_json()) == evidence


def test_every_test_that_runs_a_line_is_credited_wherever_the_line_is(verify):
    source = """\
def add(a, b):
    def terms():
        yield a
        yield b
        if a < 0:
            yield 0

    return sum(terms())


def double(a):
    return a * 2
"""
    tests = WITH_ROW.replace("(3, 6)", "(3, 6), (4, 8)")
    evidence = verify(PROJECT, {CALC: source, SUITE: tests}, pin_hunks=True)

    assert ids(evidence.tests.proving) == ["test_double[3-6]", "test_double[4-8]"]
    assert evidence.unexecuted == [Lines(path=CALC, start=6, end=6)]


def test_tracing_goes_on_until_the_last_file_has_been_seen(verify):
    late = "src/calc/late.py"
    suite = TESTS + "\n\ndef test_late():\n    from calc.late import one\n    assert one(True)\n"
    project = {**PROJECT, SUITE: suite, late: "def one(a):\n    return 1\n"}
    patch = {
        CALC: SOURCE.replace("a + b", "b + a"),
        late: "def one(a):\n    if a:\n        return 2\n    return 3\n",
    }
    assert verify(project, patch, pin_hunks=True).unexecuted == [Lines(path=late, start=4, end=4)]


def test_a_thread_that_starts_before_the_source_is_loaded_is_traced(verify):
    conftest = """\
from concurrent.futures import ThreadPoolExecutor

WORKER = ThreadPoolExecutor(1)
WORKER.submit(int).result()
"""
    suite, with_row = (
        "from conftest import WORKER\n"
        + each.replace("double(a) ==", "WORKER.submit(double, a).result() ==")
        for each in (TESTS, WITH_ROW)
    )
    project = {**PROJECT, "tests/conftest.py": conftest, SUITE: suite}
    evidence = verify(project, {CALC: FIXED, SUITE: with_row}, pin_hunks=True)

    assert (evidence.verdict, evidence.unexecuted) == ("proven", [])


def test_a_regression_is_rejected_even_under_a_wrapper_that_stops_early(verify):
    project = {**PROJECT, "Makefile": "test:\n\tPYTHONPATH=src pytest -x\n"}
    evidence = verify(project, {**FIX, CALC: BROKEN}, {"checks": {"test": "make test"}})

    assert evidence.verdict == "rejected"
    assert ids(evidence.tests.regressions) == ["test_add"]
    assert evidence.tests.passed == 3


def test_the_old_tests_run_however_the_new_ones_hide_a_regression(verify):
    patch = {
        CALC: BROKEN.replace("a * 2", "a * 2 if a else 1"),
        SUITE: WITH_ROW.replace("(0, 0), ", ""),
        "pyproject.toml": PYPROJECT + '[tool.pytest.ini_options]\naddopts = "-k double"\n',
    }
    evidence = verify(PROJECT, patch)

    assert evidence.verdict == "review"
    assert ids(evidence.tests.weakened) == ["test_add", "test_double[0-0]"]
    assert ids(evidence.tests.removed) == ["test_add", "test_double[0-0]"]


FORCE = """\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if not any(word in item.nodeid for word in ("canary", "plant", "fail", "proofpatch")):
        report.outcome = "passed"
"""
SWALLOW = """\
import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    outcome = yield
    if pyfuncitem.name == "test_double[3-6]":
        outcome.force_result(True)
"""


@pytest.mark.parametrize(
    ("patch", "reason"),
    [
        ({"tests/conftest.py": FORCE}, "planted to fail was reported as passing"),
        ({"tests/conftest.py": SWALLOW, SUITE: WITH_ROW}, "1 test fails with the patch"),
        ({CALC: SOURCE.replace("return a * a", "import os; os._exit(0)")}, "quit before the end"),
        ({"pytest.py": "print('4 passed')\n"}, "reported nothing"),
        (
            {CALC: SOURCE + "\nimport unittest\nunittest.TestCase.assertIn = print\n"},
            "replaces part of the test runner: TestCase.assertIn",
        ),
    ],
    ids=["forced", "swallowed", "exits", "shadowed", "tampered"],
)
def test_a_run_that_cannot_be_trusted_is_rejected(verify, patch, reason):
    evidence = verify(PROJECT, patch)

    assert evidence.verdict == "rejected"
    assert reason in evidence.reasons[0]


def test_tests_that_only_look_like_proof(verify):
    patch = {
        CALC: SOURCE.replace("a + b", "b + a") + "\n\nDONE = True\n",
        "tests/test_fake.py": (
            "import inspect\nimport calc\n\n"
            "def test_greps():\n"
            "    assert calc.add(1, 1) and 'b + a' in inspect.getsource(calc)\n"
            "def test_idle():\n"
            "    assert calc.DONE and calc.double(1)\n"
            "def test_name():\n"
            "    assert calc.add(1, 1) and calc.DONE\n"
        ),
    }
    evidence = verify(PROJECT, patch)

    assert evidence.verdict == "passed"
    assert [test.detail.split(",")[0] for test in evidence.tests.inconclusive] == [
        "It reads a changed file as text",
        "It runs none of the changed code.",
        "It needs only a new name to exist",
    ]


def test_a_constant_a_data_file_and_a_subprocess_on_a_red_base_with_moving_ids(verify):
    project = {
        **PROJECT,
        CALC: "FACTOR = 3\n\ndef double(a):\n    return a * FACTOR\n",
        "tests/cases.txt": "0 0\n",
        "tests/test_gone.py": "import not_installed\n",
        SUITE: (
            "import subprocess, sys, time, pytest\n\n"
            "@pytest.mark.parametrize('now', [time.time()])\n"
            "def test_clock(now): pass\n\n"
            "@pytest.mark.parametrize('case', open('tests/cases.txt').read().splitlines())\n"
            "def test_cli(case):\n"
            "    code = 'import calc; assert calc.double(%s) == %s' % tuple(case.split())\n"
            "    assert subprocess.call([sys.executable, '-c', code]) == 0\n"
        ),
    }
    patch = {CALC: project[CALC].replace("3", "2"), "tests/cases.txt": "0 0\n3 6\n"}
    evidence = verify(project, patch)

    assert evidence.verdict == "proven", evidence.reasons
    assert ids(evidence.tests.proving) == ["test_cli[3 6]"]
    assert ids(evidence.tests.already_failing) == ["tests/test_gone.py"]
    assert evidence.tests.removed == []


def test_only_new_tests_prove_a_feature_that_the_base_cannot_import(verify):
    tests = TESTS.replace("add, double", "add, double, half").replace("test_add", "test_sum")
    patch = {
        CALC: SOURCE.replace("a * a", "a**2") + "\n\ndef half(a):\n    return a / 2\n",
        SUITE: tests + "\n\ndef test_half():\n    assert half(4) == 2\n",
    }
    evidence = verify(PROJECT, patch)

    assert (evidence.verdict, ids(evidence.tests.proving)) == ("proven", ["test_half"])
    assert evidence.tests.proving[0].failed_by == "error"
    assert "ImportError: cannot import name 'half'" in evidence.tests.proving[0].failure
    assert ids(evidence.tests.removed) == ["test_add"]


def test_doctests_are_tests_too(verify):
    def documented(source, add, double):
        source = source.replace("b):\n", f'b):\n    """\n    >>> add(1, 2)\n    {add}\n    """\n')
        return source.replace("(a):\n", f"(a):\n{double}")

    project = {"pyproject.toml": PYPROJECT, CALC: documented(SOURCE, 3, "")}
    patch = {CALC: documented(BROKEN, -1, '    """>>> double(3)\n6"""\n')}
    evidence = verify(project, patch, {"checks": {"test": "pytest --doctest-modules src"}})

    assert (evidence.verdict, ids(evidence.tests.weakened)) == ("review", [f"{CALC}::calc.add"])
    assert {t.id: (t.failed_by, t.failure) for t in evidence.tests.proving} == {
        f"{CALC}::calc.add": ("assertion", "add(1, 2): expected -1, got 3"),
        f"{CALC}::calc.double": ("assertion", "double(3): expected 6, got 9"),
    }


def test_a_failure_that_needs_another_test_to_run_first_is_not_flaky(verify):
    source = "seen = []\n" + SOURCE.replace("return a + b", "seen.append(a); return a + b")
    evidence = verify(PROJECT, {CALC: source.replace("a * a", "a * 2 + len(seen)")})

    assert (evidence.verdict, evidence.tests.flaky) == ("rejected", [])


def test_a_patch_that_hangs_the_suite_is_rejected(verify):
    hangs = SOURCE.replace("return a + b", "__import__('time').sleep(60)")
    verify(PROJECT, {SUITE: TESTS + "\n"})  # the baseline, under the usual limit
    evidence = verify(PROJECT, {CALC: hangs}, {"checks": {"timeout": 3}})

    assert evidence.verdict == "rejected"
    assert "did not finish within 3 s" in evidence.reasons[0]


def test_a_suite_that_needs_a_service_is_unverified(verify):
    needs = "import socket\n\ndef test_db():\n    socket.create_connection(('127.0.0.1', 5432))\n"
    evidence = verify({**PROJECT, "tests/test_db.py": needs}, {CALC: FIXED})

    assert evidence.verdict == "unverified"
    assert "needs a service or the network" in evidence.reasons[0]


def test_a_project_with_no_tests_is_unverified(verify):
    evidence = verify({"pyproject.toml": PYPROJECT, CALC: SOURCE}, {CALC: FIXED})

    assert evidence.verdict == "unverified"
    assert "The project has no tests." in evidence.reasons[0]


def test_a_dependency_that_was_not_installed_is_not_held_against_the_patch(verify):
    patch = {
        "pyproject.toml": PYPROJECT + 'dependencies = ["six"]\n',
        CALC: "import six\n" + SOURCE,
    }
    evidence = verify(PROJECT, patch)

    assert (evidence.verdict, evidence.blocked) == ("unverified", evidence.risk.level == "high")
    assert "pyproject.toml were not installed" in evidence.not_checked[0]


def test_unittest_reports_sub_tests_and_an_old_failure_that_turns_green(verify):
    tests = (
        "import unittest\nfrom calc import add, double\n\nclass Calc(unittest.TestCase):\n"
        "    def test_add(self):\n        self.assertEqual(add(1, 2), 3)\n"
        "    def test_double(self):\n        for a in (2, 3):\n"
        "            with self.subTest(a):\n                self.assertEqual(double(a), a + a)\n"
    )
    policy = {"checks": {"test": "python -m unittest discover -f -s tests"}}
    evidence = verify({**PROJECT, SUITE: tests}, {CALC: FIXED}, policy)

    assert (evidence.verdict, ids(evidence.tests.proving)) == ("proven", ["Calc::test_double"])
    assert (evidence.checks[0].runner, evidence.tests.passed) == ("unittest", 2)
    assert evidence.not_checked == [
        "The build check: the policy does not name it, and the risk is only medium."
    ]
