import pytest

from tests.support.evidence import evidence
from verifier.evidence.opinion import Independent, IndependentTest, Sealed, SealedFile, SealedTest
from verifier.verdict import opinion
from verifier.verdict.before_after import compare
from verifier.verdict.broken_base import why_broken
from verifier.verdict.opinion import (
    after_dispute,
    conclude,
    on_the_patch,
    out_of_sight,
    problems,
    steady_tests,
)
from verifier.verdict.suite_run import ReportedTest, SuiteRun

WORDS = {"p": "passed", "f": "failed", "u": "unknown"}


def outcomes(*pairs):
    return [
        IndependentTest(id=str(number), before=WORDS[before], after=WORDS[after])
        for number, (before, after) in enumerate(pairs)
    ]


def run(*statuses, message="", **more):
    tests = [ReportedTest(str(n), str(n), "t.py", s, message) for n, s in enumerate(statuses)]
    return SuiteRun("pytest", {test.id: test for test in tests}, finished=True, **more)


@pytest.mark.parametrize(
    ("pairs", "status"),
    [
        (["fp", "pp", "pu"], "confirmed"),
        (["fp", "ff"], "disputed"),
        (["fp", "pf"], "disputed"),
        (["pp"], "inconclusive"),
        (["fu", "pp"], "inconclusive"),
        ([], "inconclusive"),
    ],
)
def test_the_status(pairs, status):
    assert conclude(outcomes(*pairs), Sealed())[0] == status


@pytest.mark.parametrize(
    ("pairs", "status"),
    [(["fp", "pp"], "inconclusive"), (["fp", "fp"], "confirmed"), (["ff", "fp"], "disputed")],
)
def test_a_test_that_the_fixer_saw_confirms_nothing_but_can_still_dispute(pairs, status):
    found = Independent(status="confirmed", reason="", tests=outcomes(*pairs))
    assert after_dispute(evidence(independent=found), ["0"], "").independent.status == status


@pytest.mark.parametrize(
    ("pairs", "status"), [(["ff", "pp"], "inconclusive"), (["ff", "fp"], "disputed")]
)
def test_an_unverified_patch_is_disputed_only_if_the_tests_have_seen_it(pairs, status):
    assert conclude(out_of_sight(outcomes(*pairs)), Sealed())[0] == status


def test_the_repositorys_own_tests_and_those_that_only_hold_others_are_not_the_testers():
    def reported(statuses):
        tests = [ReportedTest(n, n, n.partition("::")[0], s) for n, s in statuses.items()]
        return SuiteRun("node:test", {test.id: test for test in tests})

    old = {"a.js::old": "passed"}
    new = {"a.js::sum": "failed", "a.js::sum > five": "failed", "b.js::(the file)": "passed"}
    new |= {"a.js::own": "failed", "a.js::own > fine": "passed"}
    own = opinion.testers_part(reported(old | new), reported(old), ["a.js"])

    names = [test.id for test in steady_tests(own, own, [])]
    assert names == ["a.js::sum > five", "a.js::own", "a.js::own > fine"]


def test_the_tester_hears_of_each_file_that_is_not_run():
    files = [SealedFile(path=path, content="def test_a(): ...") for path in ("a.py", "b.py")]
    files.append(SealedFile(path="data.txt", content="1"))
    ran = [SealedTest(id="a.py::test_a", file="a.py", before="failed")]

    assert problems(ran, files, "") == ["The test command runs no new test in `b.py`."]
    assert problems([], files, "SyntaxError: b.py")[0].endswith("says: SyntaxError: b.py")


def test_only_results_that_repeat_on_the_base_are_sealed():
    first = run("passed", "failed", "passed", "skipped", "error")
    second = run("passed", "error", "failed", "skipped")
    assert [test.id for test in steady_tests(first, second, [])] == ["0", "1"]
    offline = run("error", message="Connection refused")
    assert steady_tests(offline, offline, []) == []


@pytest.mark.parametrize(
    ("runs", "after"),
    [
        ([run("failed"), run("error")], "failed"),
        ([run("failed"), run("passed")], "unknown"),
        ([run("skipped")], "unknown"),
        ([run()], "unknown"),
        ([run("error", message="No module named 'added'")] * 2, "unknown"),
    ],
)
def test_a_patch_is_blamed_only_for_a_failure_that_repeats_and_is_its_own(runs, after):
    sealed = SealedTest(id="0", file="t.py", before="passed")
    assert on_the_patch([sealed], [], runs)[0].after == after


def test_the_table_leads_with_the_report_and_then_with_what_worked():
    tiny = [(f"1e-{n}", f"/1e-{n}", f"/0.{'0' * (n - 1)}1", "") for n in range(5, 25)]
    rows = [*tiny, ("3.0", "/3.0", "/3.", "working"), ("0.00001", "/1e-05", "/0.00001", "reported")]
    before, after = ("\n".join(f"{r[0]}\t{r[n]}\t{r[3]}" for r in rows) for n in (1, 2))
    table = compare([f"a warning\n{before}"] * 2, [after] * 2)

    assert [row.input for row in table.differences[:3]] == ["0.00001", "3.0", "1e-5"]
    assert (table.compared, table.changed, table.only_reported) == (22, 22, False)


def test_a_long_result_is_cut_to_where_it_differs():
    (row,) = compare(["a\t" + "x" * 500 + "old"], ["a\t" + "x" * 500 + "new"]).differences
    assert (row.before, row.after) == ("…" + "x" * 40 + "old", "…" + "x" * 40 + "new")


def test_a_script_that_stops_on_one_side_or_tries_too_little_shows_no_special_case():
    before = "a\t1\treported\n" + "".join(f"{n}\t1\n" for n in range(9))
    table = compare([before] * 2, ["a\t2\treported\n0\t1\nTraceback"] * 2)
    assert (table.compared, table.dropped, table.only_reported) == (2, 8, False)


@pytest.mark.parametrize(
    ("base", "cause"),
    [
        (run("passed", "failed"), ""),
        (run(), ""),
        (SuiteRun(), ""),
        (run("error", "error", "passed", message="No db"), "2 failed and 1 passed. The commonest"),
        (run("passed", cut_short="ran out of memory"), "The test command ran out of memory."),
        (SuiteRun(exit_code=127, log="sh: 1: tox: not found"), "The test command fails with"),
    ],
)
def test_a_base_is_broken_if_most_of_its_suite_does_not_pass(base, cause):
    assert why_broken(base)[: len(cause) or None] == cause
