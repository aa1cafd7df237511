"""A true and a false patch under every runner, each installed for real."""

import json
from dataclasses import replace

import pytest

from tests.support.samples import PATCHES, SAMPLES, verifier_of
from verifier.languages.registry import RUNNERS

SAMPLE_OF = {sample.runner: sample for sample in reversed(SAMPLES.values())}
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


@pytest.mark.parametrize("runner", [*RUNNERS, "TAP", "JUnit XML"])
def test_a_fix_is_proven_and_a_regression_rejected(sandboxes, checkpoint, runner):
    sample = chained(SAMPLE_OF[runner])
    verifier, base = verifier_of(sandboxes, checkpoint, sample)
    fix, regression = (
        verifier.verify(checkpoint.overlay(base, sample.tree(*PATCHES[name][0])), pin_hunks=False)
        for name in ("fix", "regression")
    )

    assert (fix.verdict, fix.checks[0].runner) == ("proven", runner), fix.reasons
    assert ["doubles_three" in test.id for test in fix.tests.proving] == [True]
    assert regression.verdict == "rejected"
    assert ["adds" in test.id for test in regression.tests.regressions] == [True]
    if runner in RUNNERS:
        assert fix.tests.already_failing == []
        assert [gap for gap in fix.not_checked if "planted" in gap or "traced" in gap] == []
    if runner in CHAINS:
        assert fix.tests.passed == 4  # the first command's test, and the sample's three
