"""Runs the repository's formatter on the fixer's change, before it is judged.

The same tree always gives the same result, so nothing is stored for a stage that is run again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from agent.checkout import Checkout
from agent.journal import Entry
from agent.repository import Repository
from app.runs import dispute, rules
from app.runs.formatter import FormatterRun, Formatting, Problem
from app.runs.host import Records
from app.runs.run import Run
from app.runs.workbench import Workbench
from sandbox.checkpoint import EXECUTABLE, REGULAR, Checkpoint
from templates import render
from templates.wording import some
from verifier.languages.file_kinds import is_lock_file
from verifier.languages.formatter import Formatter
from verifier.patch.diff import Diff, read_diff
from verifier.patch.paths import printable
from verifier.screening.size import oversized

_FORMATTED = "run.formatted"


def formatted(run: Run, bench: Workbench, checkpoint: Checkpoint, records: Records) -> Run:
    if not bench.formatters or oversized(checkpoint, run.base_commit, run.tree):
        return run
    start = run.start_tree or checkpoint.tree_of(run.base_commit)
    results = []
    shares = _shares(read_diff(checkpoint, start, run.tree), bench.formatters)
    for formatter, files in shares.items():
        checkout = Checkout(
            checkpoint, run.base_commit, partial(bench.workspace_for, formatter), start
        )
        repository = Repository(checkout, run.policy.tools.secret_files)
        seconds = bench.formatters[formatter].checks.timeout
        results.append(FormatterRun(formatter, seconds, repository).on(run.tree, files))
    edits = {path: entry for result in results for path, entry in result.edits.items()}
    tree = checkpoint.overlay(run.tree, edits) if edits else run.tree
    if edits and (problem := _why_unfit(run.but(tree=tree), start, records)):
        tree = run.tree
        results = [replace(r, edits={}, problem=problem) if r.edits else r for r in results]

    notes = [line for result in results for line in _in_words(result)]
    for note in notes:
        records.append("run.progress", {"text": note})
    records.append(_FORMATTED, {"tree": tree, "notes": notes})
    if run.dispute and run.dispute.standing and tree == run.dispute.standing.tree:
        # The fixer changed nothing. Its files differ only because they were never formatted.
        judged = [each.data["tree"] for each in records.entries() if each.kind == "run.verdict"]
        return dispute.conceded(run, answer=run.summary if judged[-1:] == [tree] else "")
    return rules.with_candidate(run, tree)


def formatting_notes(entries: Iterable[Entry], tree: str) -> list[str]:
    """What to say of a run's tree. New lock files may have changed it since it was formatted."""
    rounds = [entry.data for entry in entries if entry.kind == _FORMATTED]
    rounds = [each for each in rounds if each["tree"] == tree] or rounds
    return list(rounds[-1]["notes"]) if rounds else []


def _shares(diff: Diff, formatters: Iterable[Formatter]) -> dict[Formatter, dict[str, str | None]]:
    """Give each written file, with its earlier path, to the nearest formatter that takes it."""
    nearest_first = sorted(formatters, key=lambda each: -len(each.folder.removeprefix(".")))
    shares: dict[Formatter, dict[str, str | None]] = {}
    for file in diff.files:
        is_text = file.new_mode in (REGULAR, EXECUTABLE) and file.hunks
        formatter = next((each for each in nearest_first if each.takes(file.path)), None)
        if formatter and is_text and not is_lock_file(file.path):
            shares.setdefault(formatter, {})[file.path] = file.old.path if file.old else None
    return shares


def _why_unfit(run: Run, start: str, records: Records) -> Problem:
    if run.tree == start:
        return "undoes"
    # The fixer never sees the formatted files, so it could not repair what the formatter broke.
    evidence = records.evidence(run)
    return "rejected" if evidence and evidence.verdict == "rejected" else ""


def _in_words(result: Formatting) -> list[str]:
    return render(
        "comments/formatting.txt.j2",
        command=_as_code(result.command),
        problem=result.problem,
        detail=_as_code(result.detail),
        edited=_listed(list(result.edits)),
        spared=_listed(result.spared),
    ).splitlines()


def _listed(paths: Sequence[str]) -> str:
    return some([f"`{_as_code(printable(path))}`" for path in paths], 5)


def _as_code(text: str) -> str:
    return " ".join(text.replace("`", "'").splitlines())[:300]
