"""What is left to try once there is a verdict, as a value that can be stored until it is tried."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from verifier.evidence.document import Lines
from verifier.patch.changed_code import ChangedCode
from verifier.patch.paths import printable
from verifier.verdict.observations import Observations, ObservedTests
from verifier.verdict.proof import first_trace, is_opaque, prove
from verifier.verdict.suite_run import SuiteRun, Trace


@dataclass(frozen=True)
class UnseenCode:
    """A changed source file's statements that no test has been seen to run."""

    # As the evidence prints it, since a path need not be text.
    path: str
    # Each one's first and last line.
    statements: tuple[tuple[int, int], ...]
    # As in `ChangedCode`.
    compiled: bool = False

    def after(self, trace: Trace, path: str) -> "UnseenCode":
        lines = tuple(range(first, last + 1) for first, last in self.statements)
        return _unseen(ChangedCode(path, lines, compiled=self.compiled), trace)

    def spans(self) -> Iterator[Lines]:
        spans: list[list[int]] = []
        for first, last in sorted(self.statements):
            if spans and first <= spans[-1][1] + 1:
                spans[-1][1] = max(spans[-1][1], last)
            else:
                spans.append([first, last])
        return (Lines(path=self.path, start=start, end=end) for start, end in spans)


@dataclass(frozen=True)
class LooseEnds:
    """Of one project's suite."""

    project: str | None
    # B, with only the tests that prove the change.
    proof: SuiteRun
    # One for each changed source file.
    code: tuple[UnseenCode, ...]
    hangs_without_patch: bool = False
    own_install: bool = False


def loose_ends(seen: Observations) -> list[LooseEnds]:
    suites = [c for c in seen.checks if isinstance(c, ObservedTests) and c.patch.runner]
    return [_of(suite) for suite in [each for each in suites if each.required] or suites[:1]]


def _of(seen: ObservedTests) -> LooseEnds:
    run, trace = seen.patch, first_trace(seen)
    proving = {test.id: run.tests[test.id] for test in prove(seen).proving}
    return LooseEnds(
        seen.project,
        SuiteRun(run.runner, proving, build_errors=run.build_errors, seconds=run.seconds),
        tuple(_unseen(change, trace) for change in seen.changes),
        any(repeat.without_patch.cut_short for repeat in seen.repeats),
        seen.own_install,
    )


def _unseen(change: ChangedCode, trace: Trace | None) -> UnseenCode:
    if trace and is_opaque(change, trace):
        change = replace(change, statements=())
    elif trace:
        ran = {hit.line for hits in trace.hits.values() for hit in hits if hit.path == change.path}
        runnable = trace.runnable.get(change.path)
        statements = (s for s in change.statements if runnable is None or runnable.intersection(s))
        change = replace(change, statements=tuple(s for s in statements if ran.isdisjoint(s)))
    ends = tuple((lines.start, lines[-1]) for lines in change.statements)
    return UnseenCode(printable(change.path), ends, change.compiled)
