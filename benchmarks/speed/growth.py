"""How cost grows with the size of a repository, and with the number of stored runs."""

import itertools
import json
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import httpx
import sqlalchemy as sa

from app.runs.run import Place, Request, Run
from app.store.runs import columns_of
from app.store.tables import journal, runs
from benchmarks.speed.row import ratio
from benchmarks.speed.server import TOKEN, memory_mb, open_server
from benchmarks.speed.steps import our_requests, step_ms
from tests.support.model import applies
from tests.support.repos import make_repo
from tests.support.world import GOOD, SAMPLE, patch_of

FILES = (500, 5_000, 50_000)
RUNS = (1_000, 10_000, 100_000)
PAGES = ("/", "/?verdict=review", "/api/runs", "/api/stats", "/metrics", "/runs/000000000001")


class Costs(NamedTuple):
    step_ms: float
    snapshot_ms: float
    first_fix_seconds: float
    next_fix_seconds: float
    peak_mb: float


def snapshot_ms(database, since):
    query = sa.select(journal.c.data).where(journal.c.kind == "snapshot", journal.c.at > since)
    with database.read() as connection:
        seconds = [json.loads(data)["seconds"] for data in connection.scalars(query)]
    return statistics.median(seconds) * 1000


def repository_costs(count):
    filler = {
        f"parts/p{n % 200}/m{n}.py": f"VALUE = {n}\n" * 40 for n in range(count - len(SAMPLE))
    }
    with tempfile.TemporaryDirectory() as folder, open_server() as server:
        source = make_repo(Path(folder), {**SAMPLE, **filler})
        subprocess.run(["git", "-C", source, "repack", "-qad"], check=True)
        server.model.script = applies(patch_of(GOOD))
        server.fix(server.hub.create_repository("acme/warm-up", SAMPLE))
        repository, seconds = server.hub.create_repository("acme/large", source), []
        since = time.time()
        for _ in range(4):
            _, asked = server.fix(repository)
            seconds.append(time.monotonic() - asked)
        assert len(repository.pulls()) == len(seconds)
        return Costs(
            step_ms(our_requests(server, repository)),
            snapshot_ms(server.database, since),
            seconds[0],
            statistics.median(seconds[1:]),
            memory_mb(server.pid, "VmHWM"),
        )


def growth_per_file(what, figures, unit):
    """Compare the cost per file at two sizes, less the fixed cost seen at the smallest size."""
    medium, large = ((figures[n] - figures[0]) * 1000 / (FILES[n] - FILES[0]) for n in (1, 2))
    return ratio(f"{what} per 1,000 more files, at 50,000 against 5,000", large, medium, unit, 1.25)


def store_runs(database, numbers):
    """Store finished runs, spread over 50 repositories and the last 80 days."""
    now, rows = time.time(), []
    for n in numbers:
        run = Run(
            id=f"{n:012x}",
            created_at=now - n * 7919 % (80 * 86_400),
            place=Place(repository_id=n % 50, repository=f"acme/r{n % 50}", issue=n, thread=n),
            request=Request(requester="maintainer", title="A bug", body="It is broken. " * 50),
            verdict="review" if n % 10 == 0 else "proven",
            level="medium",
            verify_seconds=n % 30,
        )
        run = run.ended("no_change").but(stage="done")
        rows.append({"id": run.id, "state": "finished", "finished_at": now, **columns_of(run)})
    with database.write() as connection:
        connection.execute(runs.insert(), rows)


def page_ms():
    """Time each page at each size. The servers take turns, so a slow moment affects all alike."""
    with ExitStack() as stack:
        clients = []
        for count in RUNS:
            server = stack.enter_context(open_server())
            store_runs(server.database, range(1, count + 1))
            headers = {"Authorization": f"Bearer {TOKEN}"}
            clients.append(stack.enter_context(httpx.Client(base_url=server.url, headers=headers)))
        samples = defaultdict(list)
        for _, page, client in itertools.product(range(101), PAGES, clients):
            samples[client, page].append(
                client.get(page).raise_for_status().elapsed.total_seconds()
            )
    return [[statistics.median(samples[one, page]) * 1000 for page in PAGES] for one in clients]


def measure():
    print("| Files | Step, ms | Snapshot, ms | First fix, s | Next fix, s | Peak memory, MB |")
    print("|---:" * 6 + "|")
    costs = []
    for count in FILES:
        costs.append(repository_costs(count))
        print(f"| {count:,} | {' | '.join(f'{each:.1f}' for each in costs[-1])} |", flush=True)
    print(f"\n| Stored runs | {' | '.join(f'`{page}`' for page in PAGES)} |")
    print("|---:" * (len(PAGES) + 1) + "|")
    pages = page_ms()
    for count, row in zip(RUNS, pages, strict=True):
        print(f"| {count:,} | {' | '.join(f'{each:.1f} ms' for each in row)} |", flush=True)
    worst = [
        max(zip(more, fewer, strict=True), key=lambda pair: pair[0] / pair[1])
        for fewer, more in itertools.pairwise(pages)
    ]
    # A quarter is allowed for noise where nothing should grow at all.
    return [
        ratio(
            "A step at 50,000 files, against 500", costs[2].step_ms, costs[0].step_ms, "ms", 1.25
        ),
        growth_per_file("A fix's time", [each.next_fix_seconds for each in costs], "s"),
        growth_per_file("Peak memory", [each.peak_mb for each in costs], "MB"),
        ratio("The page that grows most, at 10,000 runs against 1,000", *worst[0], "ms", 1.25),
        ratio("The same, at 100,000 runs against 10,000", *worst[1], "ms", 1.25),
    ]
