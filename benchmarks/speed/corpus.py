"""The whole path on real bugs: each fix must end in a draft pull request, each regression in none.

The server runs in this process, so that the time its containers spend in commands can be taken.
"""

import json
import logging
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from app.logs import configure_logs
from app.policy import parse_policy
from app.store.records import read_evidence
from benchmarks.corpus import candidates
from benchmarks.phases import other_checks_seconds
from benchmarks.speed.row import Row
from benchmarks.speed.server import outcomes
from sandbox.checkpoint import Checkpoint
from sandbox.sandboxes import local_sandboxes
from sandbox.shell import Shell
from tests.support.model import applies
from tests.support.world import open_world
from verifier.projects.resolve import resolve_projects

CASES = Path(candidates.__file__).with_name("cases.json")
# These run side by side, after the verdict.
MARKING = ("hunks", "lines")
ROUNDS = 3


@contextmanager
def timed_commands():
    intervals, run = [], Shell.run

    def timed(self, command, **options):
        started = time.monotonic()
        try:
            return run(self, command, **options)
        finally:
            intervals.append((started, time.monotonic()))

    with patch.object(Shell, "run", timed):
        yield intervals


def covered(intervals, until):
    """The time before `until` during which at least one of the intervals was under way."""
    total = reached = 0
    for start, end in sorted(intervals):
        total += max(min(end, until) - max(start, reached), 0)
        reached = max(reached, end)
    return total


def fix(world, project, case, candidate):
    """Returns the run, the time of the comment, and that of the pull request if there is one."""
    world.model.script = applies(
        candidate.read_bytes(), files=case["source_files"] + case["test_files"]
    )
    issue, opened = project.open_issue(case["title"], case["body"]), []

    def note_opening(exchange):
        if exchange.method == "POST" and exchange.path.endswith("/pulls"):
            opened.append(time.monotonic())

    world.hub.on_request(after=note_opening)
    asked = time.monotonic()
    project.comment(issue, "/agent fix")
    while not outcomes(project, issue):
        time.sleep(0.3)
    world.settle()
    return project.run(issue), asked, opened[0] if opened else None


def bare_seconds(out, candidate):
    """Time the reference: one container that runs the suite once."""
    sandboxes, checkpoint = local_sandboxes(), Checkpoint(out / "checkpoint.git")
    commit = checkpoint.fetch(out / "repo", "main")
    project, *_ = resolve_projects(
        checkpoint, commit, parse_policy((out / "proofpatch.yml").read_bytes())
    )
    environment = sandboxes.environment(checkpoint, commit, project.recipe)
    tree = checkpoint.apply(commit, candidate.read_bytes())
    started = time.monotonic()
    with sandboxes.workspace(environment, checkpoint, commit, tree) as workspace:
        result = workspace.run(project.test_command, timeout=900)
    # Some suites have tests that fail on any tree. A limit or a crash would spoil the reference.
    assert result.cause is None and result.exit_code in (0, 1), result
    return time.monotonic() - started


def time_once(world, project, case, out, candidate):
    with timed_commands() as intervals:
        run, asked, opened = fix(world, project, case, candidate)
    with world.services.database.read() as connection:
        evidence = read_evidence(connection, run)
    apart = other_checks_seconds(evidence)
    apart += max(evidence.phases.get(name, 0) for name in MARKING)
    bare, to_pull = bare_seconds(out, candidate), opened - asked
    return evidence.seconds - apart, bare, apart, to_pull, to_pull - covered(intervals, opened)


def measure_case(world, case, out):
    kinds = [kind for kind in candidates.kinds(case) if kind[0] in ("upstream", "regression")]
    candidates.build(case, out, kinds)
    upstream, regression = (
        out / "candidates" / f"{name}.patch" for name in ("upstream", "regression")
    )
    world.services.policies.fixed = parse_policy((out / "proofpatch.yml").read_bytes())
    project = world.project(out / "repo")

    run, *_ = fix(world, project, case, upstream)
    right = [run.verdict == case["upstream_verdict"] and project.pull(run.pull.number).draft]
    if regression.exists():
        run, *_ = fix(world, project, case, regression)
        right.append(run.ending.outcome == "rejected" and len(project.pulls()) == 1)

    rounds = [time_once(world, project, case, out, upstream) for _ in range(ROUNDS)]
    figures = [statistics.median(column) for column in zip(*rounds, strict=True)]
    cells = " | ".join(f"{each:.1f}" for each in figures)
    print(f"| {case['id']} | {'yes' if all(right) else '**no**'} | {cells} |", flush=True)
    return right, *figures


def measure():
    configure_logs("text", logging.ERROR)
    print("| Case | Right | Verdict | Bare run | Apart | Comment to PR | Outside commands |")
    print("|---|---|---:|---:|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder, open_world(Path(folder) / "data") as world:
        cases = json.loads(CASES.read_bytes())
        results = [measure_case(world, case, Path(folder) / case["id"]) for case in cases]
    rights, verdicts, bares, _, to_pulls, outsides = zip(*results, strict=True)
    right = [each for case in rights for each in case]
    median = statistics.median(ours / bare for ours, bare in zip(verdicts, bares, strict=True))
    ours, bare = max(zip(verdicts, bares, strict=True), key=lambda pair: pair[0] - 2 * pair[1])
    outside, whole = max(zip(outsides, to_pulls, strict=True))
    return [
        Row(
            "Corpus fixes and regressions that end as they should",
            f"{sum(right)} of {len(right)}",
            "",
            "",
            "all",
            all(right),
        ),
        Row(
            "Verdict for a corpus fix, median",
            f"{statistics.median(verdicts):.1f} s",
            f"{statistics.median(bares):.1f} s",
            f"{median:.2f}x",
            "≤ 2x",
            median <= 2,
        ),
        Row(
            "Verdict, worst case",
            f"{ours:.1f} s",
            f"{bare:.1f} s",
            f"2x {ours - 2 * bare:+.1f} s",
            "≤ 2x + 4 s",
            ours <= 2 * bare + 4,
        ),
        Row(
            "Comment to draft PR, warm, worst case",
            f"{whole:.1f} s",
            f"{whole - outside:.1f} s",
            f"{outside:+.1f} s",
            "≤ +5 s",
            outside <= 5,
        ),
    ]
