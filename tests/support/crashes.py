"""Kills servers from outside while they work, and counts what that cost."""

import json
import random
import re
import signal
import threading
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial

from agent.journal import owner_of
from app.services.outages import MAX_CRASHES
from tests.support.deployment import (
    EXPECTED,
    FIXED,
    TURNS,
    branches_for,
    case_of,
    has_ended,
    made_for,
)
from tests.support.tested_project import TESTED, TESTER_TURNS, count_services, is_confirmed

_WRITE = re.compile(r"/repos/[^/]+/[^/]+(/.*)")
_TURNS = {"fixer": TURNS, "tester": TESTER_TURNS}
_IN_FLIGHT = 3
_LONGEST_GAP = 1.5


@dataclass(frozen=True)
class Tally:
    kills: int
    runs: int
    interruptions: int  # of a run that was in a killed server's hands
    lost_runs: int  # any that did not end in exactly the right pull request
    duplicates: Counter  # comments, branches, commits, pull requests and check runs
    repeated_in_flight: int  # model calls whose answer had not been recorded
    paid_again: int  # any other repeated model call
    leftover_containers: int  # services included
    leftover_services: int
    services_at_kills: int  # service containers that existed just after a kill, summed

    @property
    def clean(self):
        return not (
            self.lost_runs or self.duplicates or self.paid_again or self.leftover_containers
        )


def _said_in(text):
    """What a write to a run's comment shows."""
    if not text.startswith("<!-- proofpatch:status"):
        return ""
    return "outcome" if has_ended(text) else "plan" if "### Plan" in text else "status"


class Crashes:
    """Kills workers at boundaries, or at random moments.

    A boundary is the moment before or after a write to GitHub, in a model call, or just after a
    journal entry. The first three are exact: the answer is held back until the server is dead.
    """

    def __init__(self, deployment, workers, project=TESTED):
        self._deployment, self._workers = deployment, workers
        repositories = (deployment.repository(project) for _ in range(3))
        self._repositories = {each.id: each for each in repositories}
        self._cases, self._kills, self._paid_again = [], 0, 0
        self._interrupted, self._calls = Counter(), Counter()
        self._lock = threading.Lock()
        self._journals, self._services_at_kills = {}, 0
        self._met, self.spared = {}, set()
        deployment.model.script = partial(self._model, "fixer")
        deployment.model.tester = partial(self._model, "tester")
        deployment.hub.on_request(
            lambda exchange: self._github("before", exchange),
            lambda exchange: self._github("after", exchange),
        )

    def survey(self):
        """List an undisturbed run's boundaries in order. A run before it sets up the project."""
        for _ in range(2):
            self._met.clear()
            self._ask(next(iter(self._repositories.values())))
            self._until(lambda: not self._unfinished())
        return list(self._met)

    def at_boundaries(self, boundaries, most_runs=60):
        """Start runs until every boundary has had a kill. Any that never did stay in `spared`."""
        self.spared, limit = set(boundaries), len(self._cases) + most_runs

        def done():
            if self.spared and len(self._cases) < limit:
                self._keep_busy()
            return not self.spared or not self._unfinished()

        self._until(done)

    def at_random(self, count, seed):
        chance = random.Random(seed)
        for _ in range(count):
            gap, victim = chance.uniform(0, _LONGEST_GAP), chance.choice(self._workers)
            self._until(lambda: self._keep_busy() or self._may_kill())
            # Killing a worker that has yet to take over any work would prove little.
            self._until(lambda: self._keep_busy() or self._held_by(self._workers))
            time.sleep(gap)
            with self._lock:
                self._kill([victim] if self._held_by([victim]) else self._busy() or [victim])

    def tally(self):
        deployment = self._deployment
        self.spared = set()
        self._until(lambda: not self._unfinished())
        lost, duplicates, repeated, paid_again = 0, Counter(), 0, self._paid_again
        for repository_id, issue in self._cases:
            repository = self._repositories[repository_id]
            made = made_for(repository, issue)
            duplicates += made - Counter(EXPECTED)
            lost += bool(
                Counter(EXPECTED) - made
                or deployment.run(repository, issue).outcome != "fixed"
                or repository.read(branches_for(repository, issue)[0], "greet.sh") != FIXED
                or not is_confirmed(repository, issue)
            )
            for role, turns in _TURNS.items():
                extra = max(self._calls[repository_id, issue, role] - len(turns), 0)
                allowed = min(extra, self._interrupted[repository_id, issue])
                repeated, paid_again = repeated + allowed, paid_again + extra - allowed
        # A container that was being created at the last kill is swept within a minute.
        deadline = time.monotonic() + 70
        while deployment.containers() and time.monotonic() < deadline:
            time.sleep(0.5)
        counts = (self._kills, len(self._cases), self._interrupted.total(), lost, duplicates)
        left = deployment.containers()
        services = (count_services(left), self._services_at_kills)
        return Tally(*counts, repeated, paid_again, len(left), *services)

    def _ask(self, repository):
        self._cases.append((repository.id, self._deployment.ask(repository)))

    def _unfinished(self):
        query = "SELECT repository_id, issue FROM runs WHERE state = 'finished'"
        return set(self._cases) - {tuple(row) for row in self._deployment.rows(query)}

    def _keep_busy(self):
        if len(unfinished := self._unfinished()) < _IN_FLIGHT:
            busy = {repository_id for repository_id, _ in unfinished}
            with self._lock:  # so that a server is up to take the webhook
                self._ask(next(r for r in self._repositories.values() if r.id not in busy))

    def _until(self, condition):
        """Wait for the condition while watching the journal. Give up if that stops growing."""
        last_growth = time.monotonic()
        while not condition():
            for _ in range(10):
                if self._watch_journal():
                    last_growth = time.monotonic()
                time.sleep(0.01)
            if time.monotonic() - last_growth > 180:
                logs = "\n".join(server.log[-4000:] for server in self._deployment.servers)
                raise TimeoutError(f"Stuck with {self._unfinished()} unfinished.\n{logs}")

    def _watch_journal(self):
        rows = self._deployment.rows(
            "SELECT id, repository_id, (SELECT max(seq) FROM journal WHERE run_id = id) AS size "
            "FROM runs WHERE state = 'running'"
        )
        grown = [row for row in rows if (row.size or 0) > len(self._journals.get(row.id, ()))]
        for run in grown:
            query = "SELECT kind, data FROM journal WHERE run_id = :id ORDER BY seq"
            names = _entry_names(self._deployment.rows(query, id=run.id))
            fresh = names[len(self._journals.get(run.id, ())) :]
            self._journals[run.id] = names
            self._meet([name for name in reversed(fresh) if name], run.repository_id)
        return bool(grown)

    def _model(self, role, request):
        (repository_id, issue), turn = case_of(request), len(request.calls)
        recorded = self._deployment.rows(
            "SELECT data FROM journal JOIN runs ON id = run_id "
            "WHERE repository_id = :id AND issue = :issue AND journal.kind = 'reply'",
            id=repository_id,
            issue=issue,
        )
        if [owner_of("reply", json.loads(row.data)) for row in recorded].count(role) > turn:
            self._paid_again += 1
        else:
            self._calls[repository_id, issue, role] += 1
        self._deployment.model.requests.clear()
        self._deployment.model.tester_requests.clear()
        self._meet([f"{role}'s call {turn + 1}"], repository_id)
        return _TURNS[role][turn]

    def _github(self, when, exchange):
        if exchange.method == "GET" or not (match := _WRITE.fullmatch(exchange.path)):
            return
        body = exchange.json if isinstance(exchange.json, dict) else {}
        what = body.get("name", "") if "check" in match[1] else _said_in(body.get("body", ""))
        name = f"{when} {exchange.method} {re.sub(r'[0-9]+', 'N', match[1])} {what}".strip()
        place = (r for r in self._repositories.values() if f"/{r.full_name}/" in exchange.path)
        self._meet([name], next(place).id)

    def _meet(self, names, repository_id):
        self._met.update(dict.fromkeys(reversed(names)))
        # While one kill is under way, other moments pass: they would no longer be exact.
        if self.spared.intersection(names) and self._lock.acquire(blocking=False):
            try:
                if (due := [name for name in names if name in self.spared]) and self._may_kill():
                    self._kill(self._busy(repository_id) or self._workers)
                    self.spared.discard(due[0])
            finally:
                self._lock.release()

    def _may_kill(self):
        """Whether a kill keeps all work short of the crash count at which the server gives up."""
        query = (
            "SELECT crashes FROM runs WHERE state != 'finished' "
            "UNION SELECT crashes FROM events WHERE handled_at IS NULL"
        )
        return all(row.crashes < MAX_CRASHES - 2 for row in self._deployment.rows(query))

    def _held_by(self, workers):
        names = {worker.name for worker in workers}
        query = "SELECT repository_id, issue, worker FROM runs WHERE state = 'running'"
        return [tuple(row[:2]) for row in self._deployment.rows(query) if row.worker in names]

    def _busy(self, repository_id=None):
        return [
            worker
            for worker in self._workers
            if any(repository_id in (None, held) for held, _ in self._held_by([worker]))
        ]

    def _kill(self, victims):
        for victim in victims:
            victim.signal(signal.SIGKILL)
        self._services_at_kills += count_services(self._deployment.containers())
        for victim in victims:
            victim.wait()
        self._interrupted.update(self._held_by(victims))
        self._kills += 1
        for victim in [victim.launch() for victim in victims]:
            victim.ready()


def _entry_names(entries):
    """A stage is named by itself, and another entry by its place among those of its kind."""
    names, seen = [], Counter()
    for kind, data in entries:
        seen[kind] += 1
        if kind == "run.stage":
            names.append(f"journal: stage {json.loads(data)['stage']}")
        else:  # progress notes are only for people, and snapshots come by the clock
            unnumbered = {"run.progress": None, "increment": None, "snapshot": "journal: snapshot"}
            names.append(unnumbered.get(kind, f"journal: {kind} {seen[kind]}"))
    return names
