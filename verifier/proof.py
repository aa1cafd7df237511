"""Decides which red-to-green tests prove a change: repeatably, and by running the changed code."""

import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from sandbox.checkpoint import Entry, File
from verifier.comparison import counterparts, gist, red_to_green
from verifier.evidence.document import NamedTest, ProvingTest
from verifier.patch import paths
from verifier.patch.changed_code import ChangedCode
from verifier.patch.diff import Diff, DiffHunk
from verifier.reruns import only, patience, run_all
from verifier.runners.bench import Bench
from verifier.runners.results import Hit, ReportedTest, SuiteRun, Trace
from verifier.trees import Trees

# A coin-tossing test survives each repeat one time in four, so a hint of chance earns more.
_CAREFUL_REPEATS = 4
_REPEAT_BUDGET = 60
_CHANCE = re.compile(
    r"(?i)random|\bsecrets\b|uuid[14]|getpid|\b(time(_ns)?|now|hash|id|hrtime)\(|perf_counter"
    r"|monotonic|\bDate\(\)"
)


@dataclass
class Proof:
    proving: list[ProvingTest] = field(default_factory=list)
    inconclusive: list[NamedTest] = field(default_factory=list)
    # What the candidates ran on the patch; None if the runner cannot say.
    trace: Trace | None = None
    # Whether a proof rests on code that could not be traced.
    untraced: bool = False


@dataclass(frozen=True)
class Prover:
    bench: Bench
    trees: Trees
    diff: Diff
    changes: Sequence[ChangedCode]
    base_run: SuiteRun
    patch_run: SuiteRun

    def prove(self, candidates: Mapping[str, ReportedTest]) -> Proof:
        """`candidates` passed on the patch. Each comes with its failure on the base's source."""
        proof, started = Proof(), time.monotonic()
        standing = dict(candidates)

        def dismiss(name: str, why: str) -> None:
            del standing[name]
            proof.inconclusive.append(NamedTest(id=name, detail=why))

        for name in list(standing) if not self.changes else ():
            dismiss(name, "The patch changes no code for it to run.")
        for repeat in range(self._repeats(candidates)):
            if not standing or (repeat and time.monotonic() - started > _REPEAT_BUDGET):
                break
            after, before = self._rerun(standing, traced=repeat == 0)
            green = counterparts(self.patch_run, after)
            red = red_to_green(self.patch_run, before, {})
            if repeat == 0:
                proof.trace = after.trace
            for name, failure in list(standing.items()):
                if name not in green or not green[name].passed:
                    dismiss(name, "It did not pass again with the patch, when run on its own.")
                elif name not in red:
                    dismiss(name, "It did not fail again without the patch.")
                elif repeat == 0 and (why := idle(green[name], failure, after.trace, self.changes)):
                    dismiss(name, why)
        for name in self._satisfied_by_names(standing, proof.trace):
            dismiss(name, "It needs only a new name to exist, and passes without the changed code.")
        # In TAP, a test's parents go from red to green with it.
        parents = {name.rpartition(" > ")[0] for name in standing}
        standing = {name: failure for name, failure in standing.items() if name not in parents}
        proof.proving = sorted(
            (_proving(name, failure) for name, failure in standing.items()),
            key=lambda test: test.failed_by,
        )
        proof.untraced = bool(standing) and not (proof.trace and _traced(proof.trace, self.changes))
        return proof

    def _repeats(self, candidates: Mapping[str, ReportedTest]) -> int:
        # An old test that failed once on the base and passed once here may just be flaky.
        failed_before = {test.id for test in self.base_run.failures}
        by_chance = any(_CHANCE.search(n.text) for file in self.diff.files for n in file.added)
        return _CAREFUL_REPEATS if by_chance or failed_before.intersection(candidates) else 1

    def _rerun(self, names: Mapping[str, ReportedTest], *, traced: bool) -> list[SuiteRun]:
        orders = only([self.patch_run.tests[name] for name in names], patience(self.patch_run))
        watched = {change.path: change.watched for change in self.changes if traced}
        on_patch = replace(orders, trace=watched, timeout=None)
        return run_all(self.bench, [(self.trees.patch, on_patch), (self.trees.new_tests, orders)])

    def _satisfied_by_names(
        self, names: Mapping[str, ReportedTest], trace: Trace | None
    ) -> list[str]:
        """Tests that fail on the base for want of a name, and pass once only that is added."""
        new_names = {name for change in self.changes for name in change.new_names}
        suspects = [
            self.patch_run.tests[name]
            for name, failure in names.items()
            if new_names.intersection(re.findall(r"[\w$]+", failure.message))
        ]
        if not suspects or trace is None or not _traced(trace, self.changes):
            return []
        hits = {hit for found in trace.hits.values() for hit in found}
        files = {file.path: file for file in self.diff.files}
        undone: dict[str, File | Entry | None] = {}
        for change in self.changes:
            file = files[change.path]
            ran = {h.line for h in hits if h.path == change.path and _counts(h, change)}
            hunks = [h for h in file.hunks if _alters(h, ran, change)] if ran else []
            if hunks and file.new:
                undone[file.path] = File(file.without(*hunks), file.new.mode)
        tree = self.bench.checkpoint.overlay(self.trees.patch, undone)
        run = self.bench.run_tests(tree, only(suspects, patience(self.patch_run)))
        after = counterparts(self.patch_run, run)
        return [t.id for t in suspects if undone and t.id in after and after[t.id].passed]


def idle(
    test: ReportedTest, failure: ReportedTest, trace: Trace | None, changes: Sequence[ChangedCode]
) -> str | None:
    """Why a test does not exercise the change, or None if it does or nobody can tell."""
    if trace is None:
        return None
    if test.id in trace.readers or test.file in trace.readers:
        return "It reads a changed file as text, so it may depend on that alone."
    by_path = {change.path: change for change in changes}
    own = trace.hits.get(test.id, set()) | trace.hits.get("*", set())
    if any(h.nested and h.path in by_path and h.line in by_path[h.path].in_functions for h in own):
        return None
    # No one test runs a constant or a data file. It is enough that the change was loaded, and that
    # the test either ran and failed without it, or goes on to use the project.
    shared = own | trace.hits.get("", set())
    shared |= {hit for hits in trace.hits.values() for hit in hits if not hit.nested}
    loaded = any(hit.path in by_path and _counts(hit, by_path[hit.path]) for hit in shared)
    uses_project = not trace.ran_source.isdisjoint([test.id, "*"])
    if (loaded or not _traced(trace, changes)) and (uses_project or not failure.uncollected):
        return None
    return "It runs none of the changed code."


def _counts(hit: Hit, change: ChangedCode) -> bool:
    return hit.line in (change.in_functions if hit.nested else change.on_load)


def _traced(trace: Trace, changes: Sequence[ChangedCode]) -> bool:
    return not any(is_opaque(change, trace) for change in changes)


def is_opaque(change: ChangedCode, trace: Trace) -> bool:
    # TypeScript that never loaded under its own name may have run as its compiler's output.
    compiled = paths.suffix_of(change.path) in (".ts", ".tsx", ".mts", ".cts")
    unseen = compiled and not trace.runnable and bool(trace.ran_source)
    return change.opaque or change.path in trace.opaque or unseen


def _alters(hunk: DiffHunk, ran: set[int], change: ChangedCode) -> bool:
    added = {line.number for line in hunk.added}
    names_only = any(name in line.text for line in hunk.added for name in change.new_names)
    return bool(added & ran) or not (names_only or _is_import(hunk))


def _is_import(hunk: DiffHunk) -> bool:
    return any(re.search(r"\b(import|exports?|require|__all__)\b", n.text) for n in hunk.added)


def _proving(name: str, failure: ReportedTest) -> ProvingTest:
    return ProvingTest(
        id=name,
        failed_by="assertion" if failure.status == "failed" else "error",
        failure=gist(failure) if failure.uncollected else failure.message,
    )
