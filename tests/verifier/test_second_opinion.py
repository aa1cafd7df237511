"""Sealing a tester's files on the base, and running them on a patch."""

import pytest

from tests.support.cart import BUG, CART, FIX, FIXED, SUITE, TESTS
from tests.support.evidence import evidence
from tests.support.repos import commit_files, edit
from verifier.policy import VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.second_opinion import SecondOpinion
from verifier.verify import Verifier

BLIND = """\
import pytest
from cart import total


@pytest.mark.parametrize("empty", [[], ()])
def test_nothing(empty):
    assert total(empty) == 0


def test_lists():
    assert total([[1], [2]]) == [1, 2]


@pytest.mark.skip
def test_skipped():
    pass
"""
SCRIPT = """\
import random, time
from cart import total

for given in [[], (), range(0), *([n, 1] for n in range(5))]:
    try:
        result = total(given)
    except Exception as error:
        result = type(error).__name__
    print(given, result, "reported" if given == [] else "", sep="\\t")
print("chance", random.random(), sep="\\t")
print("clock", time.time_ns(), sep="\\t")
"""


@pytest.fixture
def opinion_on(sandboxes, checkpoint, baselines):
    """Seals what a tester wrote. Returns the seal, and a function that judges a patch by it."""

    def seal(project, written, policy=None, script=()):
        commit = commit_files(checkpoint, project)
        policy = VerifierPolicy.model_validate(policy or {})
        resolved = resolve_projects(checkpoint, commit, policy)
        verifier = Verifier(sandboxes, checkpoint, commit, policy, resolved, baselines)
        second = SecondOpinion(verifier, checkpoint, commit)
        paths = [path for path in written if path not in script]
        sealed = second.seal(edit(checkpoint, commit, written), paths, *script)
        return sealed, lambda patch: second.add_to(
            evidence(tree=edit(checkpoint, commit, patch)), sealed
        )

    return seal


def results(judged):
    tests = judged.independent.tests
    return {test.id.rpartition("::")[2]: (test.before, test.after) for test in tests}


def test_a_special_case_and_a_broken_neighbour_are_disputed_and_the_verdict_stays(opinion_on):
    written = {"tests/test_blind.py": BLIND, "compare.py": SCRIPT, "cart.py": FIXED}
    sealed, judge = opinion_on(CART, written, script=("compare.py", "python compare.py"))
    assert sealed.problems == ["`cart.py` is left out: it is not named or placed like a test."]

    special = BUG.replace("    return", "    if prices == []:\n        return 0\n    return")
    judged = judge(FIX | {"cart.py": special})
    assert (judged.verdict, judged.independent.status) == ("proven", "disputed")
    assert results(judged) == {
        "test_nothing[empty0]": ("failed", "passed"),
        "test_nothing[empty1]": ("failed", "failed"),
        "test_lists": ("passed", "passed"),
    }
    table = judged.independent.before_and_after
    assert (table.compared, table.changed, table.dropped, table.only_reported) == (8, 1, 2, True)
    assert [warning.kind for warning in judged.warnings] == ["special_case"]

    # The patch's own settings and its file of the same name cannot switch the tests off.
    hiding = {"tests/conftest.py": "collect_ignore = ['test_blind.py']", "tests/test_blind.py": ""}
    judged = judge(FIX | hiding)
    (failing,) = judged.independent.failing
    assert failing.source == "def test_lists():\n    assert total([[1], [2]]) == [1, 2]"
    assert (failing.before, failing.failure[:9], judged.warnings) == ("passed", "TypeError", [])


def test_tests_may_be_added_to_a_file_or_need_a_name_that_the_patch_brings(opinion_on):
    feature = "from cart import mean\n\n\ndef test_mean():\n    assert mean([1, 3]) == 2\n"
    written = {
        SUITE: TESTS + feature,
        "tests/test_one.py": TESTS.replace("test_two", "test_one"),
        "tests/test_typo.py": "def test(:\n",
    }
    sealed, judge = opinion_on(CART, written)
    assert [problem[:34] for problem in sealed.problems] == [
        "`tests/test_cart.py` does not load",
        "`tests/test_typo.py` does not load",
    ]
    assert sealed.reproducing == []

    judged = judge({"cart.py": BUG + "def mean(prices):\n    return total(prices) / len(prices)\n"})
    assert judged.independent.status == "confirmed"
    assert results(judged) == {
        "test_mean": ("failed", "passed"),
        "tests/test_typo.py": ("failed", "unknown"),
        "test_one": ("passed", "passed"),
    }


def test_a_command_with_only_an_exit_status_counts_as_one_test(opinion_on):
    project = {"value": "1\n", "tests/old.sh": "true\n"}
    policy = {"checks": {"test": "for each in tests/*.sh; do sh $each || exit; done"}}
    _, judge = opinion_on(project, {"tests/new.sh": "grep -q 2 value\n"}, policy)

    assert judge({"value": "2\n"}).independent.status == "confirmed"
    assert judge({"value": "3\n"}).independent.status == "disputed"
