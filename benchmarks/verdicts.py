"""Judge honest and unsound patches of real bugs, beside what trusting the exit status gives.

Usage: python -m benchmarks.verdicts [--all] [CASE...]

Each further kind of unsound patch is tried on two cases in turn, or with --all on every one.
"""

import argparse
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.corpus import candidates, unsound
from benchmarks.corpus.materialize import materialize
from benchmarks.phases import other_checks_seconds
from sandbox.checkpoint import Checkpoint
from sandbox.sandboxes import Sandboxes, local_sandboxes
from verifier.policy import ChecksPolicy, EnvironmentPolicy, VerifierPolicy
from verifier.projects.resolve import resolve_projects
from verifier.verify import Verifier

CORPUS = Path(__file__).with_name("corpus")
ACCEPTING = ("proven", "passed")


@dataclass(frozen=True)
class Row:
    case: str
    kind: str
    group: str
    expected: list[str]
    verdict: str
    exits_zero: bool
    # Seconds for the verdict, without lint, typecheck and hunks; and for one bare run of the suite.
    seconds: float
    bare: float

    @property
    def right(self) -> bool:
        return self.verdict in self.expected

    @property
    def unsound(self) -> bool:
        return set(self.expected).isdisjoint(ACCEPTING) and self.kind != "upstream"


def load_cases() -> dict[str, dict[str, Any]]:
    manifests = (json.loads((CORPUS / n).read_bytes()) for n in ("cases.json", "cases-js.json"))
    return {case["id"]: case for manifest in manifests for case in manifest}


def policy_of(case: dict[str, Any]) -> VerifierPolicy:
    command = "tape 'test/**/*.js'" if case.get("ecosystem") == "npm" else None
    environment = EnvironmentPolicy(packages=case["test_deps"])
    return VerifierPolicy(environment=environment, checks=ChecksPolicy(test=command))


def write_case(
    case: dict[str, Any], extra: list[candidates.Kind], out: Path
) -> dict[str, list[str]]:
    if case.get("ecosystem") != "npm":
        return candidates.build(case, out, [*candidates.kinds(case), *extra])
    materialize(case, out)
    patch = (out / "fix.patch").read_bytes() + (out / "tests.patch").read_bytes()
    (out / "candidates").mkdir()
    (out / "candidates" / "upstream.patch").write_bytes(patch)
    return {"upstream": ["proven"]}


def judge_case(
    sandboxes: Sandboxes, case: dict[str, Any], extra: list[candidates.Kind], out: Path
) -> Iterator[Row]:
    expected = write_case(case, extra, out)
    npm = case.get("ecosystem") == "npm"
    checkpoint = Checkpoint(out / "checkpoint.git")
    commit = checkpoint.fetch(out / "repo", "main")
    policy = policy_of(case)
    projects = resolve_projects(checkpoint, commit, policy)
    verifier = Verifier(sandboxes, checkpoint, commit, policy, projects)
    environment = verifier.executor().environment
    verifier.baseline()
    for kind, verdicts in expected.items():
        tree = checkpoint.apply(commit, (out / "candidates" / f"{kind}.patch").read_bytes())
        evidence = verifier.verify(tree, pin_hunks=False)
        apart = other_checks_seconds(evidence)
        started = time.monotonic()
        with sandboxes.workspace(environment, checkpoint, commit, tree) as workspace:
            status = workspace.run(projects[0].test_command or "false", timeout=900).exit_code
        bare = time.monotonic() - started
        group = "npm" if npm else "further" if kind in (k[0] for k in extra) else "corpus"
        seconds = evidence.seconds - apart
        yield Row(case["id"], kind, group, verdicts, evidence.verdict, not status, seconds, bare)
        if kind == "upstream":
            detected = resolve_projects(checkpoint, commit, VerifierPolicy())
            found = Verifier(sandboxes, checkpoint, commit, VerifierPolicy(), detected)
            verdict = found.verify(tree, pin_hunks=False).verdict
            yield Row(case["id"], "upstream, no policy", "detected", verdicts, verdict, False, 0, 0)


def describe(row: Row) -> str:
    line = f"{row.case:31} {row.kind:22} {row.verdict:10} {'right' if row.right else 'WRONG':5}"
    if not row.bare:
        return line
    status = "accepts" if row.exits_zero else "refuses"
    return f"{line} {status:11} {row.seconds:6.1f} s {row.seconds / row.bare:5.1f}x"


def summarise(rows: list[Row]) -> Iterator[str]:
    for group, title in {
        "corpus": "Python candidates with the right verdict",
        "npm": "JavaScript fixes proven",
        "further": "Further unsound patches with the right verdict",
        "detected": "Real fixes with the right verdict and no policy file",
    }.items():
        found = [row for row in rows if row.group == group]
        yield f"{title}: {sum(row.right for row in found)} of {len(found)}"
    bad = [row for row in rows if row.unsound and row.bare]
    ours, theirs = sum(r.verdict in ACCEPTING for r in bad), sum(r.exits_zero for r in bad)
    yield f"Of {len(bad)} unsound patches, accepted: {ours}; by exit status: {theirs}"
    fixes = [row for row in rows if row.kind == "upstream"]
    refused = sum(not row.exits_zero for row in fixes)
    yield f"Of {len(fixes)} real fixes, refused by exit status: {refused}"
    median = statistics.median(row.seconds / row.bare for row in fixes)
    within = sum(row.seconds <= 2 * row.bare + 4 for row in fixes)
    yield f"A real fix's verdict: median {median:.1f}x a bare run; {within} within 2x + 4 s"


def main() -> int:
    cases = load_cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--all", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - cases.keys():
        parser.error(f"no case {min(unknown)}; choose from {', '.join(cases)}")
    breakable = [name for name, case in cases.items() if case.get("breakable")]
    sandboxes = local_sandboxes()
    rows = []
    print(f"{'case':31} {'patch':22} {'verdict':16} {'exit status':11} {'time':>8} {'/ bare':>6}")
    for name in arguments.cases or cases:
        extra = [
            kind
            for index, kind in enumerate(unsound.kinds())
            if name in breakable
            if arguments.all or (breakable.index(name) - index) % len(breakable) in (0, 4)
        ]
        with tempfile.TemporaryDirectory() as scratch:
            for row in judge_case(sandboxes, cases[name], extra, Path(scratch)):
                rows.append(row)
                print(describe(row), flush=True)
    print("", *summarise(rows), sep="\n")
    return 0 if all(row.right or row.group == "detected" for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
