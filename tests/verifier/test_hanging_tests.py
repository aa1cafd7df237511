"""Verdicts on suites that really hang, with seconds in place of the minute."""

import pytest

from tests.support.samples import package
from verifier.checks import pace

SOURCE = "import time\n\n\ndef ask():\n    {ask}\n\n\ndef tell():\n    {tell}\n"
WAITS = "time.sleep(999)"
TESTS = """import unittest, calc

class Calc(unittest.TestCase):
    def test_ask(self):
        calc.ask()

    def test_tell(self):
        calc.tell()
"""
BASE = {"calc.py": SOURCE.format(ask=WAITS, tell="pass"), "tests.py": TESTS}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(pace, "STALL_SECONDS", 1.5)


def test_a_hang_is_excused_by_name_on_the_base_and_rejected_in_a_patch(verify):
    evidence = verify(BASE, {"calc.py": SOURCE.format(ask=WAITS, tell=WAITS)})

    assert evidence.verdict == "rejected"
    assert [test.id for test in evidence.tests.regressions] == ["tests.py::Calc::test_tell"]
    assert [test.id for test in evidence.tests.already_failing] == ["tests.py::Calc::test_ask"]


def test_the_cure_of_a_hang_is_proven(verify):
    evidence = verify(BASE, {"calc.py": SOURCE.format(ask="return 1", tell="pass")})

    assert evidence.verdict == "proven", evidence.reasons
    assert [test.id for test in evidence.tests.proving] == ["tests.py::Calc::test_ask"]


def test_the_other_tests_run_and_what_was_given_up_is_named(verify):
    tests = """const { it } = require('node:test');
it('waits', () => new Promise(() => setInterval(() => {}, 1000)));
it('follows', () => require('../calc'));
"""
    files = package("node --test", {}) | {"calc.js": "exports.a = 1;\n", "test/a.test.js": tests}
    evidence = verify(files, {"calc.js": "exports.a = 2;\n"})

    assert (evidence.verdict, evidence.tests.passed) == ("passed", 1)
    assert any("test/a.test.js::waits: stuck on the base" in gap for gap in evidence.not_checked)
