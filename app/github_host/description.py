"""What our pull requests and commits say of a change."""

import re
from dataclasses import dataclass

from agent.journal import SAVES
from agent.repository import Repository
from app.github_host.pull_template import template_section, with_section
from app.github_host.status import page_of
from app.runs.formatting import formatting_notes
from app.runs.run import PullRequest, Run
from app.services.registration import Registration
from app.store import proposals, runs
from app.store.database import Database
from app.store.records import read_entries
from sandbox.checkpoint import Checkpoint
from templates import fit, render
from verifier.evidence.document import Evidence

# Whatever people write around this part of the description is left alone.
_OUR_PART = re.compile(r"<!-- proofpatch:begin -->.*<!-- proofpatch:end -->", re.DOTALL)


def commit_message(run: Run) -> str:
    return render("comments/commit.txt.j2", run=run)


@dataclass
class Description:
    database: Database
    registration: Registration
    run: Run
    checkpoint: Checkpoint
    evidence: Evidence

    def __post_init__(self) -> None:
        self._repository = self.registration.repository(self.run.place)

    def update(self, pull: PullRequest) -> None:
        with self.database.read() as connection:
            proposal = proposals.find(connection, self.run.place.repository_id, branch=pull.branch)
            author = proposal and runs.run_of(connection, proposal.run_id)
        if author:
            ours = self._our_part(author)
            template = self._template(author) if author.filled_template else ""
            # Read last, to leave the least time in which a person's edit could be lost.
            body = self._repository.pull(pull.number).body
            updated = with_section(_OUR_PART.sub(lambda _: ours, body, count=1), template)
            if updated != body:
                self._repository.set_pull_body(pull.number, updated)

    def of(self, explained: Run) -> str:
        return f"{self._our_part(explained)}\n\n{self._template(explained)}".rstrip()

    def _template(self, explained: Run) -> str:
        secret_files = self.run.policy.tools.secret_files
        base = Repository.at(self.checkpoint, self.run.base_commit, secret_files)
        return template_section(explained.filled_template, base.conventions)

    def _our_part(self, explained: Run) -> str:
        place = self.run.place
        with self.database.read() as connection:
            spent = runs.spent_on(connection, place.repository_id, place.issue)
            by_testers = runs.spent_by_testers(connection, place.repository_id, place.issue)
            entries = read_entries(connection, explained.id, without=("reply", "result", *SAVES))
        return fit(
            "comments/pull.md.j2",
            50_000,
            run=explained,
            evidence=self.evidence,
            formatting=formatting_notes(entries, explained.tree),
            spent=spent,
            by_testers=by_testers,
            page=page_of(self.registration.links, self.run),
        )
