"""One small case for each compiled language, with its toolchain installed for real."""

import re

import pytest

from agent.checkout import Checkout
from agent.tools.base import Context
from agent.tools.commands import RunTests
from tests.support.ecosystems.listed import ECOSYSTEMS


def _case(name):
    return pytest.param(name, marks=[pytest.mark.long] * (name in ("maven", "gradle")))


@pytest.mark.timeout(900)  # a new machine installs the toolchain, and compiles its library
@pytest.mark.parametrize("name", [_case(name) for name in ECOSYSTEMS])
def test_a_fix_is_proven_and_the_warm_cache_serves_no_other_tree(sandboxes, checkpoint, name):
    ecosystem = ECOSYSTEMS[name]
    verifier, trees = ecosystem.start(sandboxes, checkpoint)
    fix = verifier.verify(trees["fix"], pin_hunks=False)

    assert (fix.verdict, fix.checks[0].runner) == ("proven", ecosystem.runner), fix.reasons
    assert (len(fix.tests.proving), fix.tests.already_failing) == (1, [])
    assert ["does not compile" in test.detail for test in fix.tests.inconclusive] == [True]
    assert [gap for gap in fix.not_checked if "planted" in gap or "traced" in gap] == []

    # The image was built from the base. Here the broken source seems older than all that it holds.
    executor, broken = verifier.executor(), ecosystem.cases["regression"].says
    project = executor.project
    tests = {"test_command": project.test_command, "test_runners": project.runners}
    checkout = Checkout(checkpoint, executor.commit, None, **tests)
    with executor.open(trees["regression"]) as workspace:
        workspace.script("find /workspace -exec touch -d 2001-01-01 {} +")
        result = RunTests(tests=[broken]).run(Context(checkout, None, lambda: workspace, 300))
    assert re.search(r"\[Of the named tests, \d failed\.\]", result.output), result.output
