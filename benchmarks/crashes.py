"""Kill the server with SIGKILL at every step boundary and at random moments, and count the cost.

Usage: python -m benchmarks.crashes [--boundaries N] [--random N] [--seed N] [sqlite] [postgres]

Real servers fix a two-file shell project whose tests need Redis, in real containers, three runs at
a time, against the GitHub stand-in and a scripted fixer and tester. Each server is forked from a
process that has only done its imports. On Postgres there are a web process and two workers, each
with its own disk; they share this machine's Docker engine. The exit status is 1 unless every count
that should be zero is.
"""

import argparse
import random
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.crashes import Crashes
from tests.support.deployment import deployed
from tests.support.launcher import Launcher
from tests.support.postgres import running_postgres
from tests.support.tested_project import SERVED, build_service

DATABASES = ("sqlite", "postgres")


def measure(launcher: Launcher, database: str, most: int | None, moments: int, seed: int) -> bool:
    began = time.monotonic()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = None
        if database == "postgres":
            url = stack.enter_context(running_postgres()).new_database()
        deployment = stack.enter_context(deployed(launcher, directory, url, keep_requests=100))
        common = {"commands_per_hour": 10_000, "takeover_seconds": 4}
        if url:
            deployment.server(role="web", **common).start()
            workers = [deployment.server(role="worker", **common).start() for _ in range(2)]
        else:
            workers = [deployment.server(runs_per_worker=3, **common).start()]

        crashes = Crashes(deployment, workers, SERVED)
        boundaries = crashes.survey()
        count = len(boundaries) if most is None else min(most, len(boundaries))
        crashes.at_boundaries(random.Random(seed).sample(boundaries, count))
        spared = sorted(crashes.spared)
        crashes.at_random(moments, seed)
        tally = crashes.tally()

    print(f"{database}, {len(workers)} worker(s), {time.monotonic() - began:.0f} s")
    print(f"  boundaries: {'; '.join(boundaries)}")
    for name, value in {
        "boundaries killed at": f"{count - len(spared)} of {len(boundaries)}",
        "boundaries missed": ", ".join(spared) or "none",
        f"random moments (seed {seed})": moments,
        "kills": tally.kills,
        "runs": tally.runs,
        "times a run was interrupted": tally.interruptions,
        "model calls repeated, in flight at a kill": tally.repeated_in_flight,
        "lost runs": tally.lost_runs,
        "duplicate comments, branches, PRs, checks": dict(tally.duplicates) or 0,
        "other model calls paid for again": tally.paid_again,
        "service containers up at a kill": tally.services_at_kills,
        "leftover containers, services included": tally.leftover_containers,
        "leftover service containers": tally.leftover_services,
    }.items():
        print(f"  {name:<44}{value}", flush=True)
    return tally.clean and not spared


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", metavar="sqlite|postgres")
    parser.add_argument("--boundaries", type=int, metavar="N", help="a seeded sample, not all")
    parser.add_argument("--random", type=int, default=100, metavar="N")
    parser.add_argument("--seed", type=int, default=1, metavar="N")
    options = parser.parse_args()
    if unknown := set(options.databases) - set(DATABASES):
        parser.error(f"Unknown database: {unknown.pop()}")
    with Launcher() as launcher:
        build_service()
        results = [
            measure(launcher, database, options.boundaries, options.random, options.seed)
            for database in options.databases or DATABASES
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
