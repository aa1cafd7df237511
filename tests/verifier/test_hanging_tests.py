"""Verdicts on suites that really hang, with seconds in place of the minute."""

import pytest

from tests.support.samples import package
from verifier.checks import pace

SOURCE = "import time\n\n\ndef ask():\n    {}\n"
TESTS = """import unittest, calc

class Calc(unittest.TestCase):
    def test_ask(self):
        calc.ask()

    def test_other(self):
        pass
"""


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(pace, "STALL_SECONDS", 1.5)


def test_the_cure_of_a_hang_is_proven(verify):
    base = {"calc.py": SOURCE.format("time.sleep(999)"), "tests.py": TESTS}
    evidence = verify(base, {"calc.py": SOURCE.format("return 1")})

    assert evidence.verdict == "proven", evidence.reasons
    assert [test.id for test in evidence.tests.proving] == ["tests.py::Calc::test_ask"]


def test_the_other_tests_of_a_file_still_run(verifier_for):
    tests = """const { it } = require('node:test');
it('waits', () => new Promise(() => setInterval(() => {}, 1000)));
it('follows', () => {});
"""
    run = verifier_for(package("node --test", {}) | {"test/a.js": tests}, None).baseline().run

    assert run.complete
    assert {name: (test.passed, test.stuck) for name, test in run.tests.items()} == {
        "test/a.js::waits": (False, True),
        "test/a.js::follows": (True, False),
    }
