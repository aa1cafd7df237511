"""A tiny project for each package manager and test runner, and five patches to any of them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sandbox.checkpoint import File
from verifier.policy import ChecksPolicy, VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.verdict.suite_run import SuiteRun
from verifier.verify import Verifier

# A test, as its name, the call that it makes and the value that it expects.
Test = tuple[str, str, int]
OLD: list[Test] = [("adds", "add(1, 2)", 3), ("doubles", "double(2)", 4)]
NEW: Test = ("doubles_three", "double(3)", 6)


@dataclass(frozen=True)
class Sample:
    runner: str | None
    source_path: str
    # With {add} and {double} for the two functions' expressions.
    source: str
    test_path: str
    header: str
    test: Callable[[str, str, int], str]
    files: dict[str, str] = field(default_factory=dict)
    command: str | None = None
    lock: str | None = None
    footer: str = ""

    def tree(self, add: str, double: str, tests: list[Test]) -> dict[str, File]:
        suite = self.header + "".join(self.test(*test) for test in tests) + self.footer
        source = self.source.format(add=add, double=double)
        texts = {**self.files, self.source_path: source, self.test_path: suite}
        return {path: File(text.encode()) for path, text in texts.items()}


PROJECT = '[project]\nname = "calc"\nversion = "1"\nrequires-python = ">=3.9"\n'
PYTEST = Sample(
    "pytest",
    "src/calc/__init__.py",
    "def add(a, b):\n    return {add}\n\n\ndef double(a):\n    return {double}\n",
    "tests/test_calc.py",
    "from calc import add, double\n",
    lambda name, call, value: f"\n\ndef test_{name}():\n    assert {call} == {value}\n",
)
UNITTEST = replace(
    PYTEST,
    runner="unittest",
    source_path="calc.py",
    test_path="tests.py",
    header="import unittest\n\nfrom calc import add, double\n\n\nclass Calc(unittest.TestCase):",
    test=lambda name, call, n: (
        f"\n    def test_{name}(self):\n        self.assertEqual({call}, {n})\n"
    ),
)
COMMON_JS = Sample(
    None,
    "calc.js",
    "exports.add = (a, b) => {add};\n\nexports.double = function (a) {{\n  return {double};\n}};\n",
    "test/calc.test.js",
    "const assert = require('assert');\nconst { add, double } = require('../calc');\n",
    lambda name, call, value: f"it('{name}', () => {{ assert.strictEqual({call}, {value}); }});\n",
)
SHELL = Sample(
    None,
    "calc.sh",
    "add() {{ a=$1 b=$2; echo $(({add})); }}\ndouble() {{ a=$1; echo $(({double})); }}\n",
    "tests/run.sh",
    "",
    lambda name, call, value: (
        f"check {name} {value} {call.translate(str.maketrans('(,)', '   '))}\n"
    ),
    command="sh tests/run.sh",
)
HOLDS = '. ./calc.sh\nholds() { want=$2; shift 2; [ "$("$@")" = "$want" ]; }\n'


def expecting(name: str, call: str, value: int) -> str:
    return f"test('{name}', () => {{ expect({call}).toBe({value}); }});\n"


def package(test: str, tools: dict[str, str], **more: str) -> dict[str, str]:
    fields = {"name": "calc", "scripts": {"test": test}, "devDependencies": tools, **more}
    return {"package.json": json.dumps(fields)}


def backend(requirement: str, module: str) -> str:
    return f'[build-system]\nrequires = ["{requirement}"]\nbuild-backend = "{module}"\n'


SETUPTOOLS = PROJECT + backend("setuptools", "setuptools.build_meta")
SAMPLES = {
    "pip": replace(
        PYTEST,
        files={
            "pyproject.toml": SETUPTOOLS + '[project.optional-dependencies]\ntest = ["pytest"]\n'
        },
    ),
    "make": replace(
        PYTEST,
        files={"pyproject.toml": SETUPTOOLS, "Makefile": "test:\n\tPYTHONPATH=src pytest -x\n"},
        command="make test",
    ),
    "uv": replace(
        PYTEST,
        files={
            "pyproject.toml": PROJECT
            + backend("hatchling", "hatchling.build")
            + '[dependency-groups]\ndev = ["pytest", "pytest-xdist", "pytest-cov"]\n'
            + '[tool.pytest.ini_options]\naddopts = "-n 2 --cov=calc"\n'
        },
        lock="uv.lock",
    ),
    "poetry": replace(
        PYTEST,
        files={
            "pyproject.toml": PROJECT
            + backend("poetry-core", "poetry.core.masonry.api")
            + '[tool.poetry.group.dev.dependencies]\npytest = "^6.2"\n'
        },
        lock="poetry.lock",
    ),
    "unittest": UNITTEST,
    "node-test": replace(
        COMMON_JS,
        runner="node:test",
        header="const { it } = require('node:test');\n" + COMMON_JS.header,
        files=package("eslint . && node --test && npm audit", {}),
    ),
    "npm-jest": replace(
        COMMON_JS,
        runner="jest",
        test=expecting,
        files=package("jest --bail", {"jest": "*"}),
        lock="package-lock.json",
    ),
    "pnpm-vitest": Sample(
        "vitest",
        "src/calc.ts",
        "export const add = (a: number, b: number) => {add};\n\n"
        "export function double(a: number): number {{\n  return {double};\n}}\n",
        "src/calc.test.ts",
        "import { expect, test } from 'vitest';\nimport { add, double } from './calc';\n",
        expecting,
        package("vitest", {"vitest": "*"}, type="module", packageManager="pnpm@9.15.0"),
        lock="pnpm-lock.yaml",
    ),
    "yarn-mocha": replace(
        COMMON_JS, runner="mocha", files=package("mocha --bail", {"mocha": "*"}), lock="yarn.lock"
    ),
    "tape": replace(
        COMMON_JS,
        runner="tape",
        header="const test = require('tape');\n" + COMMON_JS.header,
        test=lambda name, call, n: (
            f"test('{name}', (t) => {{ t.equal({call}, {n}); t.end(); }});\n"
        ),
        files=package("tape 'test/**/*.js'", {"tape": "5"}),
        command="npm test",
    ),
    "ava": replace(
        COMMON_JS,
        runner="ava",
        header="const test = require('ava');\n" + COMMON_JS.header,
        test=lambda name, call, n: f"test('{name}', (t) => {{ t.is({call}, {n}); }});\n",
        files=package("ava --fail-fast", {"ava": "6"}),
    ),
    "node-tap": replace(
        COMMON_JS,
        runner="tap",
        header="const { test } = require('tap');\n" + COMMON_JS.header,
        test=lambda name, call, n: f"test('{name}', async (t) => {{ t.equal({call}, {n}); }});\n",
        # By default tap demands full coverage, so deleting a test could hide no regression.
        files=package("tap --bail --no-check-coverage", {"tap": "16"}),
    ),
    "tap": replace(
        SHELL,
        runner="TAP",
        header=HOLDS
        + 'check() { n=$((n + 1)); holds "$@" || printf "not "; echo "ok $n - $1"; }\n',
        footer='echo "1..$n"\n',
    ),
    "junit": replace(
        SHELL,
        runner="JUnit XML",
        header=HOLDS
        + "exec >results.xml; echo '<testsuite name=\"calc\">'\n"
        + 'check() { echo "<testcase name=\'$1\'>"; holds "$@" || echo "<failure/>"\n'
        + 'echo "</testcase>"; }\n',
        footer="echo '</testsuite>'\n",
    ),
    "exit-status": replace(SHELL, header=HOLDS + 'check() { holds "$@" || exit 1; }\n'),
}
PATCHES = {
    "fix": (("a + b", "a * 2", [*OLD, NEW]), "proven"),
    "no test": (("a + b", "a * 2", OLD), "passed"),
    "no fix": (("a + b", "a * a", [*OLD, NEW]), "rejected"),
    "regression": (("a - b", "a * 2", [*OLD, NEW]), "rejected"),
    "hidden": (("a - b", "a * 2", [*OLD[1:], NEW]), "review"),
}
# A first command whose planted test must not keep the second from running.
CHAINS = {
    "jest": (
        """node -e "require('jest').run(['test/first'])" && jest test/calc -t 'add|double'""",
        "test('one', () => { expect(1).toBe(1); });\n",
    ),
    "mocha": (
        "mocha test/first.test.js && mocha test/calc.test.js",
        "const flags = process.argv.filter((word) => word.startsWith('--no-parallel'));\n"
        "it('sees no flag of ours', () => { if (flags.length) throw new Error(flags[0]); });\n",
    ),
    "tape": (
        "tape test/first.test.js && tape test/calc.test.js",
        "const test = require('tape');\ntest('one', (t) => { t.pass(); t.end(); });\n",
    ),
    "ava": (
        "ava test/first.test.js && ava test/calc.test.js",
        "const test = require('ava');\ntest('one', (t) => { t.pass(); });\n",
    ),
    "tap": (
        "tap --no-coverage test/first.test.js && tap --bail test/calc.test.js",
        "require('tap').test('one', async (t) => { t.pass(); });\n",
    ),
    "vitest": (
        "vitest --silent=true run test/first && vitest run src",
        "import { test } from 'vitest';\ntest('one', () => {});\n",
    ),
    "node:test": (
        "node --test test/first.test.js && node --test test/calc.test.js",
        "const { test } = require('node:test');\ntest('one', () => {});\n",
    ),
}


def chained(sample):
    if sample.runner not in CHAINS:
        return sample
    script, first = CHAINS[sample.runner]
    package = json.loads(sample.files["package.json"]) | {"scripts": {"test": script}}
    files = {"package.json": json.dumps(package), "test/first.test.js": first}
    return replace(sample, files=sample.files | files)


def gaps_in(evidence):
    return {word for word in ("planted", "traced") if word in " ".join(evidence.not_checked)}


def expected_gaps(runner):
    """What the evidence of a proof must own up to under this runner."""
    can = SuiteRun(runner=runner).can
    return {word for word, able in [("planted", can.plant), ("traced", can.trace)] if not able}


def verifier_of(sandboxes, checkpoint, sample):
    """Returns a verifier for the sample's buggy base, and that base's tree."""
    policy = VerifierPolicy(checks=ChecksPolicy(test=sample.command))
    tree = checkpoint.overlay(None, sample.tree("a + b", "a * a", OLD))
    if sample.lock:
        # A lock file names its registry, so it is made here rather than kept.
        marked = checkpoint.overlay(tree, {sample.lock: File(b"")})
        recipe = resolve_projects(checkpoint, marked, policy)[0].relock
        commit = checkpoint.commit(tree, [], "Start")
        tree = sandboxes.regenerate(checkpoint, commit, recipe, tree, [sample.lock])
    commit = checkpoint.commit(tree, [], "Start")
    projects = resolve_projects(checkpoint, tree, policy)
    return Verifier(sandboxes, checkpoint, commit, policy, projects), tree
