"""Measure what a maintainer waits for, beside a bare run of the same tests.

Usage: python -m benchmarks.waiting [--only PART...] [--rounds N] CLONE@COMMIT...

Each COMMIT is a merged fix in a clone that you give, and is judged against its first parent.
Nothing is fetched, and the clones are not changed. The parts `repair`, `hang`, `edit` and `large`
bring their own projects. The model is scripted, and GitHub is the local stand-in.
"""

import argparse
import os
import platform
import re
import sys
import time
import traceback
from pathlib import Path

from benchmarks.waiting import check_order, fixer, hang, large_file, merged_fixes, rows
from benchmarks.waiting.merged_fixes import MergedFix

PARTS = ("verdict", "parallel", "witness", "hunks", "repair", "hang", "edit", "large")


def parse(arguments):
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.waiting", description=__doc__.partition("\n")[0]
    )
    parser.add_argument("--only", nargs="+", default=PARTS, metavar="PART", help=" ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=1, metavar="N", help="of each warm figure")
    parser.add_argument("fixes", nargs="*", metavar="CLONE@COMMIT")
    options = parser.parse_args(arguments)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    # `--only` takes all the words after it, and no part has an @ in its name.
    named = [*options.fixes, *(word for word in options.only if "@" in word)]
    parts = [word for word in options.only if "@" not in word]
    if not parts or set(parts) - set(PARTS):
        parser.error(f"--only takes some of: {', '.join(PARTS)}")
    try:
        return parts, options.rounds, [MergedFix.named(each) for each in named]
    except ValueError as error:
        parser.error(str(error))


def attempt(title, measure, failures):
    """Returns what `measure` does. If that fails, notes the title and returns None."""
    print(f"\n{title}", flush=True)
    try:
        return measure()
    except Exception:
        traceback.print_exc(limit=-3, file=sys.stdout)
        failures.append(title)
        return None


def hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    processor = model[1] if model else platform.machine()
    return (
        f"{os.cpu_count()} cores of {processor}, {memory:.0f} GB, Python {sys.version.split()[0]}"
    )


def main(arguments):
    parts, rounds, fixes = parse(arguments)
    sys.stdout.reconfigure(line_buffering=True)
    started, failures, timed, table = time.monotonic(), [], [], []
    for fix in fixes if set(parts) & set(PARTS[:4]) else ():
        found = attempt(str(fix), lambda f=fix: merged_fixes.measure(f, parts, rounds), failures)
        timed += [found] if found else []

    for part, make_rows in (
        ("verdict", rows.serial),
        ("parallel", rows.parallel),
        ("witness", rows.against_witness),
        ("hunks", rows.hunks),
    ):
        table += make_rows(timed) if part in parts else []
    for part, what, measure in (
        ("hunks", check_order.WHAT, check_order.measure),
        ("repair", fixer.REPAIR, fixer.measure_repairs),
        ("hang", hang.WHAT, hang.measure),
        ("edit", fixer.FIRST_EDIT, fixer.measure_first_edit),
        ("large", large_file.WHAT, lambda: large_file.measure(rounds)),
    ):
        if part in parts:
            table += attempt(what, measure, failures) or [rows.unmeasured(what)]

    if timed:
        print("", *rows.detail(timed), sep="\n")
    print(f"\n{hardware()}. This took {(time.monotonic() - started) / 60:.0f} min.\n")
    print("| What | Proofpatch | Reference | Result | Target | Met |\n|---|---|---|---|---|---|")
    print(*table, sep="\n")
    if failures:
        print(f"\nThese failed, and are in no figure: {'; '.join(failures)}.")
    return 0 if all(row.met for row in table) and not failures else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
