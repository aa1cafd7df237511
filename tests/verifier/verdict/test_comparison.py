import pytest

from tests.support.suite_runs import run
from verifier.verdict import comparison
from verifier.verdict.command_rules import new_findings
from verifier.verdict.suite_run import ReportedTest
from verifier.verdict.table import CheckVerdict, decide


def test_rows_are_counted_by_function_when_their_ids_move():
    base = run(t_mon="passed", t_tue="passed")
    assert comparison.lost(base, run(t_wed="passed", t_thu="passed"), same_tests=True) == {}
    assert comparison.lost(base, run(t_wed="passed"), same_tests=True) == {"f::t_tue": None}


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        ("1798231177.15667", "1798231179.1566701", True),
        ("12:00:01.5", "12:00:03.25", True),
        ("1.5", "1.25", False),
    ],
)
def test_a_time_in_an_id_may_have_a_fraction_of_any_length(before, after, same):
    base, patch = (run(**{f"t_{value}": "passed"}) for value in (before, after))
    assert (comparison.lost(base, patch, same_tests=False) == {}) == same


def test_a_failure_is_old_only_if_the_same_test_failed_on_the_base():
    base = run(a="failed", b="skipped", t_120001="failed")
    patch = run(a="error", b="failed", c="failed", t_120002="failed", t_new="failed")
    new, old = comparison.split_failures(base, patch, base)
    assert [test.id for test in new] == ["f::b", "f::c", "f::t_new"]
    assert [test.id for test in old] == ["f::a", "f::t_120002"]


def test_a_collection_error_is_told_by_its_exception_whatever_that_is_called():
    raised = "django.core.exceptions.ImproperlyConfigured: No settings."
    message = f"conf.py:61: in _setup\n    raise ImproperlyConfigured(\nE   {raised}"
    assert comparison.gist(ReportedTest("a.py", "a.py", "a.py", "error", message)) == raised


def test_the_first_verdict_in_the_order_wins_and_other_concerns_follow():
    check_verdicts = [
        CheckVerdict("proven", "a"),
        CheckVerdict("review", "b"),
        CheckVerdict("unverified", "c"),
    ]
    assert decide(check_verdicts) == ("unverified", ["c", "b"])
    assert decide([CheckVerdict("passed", "a"), CheckVerdict("proven", "b")]) == ("proven", ["b"])


def test_findings_are_new_by_what_they_say_not_where():
    before = "old.py:3:1: F401 `os` unused\nFound 1 error.\n"
    moved = "new.py:19:1: F401 `os` unused\n"
    after = f"{moved}new.py:20:1: F811 `os` unused\nFound 2 errors.\n"
    assert new_findings(before, moved, {"old.py": "new.py"}) == []
    assert new_findings(before, after, {"old.py": "new.py"}) == ["new.py:20:1: F811 `os` unused"]
