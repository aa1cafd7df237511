import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from verifier.checks.reports.events import read_events
from verifier.checks.reports.junit import read_junit, read_printed_junit
from verifier.checks.reports.tap import read_tap
from verifier.verdict.comparison import counterparts
from verifier.verdict.log_text import last_words

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def statuses(run):
    return {test.id: test.status for test in run.tests.values()}


def events(*items):
    return "".join(json.dumps(item) + "\n" for item in items).encode()


def test_tap_with_sub_tests_directives_and_diagnostics():
    run = read_tap(
        "TAP version 14\n# Subtest: sums\n    ok 1 - small\n    not ok 2 - big\n      ---\n"
        "      message: |\n        ok 7 - quoted\n      ...\n    1..2\nnot ok 1 - sums # time=3ms\n"
        "ok 2 - later # SKIP no db\nnot ok 3 - someday # TODO\nok 4 same\nok 5 same\n1..5\n"
    )
    assert statuses(run) == {
        "sums > small": "passed",
        "sums > big": "failed",
        "sums": "failed",
        "later": "skipped",
        "someday": "skipped",
        "same": "passed",
        "same [2]": "passed",
    }
    assert run.finished
    assert "quoted" in run.tests["sums > big"].message


def test_a_tap_failure_starts_with_what_went_wrong():
    block = ["---", "env: {}", "at:", "  line: 3", "found: 9", "wanted: 6", "timeout: 30", "..."]
    block.append("# Subtest: the next one")
    run = read_tap("\n  ".join(["1..1\nnot ok 1 - doubles", *block]))
    assert run.tests["doubles"].message == "found: 9\nwanted: 6"


def test_tap_that_stops_short_of_its_plan_is_unfinished():
    assert not read_tap("1..2\nok 1\n").finished
    assert not read_tap("TAP version 13\nok 1\n").finished
    assert not read_tap("1..1\nok 1\nBail out!\n").finished


def test_prove_gives_each_file_its_own_names_and_result():
    run = read_tap(
        "t/a.t ..... \n1..2\nok 1\nok 2 - same\nok\n# Late, from standard error\n"
        "t/dies.t .. \n1..2\nok 1 - same\nok\nNo such method\nDubious, test returned 255\n"
        "Failed 1/2 subtests \nt/db.t .... skipped: no database\n\n"
        "Test Summary Report\n---\nt/dies.t (Wstat: 65280 Tests: 1 Failed: 0)\n"
        "t/a.t    (Wstat: 0 Tests: 2 Failed: 0)\n  TODO passed: 2\nFiles=3\nResult: FAIL\n"
    )
    assert statuses(run) == {
        "t/a.t > (unnamed)": "passed",
        "t/a.t > same": "passed",
        "t/a.t": "passed",
        "t/dies.t > same": "passed",
        "t/dies.t": "error",
        "t/db.t": "skipped",
    }
    assert run.finished
    assert "No such method" in run.tests["t/dies.t"].message


def test_prove_without_verbose_output_is_read_by_file():
    run = read_tap("t/a.t .. ok\n[10:00:01] t/b.t .. ok   12 ms\nAll tests successful.\n")
    assert statuses(run) == {"t/a.t": "passed", "t/b.t": "passed"}
    bailed = "t/a.t .. \nBailout called.  Further testing stopped:\nTest Summary Report\n"
    assert not read_tap(bailed).finished


def test_ordinary_output_is_not_tap():
    assert read_tap("ok  \texample.com/pkg\t0.01s\nok 2 files\n") is None


@seeded
@given(st.lists(st.tuples(st.booleans(), st.text("ab -1", max_size=5))))
def test_tap_keeps_every_result(points):
    lines = [f"{'' if ok else 'not '}ok {n} - {name}" for n, (ok, name) in enumerate(points, 1)]
    run = read_tap("\n".join([f"1..{len(points)}", *lines]))
    assert run.finished
    assert [test.passed for test in run.tests.values()] == [ok for ok, _ in points]


PIECES = [
    "ok",
    "not ok 1",
    " ",
    "  ",
    "\n",
    "1..2",
    "---",
    "...",
    "#",
    "<testsuite>",
    "{",
    '"event"',
]


@seeded
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)).map("".join))
def test_noise_never_reads_as_a_finished_probe_run_or_crashes_a_reader(text):
    read_tap(text)
    read_junit([text.encode()])
    assert read_events(text.encode()) is None


def test_junit_across_files_and_nested_suites():
    run = read_junit(
        [
            b'<testsuites><testsuite name="a"><testcase name="x"><failure message="no"/></testcase>'
            b'<testsuite name="b"><testcase name="x"><skipped/></testcase></testsuite>'
            b"</testsuite></testsuites>",
            b'<testsuite><testcase classname="c" name="y[1]"/></testsuite>',
            b"<coverage/>",
        ]
    )
    assert statuses(run) == {"a::x": "failed", "b::x": "skipped", "c::y[1]": "passed"}
    assert run.finished


def test_a_junit_test_is_recognised_whatever_counter_follows_its_name():
    before, after = (
        read_junit([b'<testsuite><testcase name="%s"/></testsuite>' % name])
        for name in (b"adds", b"adds (7)")
    )
    assert counterparts(before, after)["adds"].id == "adds (7)"


def test_junit_that_is_cut_off_or_expands_is_unfinished():
    assert not read_junit([b'<testsuite><testcase name="x"/>']).finished
    assert not read_junit([b'<!DOCTYPE a [<!ENTITY b "c">]><testsuite>&b;</testsuite>']).finished


@pytest.mark.parametrize(
    "cause", ["Could not resolve dependency:", "notarget No matching version found for a@9."]
)
def test_an_npm_failure_is_told_by_its_cause_rather_than_its_advice(cause):
    lines = ["code E1", cause, "", "retry with --force", "/tmp/npm/_logs/error-report.txt"]
    assert last_words("\n".join(f"npm error {line}" for line in lines)) == f"npm error {cause}"


def test_a_missed_coverage_threshold_is_told_by_its_table_rather_than_the_tap_around_it():
    row = "calc.js |     100 |    98.91 | 149"
    tap = "# Subtest: errors\n    ok 1 - throws an error\n"
    assert last_words(f"{tap}{row}\n----|----|----\n# {{ total: 1, pass: 1 }}\n# time=1ms") == row


def test_events_keep_the_worst_report_and_leave_out_the_planted_test():
    run = read_events(
        events(
            {"event": "begin", "message": "pytest"},
            {"event": "planted", "id": "t::p"},
            {"event": "test", "id": "t::a\udc80", "status": "passed"},
            {"event": "test", "id": "t::a\udc80", "status": "error"},
            {"event": "test", "id": "t::p", "status": "failed"},
            {"event": "test", "id": ["malformed"]},
            {"event": "start", "id": "t::hangs"},
        )
    )
    assert statuses(run) == {"t::a?": "error", "t::hangs": "error"}
    assert (run.planted, run.finished) == ("failed", False)


def test_long_printed_reports_are_read_whole():
    names = [f"{number} {'x' * 100}" for number in range(12_000)]
    cases = "".join(f'<testcase name="{name}"/>\n' for name in names)
    junit = read_printed_junit(f"Running\n<testsuite>{cases}</testsuite>\nDone\n")
    tap = read_tap("".join(f"ok 1 - {name}\n" for name in names) + "1..12000")
    for run in (junit, tap):
        assert (list(run.tests), run.finished) == (names, True)
    assert read_printed_junit("</testsuite> <testsuite " + cases) is None
