"""Makes the table's rows from the real projects' timings."""

import statistics
from dataclasses import replace

from benchmarks.speed.row import Row, ratio
from templates.wording import plural

# A shorter suite measures how fast a container starts, and is shown only in the detail.
LONG_SUITE_SECONDS = 10
HUNK_BUDGET_SECONDS = 60


def unmeasured(what, target=""):
    return Row(what, "not measured", "", "", target, False)


def serial(timed):
    measured = (each for each in timed if each.bare and not each.is_parallel)
    pairs = [(each.warm, each.bare) for each in measured if each.bare > LONG_SUITE_SECONDS]
    what = f"A warm verdict against a bare run, on suites over {LONG_SUITE_SECONDS} s"
    return [_median(what, pairs, 1.3), _worst("The same", pairs, 2)]


def parallel(timed):
    """Short suites count too, since more cores would make any of them short."""
    pairs = [(each.warm, each.bare) for each in timed if each.bare and each.is_parallel]
    return [_worst("A warm verdict against a parallel run under xdist", pairs, 1.5)]


def against_witness(timed):
    both = [each for each in timed if each.witness]
    warm, cold = [(t.warm, t.witness) for t in both], [(t.cold, t.witness) for t in both]
    return [
        _median("A warm verdict against pr-witness", warm, 0.3),
        _median("The same, with only the environment cached", cold, 0.6),
    ]


def hunks(timed):
    what, target = "Undoing hunks", f"≤ {HUNK_BUDGET_SECONDS} s"
    if not (found := [each.hunks for each in timed if each.hunks]):
        return [unmeasured(what, target)]
    worst = max(each.seconds for each in found)
    tried, total = sum(each.tried for each in found), sum(each.total for each in found)
    return [
        Row(
            f"{what}: worst of {plural(len(found), 'project')}",
            f"{worst:.1f} s",
            "",
            f"{tried} of {total} hunks tried",
            target,
            # Trying nothing is within any budget.
            worst <= HUNK_BUDGET_SECONDS and all(each.tried for each in found),
        )
    ]


def detail(timed):
    yield (
        "| Project | Verdict | Bare | Warm | Warm / bare | Only environment cached "
        "| Other checks | pr-witness | Hunks |"
    )
    yield "|---|---|---:|---:|---:|---:|---:|---:|---|"
    for each in timed:
        pinned = each.hunks
        cells = [
            each.name + ", xdist" * each.is_parallel,
            f"`{each.verdict}`",
            *map(_seconds, (each.bare, each.warm)),
            f"{each.warm / each.bare:.2f}x" if each.bare else "",
            _seconds(each.cold),
            "not run" if each.apart == 0 else _seconds(each.apart),
            _seconds(each.witness),
            f"{pinned.tried} of {pinned.total} in {_seconds(pinned.seconds)}" if pinned else "",
        ]
        yield f"| {' | '.join(cells)} |"


def _seconds(value):
    return "" if value is None else f"{value:.1f} s"


def _median(what, pairs, most):
    """The median of the projects' ratios, beside the median of each side's seconds."""
    if not pairs:
        return unmeasured(f"{what}: median", f"≤ {most:g}x")
    sides = map(statistics.median, zip(*pairs, strict=True))
    row = ratio(f"{what}: median of {plural(len(pairs), 'project')}", *sides, "s", most)
    share = statistics.median(ours / reference for ours, reference in pairs)
    return replace(row, result=f"{share:.2f}x", met=share <= most)


def _worst(what, pairs, most):
    if not pairs:
        return unmeasured(f"{what}: worst", f"≤ {most:g}x")
    worst = max(pairs, key=lambda pair: pair[0] / pair[1])
    return ratio(f"{what}: worst of {plural(len(pairs), 'project')}", *worst, "s", most)
