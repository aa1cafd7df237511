"""Which tests prove a change: they go from red to green, repeatably, and run the changed code."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from verifier.evidence.document import NamedTest, ProvingTest
from verifier.patch.changed_code import ChangedCode
from verifier.verdict.comparison import counterparts, gist, passing, red_to_green
from verifier.verdict.log_text import head
from verifier.verdict.observations import ObservedTests
from verifier.verdict.suite_run import Hit, ReportedTest, Trace

# Tests that pass with the patch, by id, each with its failure on the base's source.
Candidates = Mapping[str, ReportedTest]

_RUNS_NO_CHANGE = "It runs none of the changed code."


@dataclass(frozen=True)
class Proof:
    proving: list[ProvingTest]
    inconclusive: list[NamedTest]
    # Whether the proof rests on code that could not be traced.
    untraced: bool


def prove(seen: ObservedTests) -> Proof:
    standing, dismissed = still_standing(seen)
    if seen.names_only:
        why = "It needs only a new name to exist, and passes without the changed code."
        passes = passing(seen.patch, seen.names_only)
        dismissed |= {n: why for n in may_need_only_a_name(seen, standing) if n in passes}
    if seen.traced_only:
        passes = passing(seen.patch, seen.traced_only)
        suspects = may_rest_on_untraced_code(seen, standing)
        dismissed |= {name: _RUNS_NO_CHANGE for name in suspects if name in passes}
    if seen.pruned_alike:
        why = "It needs other test code, which does not compile without the patch."
        passes = passing(seen.patch, seen.pruned_alike)
        dismissed |= {name: why for name in standing if name not in passes}
    dismissed |= _not_compiled(seen)
    names = [name for name in standing if seen.repeats and name not in dismissed]
    # In TAP, a test's parents go from red to green with it.
    parents = {name.rpartition(" > ")[0] for name in names}
    proving = [_proving(name, standing[name]) for name in names if name not in parents]
    return Proof(
        proving=sorted(proving, key=lambda test: test.failed_by),
        inconclusive=[NamedTest(id=name, detail=why) for name, why in dismissed.items()],
        untraced=not _seen_to_run_the_change(seen).issuperset(names),
    )


def _not_compiled(seen: ObservedTests) -> dict[str, str]:
    """The new or rewritten test functions that the base's source cannot be built with."""
    if not (run := seen.all_new_tests or seen.new_tests):
        return {}
    ran, old = ({test.function for test in each.tests.values()} for each in (run, seen.base))
    cut = {error.path for error in run.pruned}
    return {
        test.function: f"It does not compile without the patch: {head(str(error), 300)}"
        for test in seen.patch.tests.values()
        if test.passed and test.function not in ran and (error := run.build_error(test.file))
        if test.function not in old or (test.file in cut and not run.build_errors)
    }


def candidates(seen: ObservedTests) -> Candidates:
    """The tests, old or new, that pass with the patch and fail on the base's source."""
    found = red_to_green(seen.patch, seen.base, seen.patch.tests).items()
    return {n: f for n, f in found if f.file not in seen.edited.files} | failing_on_old_source(seen)


def failing_on_old_source(seen: ObservedTests) -> dict[str, ReportedTest]:
    if seen.new_tests is None:
        return {}
    patch = seen.patch
    old_ids = counterparts(patch, seen.base, same_tests=False)
    old_ids |= counterparts(patch, seen.old_tests or patch, same_tests=False)
    found = red_to_green(patch, seen.all_new_tests or seen.new_tests, old_ids)
    if seen.all_new_tests or not seen.narrowed_to:
        return found
    return {n: f for n, f in found.items() if patch.tests[n].file in ("", *seen.narrowed_to)}


def still_standing(seen: ObservedTests) -> tuple[Candidates, dict[str, str]]:
    """The candidates that every repeat so far bears out, and why each of the others is no proof."""
    found = candidates(seen)
    if not seen.changes:
        return {}, dict.fromkeys(found, "The patch changes no code for it to run.")
    dismissed: dict[str, str] = {}
    for number, (with_patch, without_patch) in enumerate(seen.repeats):
        green = counterparts(seen.patch, with_patch)
        red = red_to_green(seen.patch, without_patch, {})
        trace = None if number else with_patch.trace
        for name in [name for name in found if name not in dismissed]:
            if name not in green or not green[name].passed:
                dismissed[name] = "It did not pass again with the patch, when run on its own."
            elif name not in red:
                dismissed[name] = "It did not fail again without the patch."
            elif trace and (
                why := _why_not_exercised(green[name], found[name], trace, seen.changes)
            ):
                dismissed[name] = why
    return {name: failure for name, failure in found.items() if name not in dismissed}, dismissed


def first_trace(seen: ObservedTests) -> Trace | None:
    """What the candidates ran on the patch. Only the first repeat is traced."""
    return seen.repeats[0].with_patch.trace if seen.repeats else None


def may_need_only_a_name(seen: ObservedTests, standing: Candidates) -> list[str]:
    """The tests whose failure mentions a name that the patch adds, among the traced ones."""
    traced = _seen_to_run_the_change(seen)
    standing = {name: failure for name, failure in standing.items() if name in traced}
    new = {name for change in seen.changes for name in change.new_names}
    return [n for n, f in standing.items() if new.intersection(re.findall(r"[\w$]+", f.message))]


def untraced_paths(seen: ObservedTests) -> list[str]:
    trace = first_trace(seen)
    return [change.path for change in seen.changes if trace is None or is_opaque(change, trace)]


def may_rest_on_untraced_code(seen: ObservedTests, standing: Candidates) -> list[str]:
    """The tests that run none of the traced changes, where the patch has both kinds."""
    if len(untraced_paths(seen)) in (0, len(seen.changes)):
        return []
    traced = _seen_to_run_the_change(seen)
    return [name for name in standing if name not in traced]


def is_opaque(change: ChangedCode, trace: Trace) -> bool:
    """Whether the changed code may have run without the trace showing it."""
    unseen = change.compiled and not trace.runnable and bool(trace.ran_source)
    return change.opaque or change.path in trace.opaque or unseen


def _seen_to_run_the_change(seen: ObservedTests) -> set[str]:
    if not (trace := first_trace(seen)):
        return set()
    return {
        name
        for name, test in counterparts(seen.patch, seen.repeats[0].with_patch).items()
        if test.status != "skipped"
        and (_runs_change(test, trace, seen.changes) or _loads_change(test, trace, seen.changes))
    }


def _runs_change(test: ReportedTest, trace: Trace, changes: Sequence[ChangedCode]) -> bool:
    return _reach(changes, (hit for hit in _hits_of(test, trace) if hit.nested))


def _loads_change(test: ReportedTest, trace: Trace, changes: Sequence[ChangedCode]) -> bool:
    on_load = {hit for hits in trace.hits.values() for hit in hits if not hit.nested}
    return _reach(changes, _hits_of(test, trace) | trace.hits.get("", set()) | on_load)


def _hits_of(test: ReportedTest, trace: Trace) -> set[Hit]:
    return trace.hits.get(test.id, set()) | trace.hits.get("*", set())


def _reach(changes: Sequence[ChangedCode], hits: Iterable[Hit]) -> bool:
    by_path = {change.path: change for change in changes}
    return any(
        hit.path in by_path and by_path[hit.path].is_reached_at(hit.line, nested=hit.nested)
        for hit in hits
    )


def _why_not_exercised(
    test: ReportedTest, failure: ReportedTest, trace: Trace, changes: Sequence[ChangedCode]
) -> str | None:
    """Why a test does not exercise the change, or None if it does or the trace cannot tell."""
    if test.id in trace.readers or test.file in trace.readers:
        return "It reads a changed file as text, so it may depend on that alone."
    if _runs_change(test, trace, changes):
        return None
    # No one test runs a constant or a data file. It is enough that the change was loaded, and that
    # the test either ran and failed without it, or goes on to use the project.
    loaded = _loads_change(test, trace, changes) or any(is_opaque(c, trace) for c in changes)
    uses_project = not trace.ran_source.isdisjoint([test.id, "*"])
    if loaded and (uses_project or not failure.uncollected):
        return None
    return _RUNS_NO_CHANGE


def _proving(name: str, failure: ReportedTest) -> ProvingTest:
    return ProvingTest(
        id=name,
        failed_by="assertion" if failure.status == "failed" else "error",
        failure=gist(failure) if failure.uncollected else failure.message,
    )
