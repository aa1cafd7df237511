"""Judge wrong fixes and upstream fixes of real bugs by tests that were written without either.

Usage: python -m benchmarks.opinions [CASE...]
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.corpus.materialize import materialize
from benchmarks.verdicts import CORPUS, load_cases, policy_of
from sandbox.checkpoint import Checkpoint, File
from sandbox.sandboxes import Sandboxes, local_sandboxes
from verifier.evidence.document import Evidence
from verifier.projects.resolve import resolve_projects
from verifier.second_opinion import SecondOpinion
from verifier.verify import Verifier

WRONG = ("special_cased", "partial", "too_broad")


@dataclass(frozen=True)
class Row:
    case: str
    kind: str
    evidence: Evidence

    @property
    def signals(self) -> dict[str, bool]:
        opinion = self.evidence.independent
        assert opinion
        table, warnings = opinion.before_and_after, self.evidence.warnings
        return {
            "disputed": opinion.status == "disputed",
            "only the report changes": bool(table and table.only_reported),
            "literal": any(each.kind == "special_case" and each.path for each in warnings),
            # This one is shown to the reviewer, and does not count as caught.
            "a working input changes": bool(
                table and any(row.mark == "working" for row in table.differences)
            ),
        }

    @property
    def failing(self) -> set[str]:
        assert self.evidence.independent
        return {test.id for test in self.evidence.independent.failing}

    @property
    def caught(self) -> bool:
        warned = any(each.kind == "special_case" for each in self.evidence.warnings)
        return warned or self.signals["disputed"]


def edited(checkpoint: Checkpoint, commit: str, edits: list[dict[str, Any]]) -> str:
    """An edit replaces a slice of the base's lines, or removes what a pattern matches."""
    texts = {
        each["path"]: (checkpoint.read(commit, each["path"]) or b"").decode() for each in edits
    }
    for edit in reversed(edits):
        if "remove" in edit:
            texts[edit["path"]] = re.sub(edit["remove"], "", texts[edit["path"]])
        else:
            lines = texts[edit["path"]].splitlines(keepends=True)
            lines[slice(*edit["lines"])] = [edit["text"]]
            texts[edit["path"]] = "".join(lines)
    return checkpoint.overlay(commit, {path: File(text.encode()) for path, text in texts.items()})


def judge_case(sandboxes: Sandboxes, case: dict[str, Any], out: Path) -> Iterator[Row]:
    materialize(case, out)
    folder, checkpoint = CORPUS / "opinions" / case["id"], Checkpoint(out / "checkpoint.git")
    commit, policy = checkpoint.fetch(out / "repo", "main"), policy_of(case)
    projects = resolve_projects(checkpoint, commit, policy)
    verifier = Verifier(sandboxes, checkpoint, commit, policy, projects)
    second = SecondOpinion(verifier, checkpoint, commit)
    handed = json.loads((folder / "tester.json").read_bytes())
    written = checkpoint.apply(commit, (folder / "tester.patch").read_bytes())
    sealed = second.seal(written, handed["files"], handed["script"], handed["script_command"])
    for problem in sealed.problems:
        print(f"{case['id']}: {problem}")

    upstream = (out / "fix.patch").read_bytes() + (out / "tests.patch").read_bytes()
    wrong = tomllib.loads((folder / "wrong.toml").read_text(encoding="utf-8"))
    trees = {"upstream": checkpoint.apply(commit, upstream)}
    trees |= {kind: edited(checkpoint, commit, wrong[kind]["edits"]) for kind in WRONG}
    for kind, tree in trees.items():
        yield Row(case["id"], kind, second.add_to(verifier.verify(tree, pin_hunks=False), sealed))


def describe(row: Row) -> Iterator[str]:
    opinion = row.evidence.independent
    assert opinion
    others = ", ".join(name for name, seen in row.signals.items() if seen and name != "disputed")
    failing = f"{len(opinion.failing)}/{len(opinion.tests)}"
    verdict = row.evidence.verdict
    yield f"{row.case:31} {row.kind:14} {verdict:9} {opinion.status:13} {failing:>6}  {others}"
    for test in opinion.failing if row.kind == "upstream" else ():
        yield f"    {test.id} ({test.before} before): {' '.join(test.failure.split())[:200]}"


def summarise(rows: list[Row]) -> Iterator[str]:
    for kind in (*WRONG, "upstream"):
        found = [row for row in rows if row.kind == kind]
        counts = (f"{n}: {sum(row.signals[n] for row in found)}" for n in found[0].signals)
        caught = sum(row.caught for row in found)
        yield f"{kind}: {caught} of {len(found)} disputed or warned of ({', '.join(counts)})"
    wrong = [row for row in rows if row.kind in WRONG]
    proven = sum(row.evidence.verdict == "proven" for row in wrong)
    caught = sum(row.caught for row in wrong)
    yield f"Of {len(wrong)} wrong fixes, {proven} are proven, and {caught} are caught"
    upstream = {row.case: row.failing for row in rows if row.kind == "upstream"}
    told_apart = sum(bool(row.failing - upstream[row.case]) for row in wrong)
    yield f"{told_apart} of them fail a test that the upstream fix does not fail"
    seconds = statistics.median(row.evidence.phases["second_opinion"] for row in rows)
    yield f"The sealed tests and the script add a median of {seconds:.1f} s"


def main() -> int:
    cases = load_cases()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - cases.keys():
        parser.error(f"no case {min(unknown)}; choose from {', '.join(cases)}")
    sandboxes, rows = local_sandboxes(), []
    print(f"{'case':31} {'fix':14} {'verdict':9} {'opinion':13} {'fail':>6}  other signals")
    for name in arguments.cases or cases:
        with tempfile.TemporaryDirectory() as scratch:
            for row in judge_case(sandboxes, cases[name], Path(scratch)):
                rows.append(row)
                print(*describe(row), sep="\n", flush=True)
    print("", *summarise(rows), sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
