"""Whether a verdict is on GitHub before the hunks are undone, for our fix and for a person's."""

import time

from app.github_host.checks import VERIFICATION
from app.store.records import read_entries
from benchmarks.speed.row import Row
from benchmarks.speed.server import open_server
from benchmarks.waiting import own_project
from benchmarks.waiting.merged_fixes import UNDOING
from benchmarks.waiting.served_runs import fix_run, verify_run
from tests.support.model import applies
from tests.support.repos import patch_against

WHAT = "The verdict is posted before hunks are undone"


def _lead_seconds(server, repository, name, play):
    """How long before the first hunk was undone the check had its conclusion."""
    earlier, concluded = {check.id for check in repository.check_runs()}, []

    def note_verdict(exchange):
        if exchange.method != "GET" and "/check-runs" in exchange.path:
            checks = (each for each in repository.check_runs() if each.id not in earlier)
            if any(each.name == VERIFICATION and each.conclusion == "success" for each in checks):
                concluded.append(time.time())

    server.hub.on_request(after=note_verdict)
    run = play()
    with server.database.read() as connection:
        entries = read_entries(connection, run.id)
    undoing = [
        entry.at.timestamp()
        for entry in entries
        if entry.kind == "run.progress" and UNDOING in entry.data["text"]
    ]
    if not (concluded and undoing):
        lacking = "undid no hunk" if concluded else "posted no passing check"
        raise RuntimeError(f"The run {lacking}. It is {run.verdict}, and ended so: {run.ending}")
    lead = undoing[0] - concluded[0]
    print(f"  {name}: posted {abs(lead):.2f} s {'before' if lead > 0 else 'after'} they began")
    return lead


def measure():
    base = own_project.files(suite_seconds=0)
    change = own_project.fix(base)
    with open_server() as server:
        repository = server.hub.create_repository("acme/hunks", base)
        server.model.script = applies(patch_against(base, change))
        plays = {
            "/agent fix": lambda: fix_run(server, repository),
            "/agent verify": lambda: verify_run(server, repository, change),
        }
        first = [_lead_seconds(server, repository, *each) > 0 for each in plays.items()]
    return [Row(WHAT, f"in {sum(first)} of {len(first)} runs", "", "", "all", all(first))]
