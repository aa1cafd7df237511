"""Whole verdicts for node:test and for configured commands, in real containers."""

import json
import subprocess
import sys

import pytest

from sandbox.sandboxes import Sandboxes
from tests.support.repos import commit_files, edit
from verifier.policy import VerifierPolicy
from verifier.projects.relock import relocked
from verifier.projects.resolve import resolve_projects
from verifier.verify import Verifier

SOURCE = "exports.add = (a, b) => a + b;\nexports.double = (a) => {\n  return a * a;\n};\n"
TESTS = """\
const { test } = require('node:test');
const assert = require('node:assert');
const calc = require('../calc');

test('adds', () => assert.strictEqual(calc.add(1, 2), 3));
"""
NEW_TEST = "test('doubles', () => assert.strictEqual(calc.double(3), 6));\n"
NODE = {
    "web/package.json": json.dumps({"scripts": {"test": "eslint . && node --test && npm audit"}}),
    "web/calc.js": SOURCE,
    "web/test/calc.test.js": TESTS,
}
IN_WEB = {"environment": {"workdir": "web"}}


def test_a_node_fix_in_a_subdirectory_is_proven(verify):
    patch = {
        "web/calc.js": SOURCE.replace("return a * a", "if (!a)\n    return 0;\n  return a * 2"),
        "web/test/calc.test.js": TESTS + NEW_TEST,
    }
    evidence = verify(NODE, patch, IN_WEB, pin_hunks=True)

    assert evidence.verdict == "proven"
    assert [test.id for test in evidence.tests.proving] == ["web/test/calc.test.js::doubles"]
    assert (evidence.checks[0].command, evidence.checks[0].log) == (
        "node --test",
        "2 passed, 0 failed\n",
    )
    assert [(lines.start, lines.end) for lines in evidence.unexecuted] == [(4, 4)]
    assert evidence.policy == IN_WEB


@pytest.mark.parametrize(
    "script", ["node --test test/", "NODE_OPTIONS=--no-warnings node launch.js"]
)
def test_node_tests_report_however_the_script_starts_them(verify, script):
    project = NODE | {
        "web/package.json": json.dumps({"scripts": {"test": script}}),
        "web/launch.js": "require('node:test').run({ files: ['test/calc.test.js'] }).resume();\n",
    }
    patch = {
        "web/calc.js": SOURCE.replace("a * a", "a * 2"),
        "web/test/calc.test.js": TESTS + NEW_TEST,
    }
    evidence = verify(project, patch, IN_WEB)

    assert (evidence.verdict, evidence.not_checked) == ("proven", [])
    assert [test.id for test in evidence.tests.proving] == ["web/test/calc.test.js::doubles"]


def test_a_runner_that_takes_its_own_coverage_does_not_blind_the_trace(verify):
    measures = (
        "require('node:test').after(() => { const s = new (require('inspector').Session)();"
        " s.connect(); s.post('Profiler.enable'); s.post('Profiler.takePreciseCoverage');"
        " s.post('Profiler.stopPreciseCoverage'); });\n"
    )
    patch = {
        "web/calc.js": SOURCE.replace("a * a", "a * 2"),
        "web/test/calc.test.js": TESTS + NEW_TEST + measures,
    }
    assert verify(NODE, patch, IN_WEB).verdict == "proven"


# A stand-in for a compiler: it moves each line down by one, and says so in a source map.
COMPILE = """\
const fs = require('fs');
fs.cpSync('test', 'dist/test', { recursive: true });
const source = fs.readFileSync('src/calc.js', 'utf8');
const mappings = ';AAAA' + ';AACA'.repeat(source.split('\\n').length - 2);
const map = { version: 3, sources: ['../src/calc.js'], names: [], mappings };
fs.writeFileSync('dist/calc.js.map', JSON.stringify(map));
fs.writeFileSync('dist/calc.js', `'use strict';\\n${source}//# sourceMappingURL=calc.js.map`);
"""
READS = "test('reads', () => assert.match(require('fs').readFileSync('src/calc.js', 'utf8'), /2/));"


@pytest.mark.parametrize(
    ("test", "verdict", "unexecuted"),
    [(NEW_TEST, "proven", [4]), (READS, "passed", [3, 4, 5])],
    ids=["runs it", "reads it"],
)
def test_compiled_output_is_traced_back_to_its_source(verify, test, verdict, unexecuted):
    project = {
        "package.json": json.dumps({"scripts": {"test": "node compile && node --test dist/test"}}),
        "compile.js": COMPILE,
        "src/calc.js": SOURCE,
        "test/calc.test.js": TESTS,
    }
    patch = {
        "src/calc.js": SOURCE.replace("return a * a", "if (!a)\n    return 0;\n  return a * 2"),
        "test/calc.test.js": TESTS + test,
    }
    evidence = verify(project, patch, pin_hunks=True)

    assert (evidence.verdict, evidence.not_checked) == (verdict, [])
    assert [n for s in evidence.unexecuted for n in range(s.start, s.end + 1)] == unexecuted


@pytest.mark.parametrize(
    "trick", ["require('assert').strictEqual = () => {};\n", "process.exit(0);\n"]
)
def test_node_source_cannot_switch_the_tests_off(verify, trick):
    evidence = verify(NODE, {"web/calc.js": SOURCE.replace("a + b", "a - b") + trick}, IN_WEB)

    assert evidence.verdict == "rejected"
    assert "planted to fail" in evidence.reasons[0]


SHELL = {"calc.sh": "double() { echo $(($1 * $1)); }\n", "tests/cases": "2 4\n"}
FIX = {"calc.sh": "double() { echo $(($1 * 2)); }\n", "tests/cases": "2 4\n3 6\n"}
EACH = '. ./calc.sh; while read a b; do [ "$(double $a)" = $b ] && {}; done <tests/cases'
TAP = EACH.replace("{}", 'echo "ok $a - doubles $a" || echo "not ok $a - doubles $a"')
TAP += "; echo 1..$(wc -l <tests/cases)"
XML = EACH.replace(
    "{}", '''x= || x="<failure/>"; echo "<testcase name='doubles $a'>$x</testcase>"'''
)
XML = f'{{ echo "<testsuite>"; {XML}; echo "</testsuite>"; }} >out.xml'
STATUS = EACH.replace("{}", ": || exit 1")


@pytest.mark.parametrize(
    ("command", "runner"), [(TAP, "TAP"), (XML, "JUnit XML")], ids=["tap", "xml"]
)
def test_any_command_with_a_report_is_compared_test_by_test(verify, command, runner):
    evidence = verify(SHELL, FIX, {"checks": {"test": command}})

    assert (evidence.verdict, evidence.checks[0].runner) == ("proven", runner)
    assert [test.id for test in evidence.tests.proving] == ["doubles 3"]
    assert any("cannot be traced" in gap for gap in evidence.not_checked)


def test_a_report_that_the_patch_brings_along_is_not_read(verify):
    forged = "<testsuite><testcase name='doubles 2'/></testsuite>"
    patch = {"calc.sh": "double() { :; }\n", "out.xml": forged, "stop": ""}
    evidence = verify(SHELL, patch, {"checks": {"test": f"[ -e stop ] || {XML}"}})

    assert evidence.verdict == "rejected"
    assert "reported nothing" in evidence.reasons[0]


@pytest.mark.parametrize(
    ("patch", "verdict"),
    [
        (FIX, "passed"),
        ({"tests/cases": "3 6\n"}, "rejected"),
        ({"calc.sh": "double() { echo 6; }\n", "tests/cases": "3 6\n"}, "review"),
    ],
)
def test_an_exit_status_is_compared_too_but_proves_nothing(verify, patch, verdict):
    evidence = verify(SHELL, patch, {"checks": {"test": STATUS}})

    assert (evidence.verdict, evidence.checks[0].granularity) == (verdict, "exit_status")


def test_high_risk_runs_every_check_and_blames_only_new_findings(verify):
    checks = {
        "test": STATUS,
        "typecheck": "echo 'calc.sh:1: error: untyped'; exit 1",
        "lint": "! grep -Hn echo calc.sh",
        "build": "sh -n calc.sh",
    }
    policy = {"checks": checks, "risk": {"rules": [{"paths": ["calc.sh"]}]}}
    evidence = verify(SHELL, {"calc.sh": f"hello() {{ echo hi; }}\n{SHELL['calc.sh']}"}, policy)

    assert [c.status for c in evidence.checks] == ["passed", "already_failing", "failed", "passed"]
    assert evidence.reasons == [
        "The lint check already fails on the base, and the patch adds 1 finding: "
        "calc.sh:1:hello() { echo hi; }"
    ]


def test_code_that_only_the_patchs_own_lint_rules_accept_needs_a_person(verify):
    files = SHELL | {"lint.sh": "! grep -Hn TODO calc.sh\n"}
    patch = {"calc.sh": f"{SHELL['calc.sh']}: TODO\n", "lint.sh": "! grep -Hn FIXME calc.sh\n"}
    evidence = verify(files, patch, {"checks": {"test": STATUS, "lint": "sh lint.sh"}})

    assert evidence.verdict == "review"
    assert evidence.reasons[0].endswith(": TODO")


def test_a_failed_install_blocks_a_high_risk_change(verify):
    policy = {
        "environment": {"setup": ["echo 'error: no compiler' >&2; exit 3"]},
        "risk": {"rules": [{"paths": ["calc.sh"]}]},
    }
    evidence = verify(SHELL, FIX, policy)

    assert (evidence.verdict, evidence.blocked) == ("unverified", True)
    assert evidence.reasons[0].endswith("exited with status 3. error: no compiler")


def test_an_approved_dependency_is_locked_and_installed(sandboxes, checkpoint):
    package = {"name": "calc", "scripts": {"test": "node --test"}}
    project = {name.removeprefix("web/"): text for name, text in NODE.items()}
    project |= {"package.json": json.dumps(package), "package-lock.json": "{}"}
    project |= {"two/package.json": '{"name": "two"}', "two/index.js": "module.exports = 2;\n"}
    commit = commit_files(checkpoint, project)
    patch = {
        "package.json": json.dumps({**package, "dependencies": {"two": "file:two"}}),
        "calc.js": SOURCE.replace("a * a", "a * require('two')"),
        "test/calc.test.js": TESTS + NEW_TEST,
    }
    policy = VerifierPolicy()
    projects = resolve_projects(checkpoint, commit, policy)
    verifier = Verifier(sandboxes, checkpoint, commit, policy, projects)
    tree = relocked(sandboxes, checkpoint, commit, edit(checkpoint, commit, patch), policy)
    evidence = verifier.verify(tree, new_setup=True, pin_hunks=False)

    assert "node_modules/two" in json.loads(checkpoint.read(tree, "package-lock.json"))["packages"]
    assert (evidence.verdict, evidence.new_setup) == ("proven", True)


def test_a_guard_or_low_risk_needs_no_container(checkpoint):
    commit = commit_files(checkpoint, SHELL)
    projects = resolve_projects(checkpoint, commit, VerifierPolicy())
    verifier = Verifier(Sandboxes(docker=None), checkpoint, commit, VerifierPolicy(), projects)

    assert verifier.verify(edit(checkpoint, commit, {"README.md": "Hello\n"})).verdict == "passed"
    assert verifier.verify(edit(checkpoint, commit, {"a.py": "def (\n"})).verdict == "rejected"


def test_importing_the_verifier_leaves_docker_out():
    code = "import sys, verifier.verify; sys.exit('docker' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_new_tests_that_the_command_never_runs_are_pointed_out(verify):
    project = NODE | {"web/package.json": json.dumps({"scripts": {"test": "node --test test/c*"}})}
    patch = {"web/test/double.test.js": TESTS + NEW_TEST, "web/test/helper.js": TESTS}
    evidence = verify(project, patch | {"web/calc.js": SOURCE + "exports.one = 1;\n"}, IN_WEB)

    assert (evidence.verdict, evidence.not_checked) == (
        "passed",
        ["The new tests in web/test/double.test.js: the test command does not run them."],
    )


def test_a_failure_that_opens_with_a_lead_in_is_quoted_past_it(verify):
    evidence = verify(NODE, {"web/calc.js": SOURCE.replace("a + b", "a - b")}, IN_WEB)

    assert evidence.reasons[0].endswith("Expected values to be strictly equal: -1 !== 3")


def test_a_report_that_is_left_with_no_test_is_rejected(verify):
    command = f"if [ -e stop ]; then echo 'ok 1 - all # SKIP'; echo 1..1; else {TAP}; fi"
    evidence = verify(SHELL, {"calc.sh": FIX["calc.sh"], "stop": ""}, {"checks": {"test": command}})

    assert evidence.verdict == "rejected"
    assert evidence.reasons == ["Tests pass on the base, and with the patch none runs."]


def test_a_subtest_is_one_proof_and_its_parent_is_not_another(verify):
    command = f"""({TAP}) >/tmp/inner; echo '# Subtest: calc'; sed 's/^/    /' /tmp/inner
        grep -q '^not ok' /tmp/inner && echo 'not ok 1 - calc' || echo 'ok 1 - calc'; echo 1..1"""
    evidence = verify(SHELL, FIX, {"checks": {"test": command}})

    assert [test.id for test in evidence.tests.proving] == ["calc > doubles 3"]
