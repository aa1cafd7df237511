"""A fix under every runner, each installed for real. The benchmark has more patches."""

import pytest

from tests.support.ecosystems.listed import ECOSYSTEMS
from tests.support.repos import commit_files, edit
from tests.support.samples import (
    CHAINS,
    PATCHES,
    SAMPLES,
    chained,
    expected_gaps,
    gaps_in,
    verifier_of,
)
from verifier.checks.probes import RunOptions
from verifier.languages.registry import RUNNERS
from verifier.policy import VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.verify import Verifier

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
    assert fix.tests.already_failing == []
    assert gaps_in(fix) == expected_gaps(runner)
    if "planted" in gaps_in(fix):  # no planted test has shown that a failure with the patch is seen
        regression = verify("regression")
        assert regression.verdict == "rejected"
        assert {"adds" in test.id for test in regression.tests.regressions} == {True}
    if runner in CHAINS:
        # The first command's test, and the sample's three. tap also counts assertions and files.
        assert fix.tests.passed == (10 if runner == "tap" else 4)


def test_printed_tap_is_read_whole_up_to_the_limit_and_named_beyond_it(sandboxes, checkpoint):
    def script(megabytes):
        noise = f"head -c {megabytes // 2}M /dev/zero | tr '\\0' x; echo"
        return f"echo 1..2; {noise}; echo not ok 1 - amid; {noise}; echo ok 2 - last"

    commit = commit_files(checkpoint, {"test.sh": script(18)})
    policy = VerifierPolicy.model_validate({"checks": {"test": "sh test.sh"}})
    projects = resolve_projects(checkpoint, commit, policy)
    run = Verifier(sandboxes, checkpoint, commit, policy, projects).executor().run_tests
    whole = run(commit, RunOptions())
    assert (whole.complete, [test.id for test in whole.failures]) == (True, ["amid"])
    beyond = run(edit(checkpoint, commit, {"test.sh": script(64)}), RunOptions())
    assert beyond.cut_short == "printed more than 64 MB"
