"""The probe in node-tap, whose runner was written anew for version 18."""

import pytest

from tests.support.repos import commit_files, edit
from tests.support.samples import package
from verifier.checks.probes import RunOptions
from verifier.policy import ChecksPolicy, VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.verify import Verifier

SOURCE = (
    "exports.add = (a, b) => {\n  return a + b;\n};\nexports.unused = () => {\n  return 0;\n};\n"
)
START = "const t = require('tap');\n"
FILES = {
    "calc.js": SOURCE,
    "then.sh": "",
    "test/sums.js": START
    + """const { add } = require('../calc');
t.equal(add(1, 2), 3, 'alone');
t.test('outer', async (t) => { await t.test('inner', async (t) => t.equal(add(1, 1), 2, 'two')); });
t.test('later', { skip: 'no database' }, async () => {});
""",
}
FAULTY = {
    "test/bad.js": START
    + """t.test('twice', async (t) => { t.equal(1, 2, 'first'); t.equal(3, 4, 'second'); });
t.test('throws', async () => { null.x; });
t.pass('fine');
""",
    "test/leaves-a-process.js": START
    + """const how = { stdio: ['ignore', 'ignore', 'inherit'], detached: true };
require('child_process').spawn('sleep', ['600'], how).unref();
t.pass('soon');
""",
    "test/broken.js": "require('../missing');\n",
    "test/dies.js": START + "t.pass('first');\nprocess.kill(process.pid, 'SIGKILL');\n",
}


@pytest.fixture(params=["16", "21"])
def project(request, sandboxes, checkpoint):
    """The function that runs the tests of the project with some more files."""
    commit = commit_files(checkpoint, FILES | package("tap", {"tap": request.param, "tape": "5"}))
    command = "tap --bail --node-arg=--conditions --node-arg=test && sh then.sh"
    policy = VerifierPolicy(checks=ChecksPolicy(test=command))
    projects = resolve_projects(checkpoint, commit, policy)
    executor = Verifier(sandboxes, checkpoint, commit, policy, projects).executor()
    return lambda more, **options: executor.run_tests(
        edit(checkpoint, commit, more), RunOptions(**options)
    )


def test_each_kind_of_failure_is_reported_and_stops_no_other_test(project):
    run = project(FAULTY)

    assert (run.runner, run.complete, run.exit_code) == ("tap", True, 1)
    assert {name.removeprefix("test/"): test.status for name, test in run.tests.items()} == {
        "sums.js::alone": "passed",
        "sums.js::outer": "passed",
        "sums.js::outer > inner": "passed",
        "sums.js::outer > inner > two": "passed",
        "sums.js::later": "skipped",
        "sums.js::(the file)": "passed",
        "bad.js::twice": "failed",
        "bad.js::twice > first": "failed",
        "bad.js::twice > second": "failed",
        "bad.js::throws": "error",
        "bad.js::fine": "passed",
        "bad.js::(the file)": "passed",
        "leaves-a-process.js::soon": "passed",
        "leaves-a-process.js::(the file)": "passed",
        "broken.js": "error",
        "dies.js::first": "passed",
        "dies.js::(the file)": "error",
    }
    twice = run.tests["test/bad.js::twice"]
    assert twice.times_failed == 2 and "first" in twice.message and "second" in twice.message
    assert run.tests["test/sums.js::later"].message == "no database"
    assert "Cannot find module '../missing'" in run.tests["test/broken.js"].message


def test_coverage_is_checked_in_a_whole_run_but_not_in_a_narrowed_one(project):
    whole = project({})
    assert (whole.failures, whole.exit_code) == ([], 1)

    part = project(FAULTY, files=["test/sums.js"], trace={"calc.js": [2, 5]})
    assert (part.tests.keys(), part.complete, part.exit_code) == (whole.tests.keys(), True, 0)
    assert {hit.line for hit in part.trace.hits["*"] if hit.nested} == {2}


def test_a_run_that_bails_out_is_unfinished(project):
    run = project({"test/a.js": START + "t.bailout('No database.');\n"})
    assert (run.runner, run.finished) == ("tap", False)


def test_the_tap_of_another_step_is_read_too(project):
    step = {"then.sh": "node step.js", "step.js": START + "t.pass('good');\nt.fail('bad');\n"}
    run = project(FAULTY | step, files=["test/sums.js"])
    others = {name: test.status for name, test in run.tests.items() if not test.file}
    assert (others, run.complete) == ({"good": "passed", "bad": "failed"}, True)


def test_a_file_of_tapes_keeps_its_names_and_the_output_of_what_it_starts(project):
    text = """require('tape')('starts', (t) => {
  const child = require('child_process').spawn(process.execPath, ['calc.js']);
  t.ok(child.stderr);
  t.end();
});
"""
    run = project({"test/sums.js": text})
    assert {name: test.status for name, test in run.tests.items()} == {
        "test/sums.js::starts": "passed"
    }
