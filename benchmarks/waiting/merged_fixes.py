"""Times the verdicts on one real merged fix, beside a bare run of its project's tests."""

import re
import statistics
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from app.local.repository import open_repository, run_git
from app.local.sandboxes import open_sandboxes
from app.runs.workbench import Workbench
from benchmarks.phases import other_checks_seconds
from benchmarks.waiting import witness
from benchmarks.waiting.bare import bare_seconds
from verifier.checks.baseline import DirectoryBaselines
from verifier.checks.executor import CheckExecutor
from verifier.evidence.document import Evidence
from verifier.languages.file_kinds import is_code, is_source

# With fewer source hunks, undoing them says nothing about the budget.
MANY_HUNKS = 6
# The progress entry that ends the wait for a verdict.
UNDOING = "Undoing each hunk"
_PYTEST_SETTINGS = ("pyproject.toml", "pytest.toml", "pytest.ini", "tox.ini", "setup.cfg")
_ADDOPTS = re.compile(r'(?ms)^addopts\s*=\s*(\[.*?\]|""".*?"""|[^\n]*(?:\n[ \t]+[^\n]*)*)')
_WORKERS = re.compile(r"""(?<![\w-])(-n|--numprocesses)[\s"',=]*(auto|logical|[2-9]|[1-9]\d)""")


@dataclass(frozen=True)
class MergedFix:
    clone: Path
    commit: str

    @classmethod
    def named(cls, text):
        clone, _, revision = text.rpartition("@")
        if not (clone and revision):
            raise ValueError(f"{text} is not of the form CLONE@COMMIT")
        found = run_git(Path(clone), "rev-list", "--parents", "-1", "--end-of-options", revision)
        commits = found.stdout.decode().split()
        if len(commits) < 2:
            raise ValueError(f"{clone} is not a clone with a commit {revision} and its parent")
        return cls(Path(clone).resolve(), commits[0])

    def __str__(self):
        return f"{self.clone.name} at {self.commit[:8]}"

    def source_hunks(self):
        sides = (f"{self.commit}^", self.commit)
        paths = self._git("diff-tree", "-r", "--name-only", "-z", *sides).split("\0")
        source = [path for path in paths if path and is_source(path) and is_code(path)]
        diff = self._git("diff-tree", "-p", "-U0", *sides, "--", *source) if source else ""
        return diff.count("\n@@ ")

    def pytest_settings(self, folder):
        return [self._git("show", f"{self.commit}:{Path(folder, n)}") for n in _PYTEST_SETTINGS]

    def _git(self, *arguments):
        return run_git(self.clone, *arguments).stdout.decode(errors="replace")


class Hunks(NamedTuple):
    seconds: float
    tried: int
    total: int


@dataclass(frozen=True)
class Timings:
    """In seconds. A figure that no chosen part needs, or that cannot be had, is None."""

    name: str
    verdict: str
    is_parallel: bool
    # With only the environment cached.
    cold: float
    hunks: Hunks | None = None
    warm: float | None = None
    # The lint, type and build checks, which are in neither `cold` nor `warm`.
    apart: float | None = None
    bare: float | None = None
    witness: float | None = None


class Judged(NamedTuple):
    evidence: Evidence
    executor: CheckExecutor
    seconds: float
    apart: float


def uses_xdist(command, settings):
    """Whether pytest is given several workers, by the command or by these files' `addopts`."""
    _, pytest, arguments = command.partition("pytest")
    options = [arguments, *(found for text in settings for found in _ADDOPTS.findall(text))]
    return bool(pytest) and any(map(_WORKERS.search, options))


def judge(open_bench, tree, *, pin_hunks=False):
    """Time a verdict. As in a new run, its verifier has only what is stored to go on."""
    started, said = time.monotonic(), []
    verifier = open_bench(lambda text: said.append((time.monotonic(), text))).verifier
    evidence = verifier.verify(tree, pin_hunks=pin_hunks)
    ended = next((at for at, text in said if UNDOING in text), time.monotonic())
    whole, phases = ended - started, evidence.phases
    apart = other_checks_seconds(evidence)
    # A check that ran beside the tests must not be taken off their time.
    seconds = max(whole - apart, phases.get("test", 0))
    each = ", ".join(f"{name} {spent:.1f}" for name, spent in phases.items())
    print(f"{evidence.verdict} in {seconds:.1f} s ({each})")
    if any(text.startswith("Setting up") for _, text in said):
        print("  That includes building a second environment, which is cached for the next time.")
    # Giving up is quick, and must not count as speed.
    if evidence.verdict in ("rejected", "unverified") or not evidence.tests:
        raise RuntimeError(f"A merged fix is {evidence.verdict}: {' '.join(evidence.reasons)}")
    return Judged(evidence, verifier.executor(), seconds, apart)


def measure(fix, parts, rounds):
    """Returns the timings that these parts need, or None if the fix suits none of them."""
    repository = open_repository(fix.clone)
    checkpoint, base = repository.checkpoint, repository.commit(f"{fix.commit}^")
    tree, policy = checkpoint.tree_of(repository.commit(fix.commit)), repository.policy(None, base)
    with open_sandboxes(repository) as sandboxes, tempfile.TemporaryDirectory() as folder:
        # Empty at first, so that the first verdict has only the environment cached.
        baselines = DirectoryBaselines(Path(folder))

        def open_bench(progress):
            reporting = replace(sandboxes, progress=progress)
            return Workbench(reporting, checkpoint, base, policy, baselines, progress)

        project, *others = open_bench(print).verifier.projects()
        if others or not project.test_command:
            raise RuntimeError("A bare run needs a repository with one project, which has tests.")
        is_parallel = uses_xdist(project.test_command, fix.pytest_settings(project.path))
        pins = "hunks" in parts and fix.source_hunks() >= MANY_HUNKS
        meets_witness = "witness" in parts and "pytest" in project.test_command
        needs_warm = meets_witness or ("parallel" if is_parallel else "verdict") in parts
        if not (pins or needs_warm):
            print("  It suits none of the parts.")
            return None

        print(f"  Its tests: {project.test_command}{', under xdist' * is_parallel}")
        sandboxes.environment(checkpoint, base, project.recipe)
        print("  With only the environment cached: ", end="")
        first = judge(open_bench, tree, pin_hunks=pins)
        hunks = _hunks_of(first.evidence) if pins else None
        timings = Timings(str(fix), first.evidence.verdict, is_parallel, first.seconds, hunks)
        if not needs_warm:
            return timings

        warm, bare, peer = [], [], []
        for _ in range(rounds):
            print("  Warm: ", end="")
            warm.append(judged := judge(open_bench, tree))
            if judged.evidence.verdict != timings.verdict:
                raise RuntimeError("The warm verdict differs from the first.")
            bare.append(bare_seconds(judged.executor, tree))
            if meets_witness:
                peer.append(witness.seconds(judged.executor, tree, first.evidence.tests.passed))
    return replace(
        timings,
        warm=statistics.median(each.seconds for each in warm),
        apart=statistics.median(each.apart for each in warm),
        bare=statistics.median(bare),
        witness=statistics.median(peer) if peer and all(peer) else None,
    )


def _hunks_of(evidence):
    if not evidence.hunks:
        print("  No hunk is undone, since no test proves the change.")
        return None
    tried = sum(hunk.state != "not_tried" for hunk in evidence.hunks)
    hunks = Hunks(evidence.phases["hunks"], tried, len(evidence.hunks))
    print(f"  Hunks: {hunks.tried} of {hunks.total} tried in {hunks.seconds:.1f} s")
    return hunks
