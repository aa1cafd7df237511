"""A fix under every runner, each installed for real. The benchmark has more patches."""

import pytest

from tests.support.ecosystems.listed import ECOSYSTEMS
from tests.support.samples import CHAINS, PATCHES, SAMPLES, chained, verifier_of
from verifier.languages.registry import RUNNERS

SAMPLE_OF = {sample.runner: sample for sample in reversed(SAMPLES.values())}
# test_compiled_languages.py has these.
COMPILED = {ecosystem.runner for ecosystem in ECOSYSTEMS.values()}


@pytest.mark.parametrize("runner", [*sorted(RUNNERS.keys() - COMPILED), "TAP", "JUnit XML"])
def test_a_fix_is_proven_and_a_failure_is_seen(sandboxes, checkpoint, runner):
    sample = chained(SAMPLE_OF[runner])
    verifier, base = verifier_of(sandboxes, checkpoint, sample)

    def verify(patch):
        tree = checkpoint.overlay(base, sample.tree(*PATCHES[patch][0]))
        return verifier.verify(tree, pin_hunks=False)

    fix = verify("fix")
    assert (fix.verdict, fix.checks[0].runner) == ("proven", runner), fix.reasons
    assert ["doubles_three" in test.id for test in fix.tests.proving] == [True]
    if runner in RUNNERS:
        assert fix.tests.already_failing == []
        assert [gap for gap in fix.not_checked if "planted" in gap or "traced" in gap] == []
    else:  # no planted test has shown that a failure with the patch is seen
        regression = verify("regression")
        assert regression.verdict == "rejected"
        assert ["adds" in test.id for test in regression.tests.regressions] == [True]
    if runner in CHAINS:
        assert fix.tests.passed == 4  # the first command's test, and the sample's three
