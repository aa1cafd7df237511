"""Send many commands over many repositories to one server, and watch its memory.

Usage: python -m benchmarks.load [--commands N] [--repositories N] [--full-fix-every N]

Every command is an `/agent fix` that gets a real run and real containers, on a two-file shell
project whose tests need Redis, against the GitHub stand-in. The model is scripted: for one run in
twenty it plans and edits while a tester writes a test, and the run ends in a verified pull request
with a `confirmed` second opinion; for the rest its first reply is `no_change`. Commands are sent as
fast as the stand-in can, so most of them wait in the queue. The server is `proofpatch serve` on
SQLite, with four runs at a time and no pause between writes to GitHub. The exit status is 1 unless
every run ends as scripted, with one outcome comment, and no container is left.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

from tests.support.deployment import (
    Deployment,
    Processes,
    Server,
    declines,
    deployed,
    fixes,
    has_ended,
)
from tests.support.model import submit_tests
from tests.support.tested_project import (
    SERVED,
    TESTER_TURNS,
    build_service,
    count_services,
    is_confirmed,
)

FULL_FIX = "It should say Hello."
STALL_SECONDS = 300


def resident_mb(server: Server) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.pid)])) / 1024


def watch(deployment: Deployment, server: Server, total: int) -> list[tuple[int, float]]:
    """The runs finished and the server's memory, every two seconds until all have."""
    began = progressed = time.monotonic()
    samples, shown = [(0, resident_mb(server))], 0
    print(f"{'seconds':>8}{'finished':>10}{'queued':>8}{'MB':>6}")
    while samples[-1][0] < total and time.monotonic() - progressed < STALL_SECONDS:
        time.sleep(2)
        states = Counter(dict(deployment.rows("SELECT state, count(*) FROM runs GROUP BY state")))
        finished, memory = states["finished"], resident_mb(server)
        if finished > samples[-1][0]:
            progressed = time.monotonic()
        samples.append((finished, memory))
        if (tenth := finished * 10 // total) > shown:
            seconds, shown = time.monotonic() - began, tenth
            print(f"{seconds:>8.0f}{finished:>10}{states['queued']:>8}{memory:>6.0f}", flush=True)
    return samples


def outcome_comments(repository: Any, issue: int) -> int:
    return sum(has_ended(comment.body) for comment in repository.bot_comments(issue))


def measure(deployment: Deployment, commands: int, repositories: int, every: int) -> bool:
    def script(request: Any) -> Any:
        deployment.model.requests.clear()
        return (fixes if FULL_FIX in request.text else declines)(request)

    def tester(request: Any) -> Any:
        deployment.model.tester_requests.clear()
        return TESTER_TURNS[len(request.calls)] if FULL_FIX in request.text else submit_tests()

    def send() -> None:
        for number in range(commands):
            repository, full = hosted[number % repositories], number % every == 0
            issue = deployment.ask(repository, body=FULL_FIX if full else "")
            cases.append((repository, issue, "fixed" if full else "no_change"))

    deployment.model.script, deployment.model.tester = script, tester
    hosted = [deployment.repository(SERVED) for _ in range(repositories)]
    server = deployment.server(runs_per_worker=4, commands_per_hour=commands).start()
    cases: list[tuple[Any, int, str]] = []
    print(f"{commands} commands, {repositories} repositories; idle {resident_mb(server):.0f} MB")
    sender = threading.Thread(target=send)
    sender.start()
    samples = watch(deployment, server, commands)
    sender.join()

    runs = [deployment.run(repository, issue) for repository, issue, _ in cases]
    right = sum(
        run is not None and run.outcome == outcome and outcome_comments(repository, issue) == 1
        for run, (repository, issue, outcome) in zip(runs, cases, strict=True)
    )
    print(f"outcomes: {dict(Counter(run and run.outcome for run in runs))}")
    print(f"ended as scripted, with one outcome comment: {right} of {commands}")
    full = [(repository, issue) for repository, issue, outcome in cases if outcome == "fixed"]
    confirmed = sum(is_confirmed(*case) for case in full)
    print(f"full fixes with a confirmed second opinion: {confirmed} of {len(full)}")
    for quarter in range(4):
        during = [mb for done, mb in samples if done and (done - 1) * 4 // commands == quarter]
        if during:
            print(f"median memory in quarter {quarter + 1}: {statistics.median(during):.0f} MB")
    print(f"peak memory: {max(mb for _, mb in samples):.0f} MB")
    leftover = deployment.containers()
    print(f"leftover containers: {len(leftover)}, of which services: {count_services(leftover)}")
    print(f"exit status after SIGTERM: {server.stop()}")
    return right == commands and confirmed == len(full) and not leftover


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=int, default=1000, metavar="N")
    parser.add_argument("--repositories", type=int, default=50, metavar="N")
    parser.add_argument("--full-fix-every", type=int, default=20, metavar="N")
    options = parser.parse_args()
    build_service()
    with (
        tempfile.TemporaryDirectory() as directory,
        deployed(Processes(), Path(directory), keep_requests=100) as deployment,
    ):
        sizes = (options.commands, options.repositories, options.full_fix_every)
        return 0 if measure(deployment, *sizes) else 1


if __name__ == "__main__":
    sys.exit(main())
