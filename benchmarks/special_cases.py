"""Count the real commits that get the `special_case` warning. Each is taken for a false alarm.

Usage: python -m benchmarks.special_cases [--last N] CLONE...

It reads each clone's last N commits that are not merges and change both source and tests. Guards
are not run, so none of them hides a warning. Nothing is fetched, and the clones are not changed.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from app.local.merged_commits import changes_source_and_tests
from app.local.repository import run_git
from sandbox.checkpoint import Checkpoint
from verifier.patch.diff import read_diff
from verifier.screening.source_files import source_files
from verifier.screening.special_cases import special_cases


def git(clone: Path, *args: str) -> str:
    # With no protocol allowed, a partial clone cannot download what it lacks.
    done = run_git(clone, *args, env={"GIT_ALLOW_PROTOCOL": "none"})
    if done.returncode:
        sys.exit(f"Cannot read {clone}: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout)


def commits(clone: Path) -> Iterator[tuple[str, str, str]]:
    """Each one's id, parent and subject, newest first."""
    log = git(clone, "log", "--min-parents=1", "--no-merges", "--format=%H %P %s", "-z")
    for record in filter(None, log.split("\0")):
        commit, parent, subject = record.split(" ", 2)
        paths = git(clone, "diff-tree", "-r", "--name-only", "-z", parent, commit).split("\0")
        if changes_source_and_tests(paths[:-1]):
            yield commit, parent, subject


def measure(clone: Path, last: int) -> tuple[int, int]:
    """How many commits were warned of, and how many were read."""
    objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    warned = read = 0
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint = Checkpoint(Path(scratch))
        (checkpoint.path / "objects/info/alternates").write_bytes(os.fsencode(objects))
        for commit, parent, subject in islice(commits(clone), last):
            diff = read_diff(checkpoint, parent, commit)
            warnings = special_cases(diff.files, source_files(checkpoint, parent))
            read += 1
            if warnings:
                warned += 1
                print(f"  {commit[:10]} {subject}")
                print(*(f"    {warning.message}" for warning in warnings), sep="\n")
    return warned, read


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--last", type=int, default=50, metavar="N", help="commits for each clone")
    parser.add_argument("clones", type=Path, nargs="+", metavar="CLONE")
    options = parser.parse_args()
    if options.last < 1:
        parser.error("--last must be at least 1")
    heads = {clone: git(clone, "rev-parse", "HEAD")[:10] for clone in options.clones}
    all_warned = all_read = 0
    for clone, head in heads.items():
        print(f"{clone.resolve().name} at {head}", flush=True)
        warned, read = measure(clone, options.last)
        print(f"  {warned} of {read} commits warned of", flush=True)
        all_warned, all_read = all_warned + warned, all_read + read
    print(f"Total: {all_warned} of {all_read} commits ({all_warned / max(all_read, 1):.1%})")


if __name__ == "__main__":
    main()
