"""Judge the same five patches in a tiny project of each package manager and test runner.

Usage: python -m benchmarks.ecosystems [NAME...]
"""

import sys
import tempfile
from pathlib import Path

from sandbox.checkpoint import Checkpoint
from sandbox.sandboxes import Sandboxes, local_sandboxes
from tests.support.samples import PATCHES, SAMPLES, Sample, verifier_of


def judge(sandboxes: Sandboxes, name: str, sample: Sample, checkpoint: Checkpoint) -> bool:
    verifier, tree = verifier_of(sandboxes, checkpoint, sample)
    wrong = []
    for patch, (contents, best) in PATCHES.items():
        evidence = verifier.verify(checkpoint.overlay(tree, sample.tree(*contents)))
        expected = "passed" if best == "proven" and sample.runner is None else best
        traced = not any("traced" in gap or "planted" in gap for gap in evidence.not_checked)
        probed = sample.runner not in (None, "TAP", "JUnit XML")
        runner = evidence.checks[0].runner
        unexecuted = evidence.unexecuted if patch == "fix" else []
        if (evidence.verdict, runner, traced or not probed, unexecuted) != (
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


def main() -> int:
    names = sys.argv[1:] or list(SAMPLES)
    if not SAMPLES.keys() >= set(names):
        sys.exit(f"{__doc__}\nNames: {', '.join(SAMPLES)}")
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = Checkpoint(Path(scratch))
        results = [judge(local_sandboxes(), name, SAMPLES[name], checkpoint) for name in names]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
