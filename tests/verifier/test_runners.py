"""A true and a false patch under every runner, each installed for real."""

import pytest

from tests.support.ecosystems.listed import ECOSYSTEMS
from tests.support.samples import CHAINS, PATCHES, SAMPLES, chained, verifier_of
from verifier.languages.registry import RUNNERS

SAMPLE_OF = {sample.runner: sample for sample in reversed(SAMPLES.values())}
# test_compiled_languages.py has these.
COMPILED = {ecosystem.runner for ecosystem in ECOSYSTEMS.values()}


@pytest.mark.parametrize("runner", [*sorted(RUNNERS.keys() - COMPILED), "TAP", "JUnit XML"])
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
