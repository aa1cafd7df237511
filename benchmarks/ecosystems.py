"""Judge honest and unsound patches in a tiny project of each package manager and test runner.

For a compiled language, also time a warm verdict beside a bare run of the tests.

Usage: python -m benchmarks.ecosystems [NAME...]
"""

import sys
import tempfile
import time
from pathlib import Path

from sandbox.checkpoint import Checkpoint
from sandbox.sandboxes import Sandboxes, local_sandboxes
from tests.support.ecosystems.case import Ecosystem
from tests.support.ecosystems.listed import ECOSYSTEMS
from tests.support.samples import PATCHES, SAMPLES, Sample, expected_gaps, gaps_in, verifier_of

_TRUSTED = ("proven", "passed")


def judge(sandboxes: Sandboxes, name: str, sample: Sample, checkpoint: Checkpoint) -> bool:
    verifier, tree = verifier_of(sandboxes, checkpoint, sample)
    wrong = []
    for patch, (contents, best) in PATCHES.items():
        evidence = verifier.verify(checkpoint.overlay(tree, sample.tree(*contents)))
        expected = "passed" if best == "proven" and sample.runner is None else best
        is_thorough = sample.runner is None or gaps_in(evidence) <= expected_gaps(sample.runner)
        runner = evidence.checks[0].runner
        unexecuted = evidence.unexecuted if patch == "fix" else []
        if (evidence.verdict, runner, is_thorough, unexecuted) != (
            expected,
            sample.runner,
            True,
            [],
        ):
            wrong.append(
                f"  {patch}: {evidence.verdict} by {runner}: {evidence.reasons} {unexecuted}"
            )
    right = f"{len(PATCHES) - len(wrong)} of {len(PATCHES)} right"
    print(f"{name:12} {sample.runner or 'exit status':12} {right}", *wrong, sep="\n", flush=True)
    return not wrong


def judge_compiled(
    sandboxes: Sandboxes, name: str, ecosystem: Ecosystem, checkpoint: Checkpoint
) -> bool:
    verifier, trees = ecosystem.start(sandboxes, checkpoint)
    wrong, trusted = [], 0
    for patch, case in ecosystem.cases.items():
        evidence = verifier.verify(trees[patch], pin_hunks=False)
        trusted += evidence.verdict in _TRUSTED and case.verdict not in _TRUSTED
        if evidence.verdict != case.verdict or not any(case.says in r for r in evidence.reasons):
            wrong.append(f"  {patch}: {evidence.verdict}: {evidence.reasons}")
    executor, started = verifier.executor(), time.monotonic()
    executor.run_command(trees["fix"], executor.project.commands["test"])
    bare = time.monotonic() - started
    verdict = verifier.verify(trees["fix"], pin_hunks=False).seconds
    unsound = sum(case.verdict not in _TRUSTED for case in ecosystem.cases.values())
    summary = (
        f"{len(trees) - len(wrong)} of {len(trees)} right, {trusted} of {unsound} unsound trusted; "
        f"a warm verdict {verdict:.1f} s, a bare run {bare:.1f} s, target {2 * bare + 10:.1f} s"
    )
    print(f"{name:12} {ecosystem.runner:12} {summary}", *wrong, sep="\n", flush=True)
    return not wrong


def main() -> int:
    known = [*SAMPLES, *ECOSYSTEMS]
    names = sys.argv[1:] or known
    if not set(known) >= set(names):
        sys.exit(f"{__doc__}\nNames: {', '.join(known)}")
    with tempfile.TemporaryDirectory() as scratch:
        sandboxes, checkpoint = local_sandboxes(), Checkpoint(Path(scratch))
        results = [
            judge(sandboxes, name, SAMPLES[name], checkpoint)
            if name in SAMPLES
            else judge_compiled(sandboxes, name, ECOSYSTEMS[name], checkpoint)
            for name in names
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
