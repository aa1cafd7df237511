"""Runs put straight into a database, for tests that need no worker to make them."""

import itertools
import json
import time

from agent.stops import Plan
from app.runs.host import bundle_name, evidence_name, patch_name
from app.runs.run import Ending, Place, PullRequest, Request, Run
from app.store import leases
from app.store.leases import Lease
from app.store.runs import columns_of, create
from app.store.tables import documents, journal, proposals, runs
from tests.support.evidence import evidence as proven

TREE = proven().tree
BUNDLE = b'{"payload": "signed"}'
PATCH = b"""\
diff --git a/shop.py b/shop.py
index 1111111..2222222 100644
--- a/shop.py
+++ b/shop.py
@@ -3,3 +3,3 @@
 def total(price):
-    return round(price)
+    return int(price + 0.5)
 # Refunds
@@ -19,2 +19,4 @@ def total(price):
 def refund(price):
+    if price < 0:
+        raise ValueError(price)
     return -price
"""


def calling(tool, id, *, text="", reasoning="", **arguments):
    call = {"id": id, "name": tool, "arguments": arguments, "problem": None}
    return "reply", {"text": text, "reasoning": reasoning, "calls": [call]}


def result(tool, id, output="Done.", *, read=(), wrote=()):
    data = {"call_id": id, "tool": tool, "status": "ok", "output": output, "seconds": 0.1}
    return "result", data | {"read": read, "wrote": wrote, "replay": bool(wrote)}


def started(connection, issue=1, **fields):
    """Store a run that the worker "first" has claimed. Returns the run and its lease."""
    run = Run(place=Place(repository_id=2**40, issue=issue), request=Request(requester="x"))
    create(connection, run := run.but(**fields))
    lease = Lease(run.id, leases.next_turn(connection, run.id, ("new",)), "first")
    leases.claim(connection, lease)
    return run, lease


class Store:
    def __init__(self, database):
        self.database = database
        self._issues = itertools.count(1)

    def make(self, repository="acme/shop", title="Totals round down", **fields):
        url = f"https://github.example/{repository}"
        place = Place(repository_id=1, repository=repository, issue=next(self._issues), url=url)
        return Run(place=place, request=Request(requester="maintainer", title=title), **fields)

    def fixed(self, evidence=None, patch=PATCH, **fields):
        """A run that ended with this evidence: by default, in a proven pull request."""
        evidence = evidence or proven()
        url = "https://github.example/acme/shop/pull/9"
        usual = {
            "stage": "done",
            "ending": Ending(outcome="fixed"),
            "pull": PullRequest(number=9, url=url, branch="b", base_branch="main", head_commit="c"),
            "plan": Plan(summary="Round half up.", files=["shop.py"], steps=["Add a half."]),
            "tree": TREE,
            "verdict": evidence.verdict,
            "level": evidence.risk.level,
            "verify_seconds": evidence.seconds,
        }
        run = self.add(self.make(**usual | fields), steps=7, tokens=41_000, dollars=0.42)
        self.keep(run, patch=patch, evidence=evidence)
        return run

    def add(self, run, **columns):
        self.add_all([run], **columns)
        return run

    def add_all(self, many, **columns):
        rows = [{"id": run.id, **_columns(run), **columns} for run in many]
        with self.database.write() as connection:
            connection.execute(runs.insert(), rows)

    def save(self, run, **columns):
        with self.database.write() as connection:
            connection.execute(runs.update().filter_by(id=run.id).values(_columns(run) | columns))

    def keep(self, run, *, patch, evidence=None):
        kept = {} if patch is None else {patch_name(run.tree): patch}
        if evidence:
            kept[evidence_name(run)] = evidence.model_dump_json().encode()
            kept[bundle_name(run)] = BUNDLE
        rows = [{"run_id": run.id, "name": name, "data": data} for name, data in kept.items()]
        with self.database.write() as connection:
            connection.execute(documents.insert(), rows)

    def log(self, run, *entries):
        with self.database.write() as connection:
            written = len(connection.execute(journal.select().filter_by(run_id=run.id)).all())
            for seq, (kind, data) in enumerate(entries, written + 1):
                row = {"seq": seq, "kind": kind, "data": json.dumps(data), "at": time.time()}
                connection.execute(journal.insert(), {"run_id": run.id, **row})

    def propose(self, *states):
        same = {
            "repository_id": 1,
            "requester": "maintainer",
            "run_id": "",
            "created_at": time.time(),
        }
        rows = [
            {**same, "issue": issue, "branch": f"fix-{issue}", "state": state}
            for state, issue in zip(states, self._issues, strict=False)
        ]
        with self.database.write() as connection:
            connection.execute(proposals.insert(), rows)


def _columns(run):
    done = run.stage == "done"
    state = "finished" if done else "waiting" if run.waiting else "running"
    return {**columns_of(run), "state": state, "finished_at": run.created_at + 90 if done else None}
