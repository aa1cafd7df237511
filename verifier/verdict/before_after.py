"""Compares what a script printed before and after a patch. Differences are shown, never judged."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple, cast, get_args

from verifier.evidence.opinion import BeforeAndAfter, Difference, Mark
from verifier.verdict.log_text import clean

MAX_INPUTS = 2000
MAX_DIFFERENCES = 50
_CELL_CHARACTERS = 120
# With fewer other inputs than this, it says nothing that only the reported one changed.
_ENOUGH_OTHERS = 5


class Line(NamedTuple):
    result: str
    mark: Mark


def read_lines(output: str) -> dict[str, Line]:
    """By input. One that is printed with two different results is left out."""
    found: dict[str, set[Line]] = {}
    for text in [line for line in clean(output).split("\n") if "\t" in line][:MAX_INPUTS]:
        given, *result = text.split("\t")
        is_marked = len(result) > 1 and result[-1].strip() in get_args(Mark)
        mark = cast(Mark, result.pop().strip() if is_marked else "")
        found.setdefault(given, set()).add(Line("\t".join(result), mark))
    # An input may be printed once as the reported one, and again among the generated ones.
    return {
        given: min(lines, key=lambda line: get_args(Mark).index(line.mark))
        for given, lines in found.items()
        if len({line.result for line in lines}) == 1
    }


def compare(before: Sequence[str], after: Sequence[str]) -> BeforeAndAfter:
    """Takes the output of each run on each side."""
    runs = [[read_lines(output) for output in side] for side in (before, after)]
    old, new = map(_repeatable, runs)
    compared = [given for given in old if given in new]
    changed = [
        Difference(
            input=given, before=old[given].result, after=new[given].result, mark=old[given].mark
        )
        for given in compared
        if old[given].result != new[given].result
    ]
    others = sum(old[given].mark != "reported" for given in compared)
    return BeforeAndAfter(
        compared=len(compared),
        changed=len(changed),
        dropped=len(runs[0][0]) - len(compared),
        only_reported={each.mark for each in changed} == {"reported"} and others >= _ENOUGH_OTHERS,
        differences=_most_telling([_shortened(each) for each in changed])[:MAX_DIFFERENCES],
    )


def _repeatable(runs: Sequence[dict[str, Line]]) -> dict[str, Line]:
    return {
        given: line
        for given, line in runs[0].items()
        if all(given in run and run[given].result == line.result for run in runs)
    }


def _most_telling(changed: Sequence[Difference]) -> list[Difference]:
    """The reported input, and then one of each kind of change, those that worked first."""
    times: Counter[object] = Counter()
    ranked = []
    for number, each in enumerate(sorted(changed, key=lambda each: len(each.input))):
        kind = each.mark if each.mark == "reported" else (each.mark, _kind_of_edit(each))
        ranked.append((times[kind], get_args(Mark).index(each.mark), number, each))
        times[kind] += 1
    return [each for *_, each in sorted(ranked)]


def _kind_of_edit(change: Difference) -> frozenset[tuple[str, str]]:
    old, new = (re.sub(r"\d+", "0", text) for text in (change.before, change.after))
    edits = SequenceMatcher(None, old, new).get_opcodes()
    return frozenset((old[a:b], new[c:d]) for how, a, b, c, d in edits if how != "equal")


def _shortened(change: Difference) -> Difference:
    """Long results are cut to the part where they begin to differ."""
    old, new = change.before, change.after
    same = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
    same = min(len(old), len(new)) if same is None else same
    start = max(same - _CELL_CHARACTERS // 3, 0) * (max(len(old), len(new)) > _CELL_CHARACTERS)
    cells = {"input": _cut(change.input, 0), "before": _cut(old, start), "after": _cut(new, start)}
    return change.model_copy(update=cells)


def _cut(text: str, start: int) -> str:
    end = start + _CELL_CHARACTERS
    return "…" * bool(start) + text[start:end] + "…" * (len(text) > end)
