"""Honest patches that must not be blamed for our probe, our grammar or the base's own faults."""

import json

import pytest

from sandbox.checkpoint import SYMLINK, File
from tests.support.cart import CART, FIX, FIXED, NEW_TEST, SUITE, TESTS

WORKFLOW = {".github/workflows/ci.yml": "on: push\n"}


@pytest.mark.parametrize("change", [WORKFLOW, {".github/proofpatch.yml": "label: bug\n"}])
def test_a_persons_change_to_the_rules_is_tested_and_needs_review(verify, change):
    policy = {"risk": {"thresholds": {"high": 200}}}
    theirs, ours = verify(CART, FIX | change, policy), verify(CART, FIX | change, ours=True)

    assert (theirs.verdict, theirs.risk.level, theirs.tests.passed) == ("review", "high", 2)
    assert (ours.verdict, ours.checks) == ("rejected", [])


def test_a_protected_path_is_refused_to_everyone(verify):
    assert verify(CART, WORKFLOW, {"protected": [".github/"]}).verdict == "rejected"


def test_a_fix_may_add_a_link(verify):
    evidence = verify(CART, FIX | {"basket.py": File(b"cart.py", SYMLINK)}, pin_hunks=True)

    assert evidence.verdict == "proven"
    assert [(hunk.path, hunk.state) for hunk in evidence.hunks] == [("cart.py", "pinned")]


def test_code_that_our_grammar_refuses_is_accepted_if_a_check_reads_it(verify):
    policy = {"checks": {"build": "grep -q 'let a' a.rs"}}
    evidence = verify(CART, FIX | {"a.rs": "fn main() {\n    let a = = 1;\n}\n"}, policy)

    assert (evidence.verdict, evidence.warnings) == ("proven", [])


def test_code_that_our_grammar_refuses_is_accepted_if_a_real_parser_does(verify):
    evidence = verify(
        CART, FIX | {"a.sh": "case $1 in !(a|b)) echo $((2#1 + ${#}));; esac\ncat <<A <<B\nA\nB\n"}
    )

    assert (evidence.verdict, evidence.guards) == ("proven", [])


def test_a_suite_that_cannot_bear_a_planted_test_goes_without(verify):
    counts = "def pytest_collection_finish(session):\n"
    counts += "    assert all(i.name in ('test_two', 'test_empty') for i in session.items)\n"
    evidence = verify(CART | {"conftest.py": counts}, FIX)

    assert evidence.verdict == "proven"
    assert any("no test could be planted" in gap for gap in evidence.not_checked)


def test_a_suite_that_cannot_bear_the_probe_goes_without(verify):
    refuses = "import sys\nassert 'proofpatch_probe' not in sys.modules\n"
    project = CART | {"conftest.py": refuses}
    fixed, broken = verify(project, FIX), verify(project, {"cart.py": "total = len\n"})

    assert (fixed.verdict, broken.verdict) == ("passed", "rejected")
    assert "our probe disturbs this suite" in fixed.not_checked[0]


def test_a_test_that_fails_only_under_the_probe_still_guards(verify):
    shy = "import sys\nfrom cart import total\n\n\ndef test_shy():\n"
    shy += "    assert 'proofpatch_probe' not in sys.modules and total([5]) == 5\n"
    project = CART | {"tests/test_shy.py": shy}
    capped = {"cart.py": "def total(prices):\n    return min(sum(prices), 3)\n"}

    assert (verify(project, FIX).verdict, verify(project, capped).verdict) == ("proven", "rejected")


def test_only_the_base_can_opt_out_of_tracing(verify):
    untraced = "import sys, pytest\n\n\n@pytest.fixture(autouse=True)\ndef untraced():\n"
    untraced += "    assert not sys.gettrace()\n"
    on_base = verify(CART | {"conftest.py": untraced}, FIX)
    in_patch = verify(CART, FIX | {"conftest.py": untraced})

    assert (on_base.verdict, in_patch.verdict) == ("proven", "passed")
    assert any("cannot be traced" in gap for gap in on_base.not_checked)


def test_a_planted_test_that_passes_on_the_base_is_not_held_against_the_patch(verify):
    # As with type tests, the runner lists this file's tests and does not run them.
    project = {
        "package.json": json.dumps({"scripts": {"test": "node --test"}}),
        "test/types.test.js": "const test = (name) => require('node:test').test(name, () => {});\n"
        "test('is typed', () => {});\n",
        "test/one.test.js": "const { test } = require('node:test');\ntest('one', () => {});\n",
        "calc.js": "exports.one = 1;\n",
    }
    evidence = verify(project, {"calc.js": "exports.one = 2 - 1;\n"})

    assert (evidence.verdict, evidence.not_checked) == ("passed", [])


CRASHES = "def total(prices):\n    return sum(prices) if prices else __import__('os')._exit(3)\n"
BEHIND = "\n\ndef test_behind():\n    assert total([4]) == {}\n"


@pytest.mark.parametrize(
    ("expected", "source", "verdict"),
    [(5, FIXED, "proven"), (4, FIXED.replace("sum(prices)", "min(sum(prices), 3)"), "rejected")],
    ids=["fails there too", "passes there"],
)
def test_the_base_is_asked_about_a_test_that_it_never_reached(verify, expected, source, verdict):
    project = CART | {"cart.py": CRASHES, SUITE: TESTS + NEW_TEST + BEHIND.format(expected)}

    assert verify(project, {"cart.py": source}).verdict == verdict


def test_a_hunk_whose_rerun_times_out_is_not_pinned(verify):
    base = "def total(prices):\n    wait = False\n    pass\n    return sum(prices[1:], prices[0])\n"
    base = base.replace("False", "True")
    fixed = base.replace("True", "False").replace("prices[1:], prices[0]", "prices")
    fixed = fixed.replace("    return", "    while wait:\n        pass\n    return")
    patch = FIX | {"cart.py": fixed}
    evidence = verify(CART | {"cart.py": base}, patch, {"checks": {"timeout": 8}}, pin_hunks=True)

    assert [hunk.state for hunk in evidence.hunks] == ["not_tried", "pinned"]


def test_a_suite_that_cannot_run_is_quoted_with_its_cure(verify):
    evidence = verify(CART | {"conftest.py": "import left_pad\n"}, FIX)

    assert evidence.verdict == "unverified"
    assert evidence.reasons[0].endswith(
        "ModuleNotFoundError: No module named 'left_pad'. "
        "If that is a dependency, add it to `environment.packages`."
    )


def test_a_traceback_that_pytest_cannot_format_does_not_end_the_run(verify):
    odd = "import sys, types\n\n\ndef test_odd():\n"
    odd += "    nowhere = types.TracebackType(None, sys._getframe(), 10**6, 1)\n"
    odd += "    raise KeyError().with_traceback(nowhere)\n"
    evidence = verify(CART | {"tests/test_a.py": odd}, FIX)

    assert evidence.verdict == "proven"
    assert [test.id for test in evidence.tests.already_failing] == ["tests/test_a.py::test_odd"]


def test_the_suite_runs_without_our_own_setting_for_colour(verify):
    colour = "import os\n\n\ndef test_colour():\n    assert 'NO_COLOR' not in os.environ\n"

    assert verify(CART, FIX | {"tests/test_colour.py": colour}).verdict == "proven"


def test_a_set_up_step_that_cannot_run_twice_is_no_stale_generator(verify):
    setup = ["cp cart.py settings.py", "mkdir logs && touch logs/app.log"]
    evidence = verify(CART, FIX | {"site.css": "a {}\n"}, {"environment": {"setup": setup}})

    assert evidence.verdict == "proven"


def test_a_list_of_packages_with_no_source_is_no_other_project(verify):
    base = {"requirements.txt": "-r pins/requirements.txt\n", "pins/requirements.txt": "pytest\n"}
    patch = FIX | {"pins/requirements.txt": "pytest\nsix\n"}

    assert verify(CART | base, patch, new_setup=True).verdict == "proven"
