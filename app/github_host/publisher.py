"""Publishes a judged tree. Every step looks for its own earlier result, so any may be repeated."""

from contextlib import suppress
from dataclasses import dataclass

from app.github.errors import GitHubRefused, InstallationGone
from app.github.pulls import Pull
from app.github_host.advice import PULL_CLOSED, cancelled
from app.github_host.base_branch import why_outdated
from app.github_host.checks import amend_verification, post_evidence
from app.github_host.commits import make_commit, upload_tree
from app.github_host.description import Description, commit_message
from app.github_host.preflight import branch_for
from app.github_host.rivals import open_rival
from app.github_host.source_pulls import overtaken
from app.runs.rules import outdated
from app.runs.run import PullRequest, Run
from app.services.registration import Registration
from app.store import proposals
from app.store.database import Database
from app.store.proposals import OurCommit
from sandbox.checkpoint import Checkpoint
from templates import render
from verifier.evidence.document import Evidence


def pull_request_of(pull: Pull) -> PullRequest:
    return PullRequest(
        number=pull.number,
        url=pull.url,
        branch=pull.head_branch,
        base_branch=pull.base_branch,
        head_commit=pull.head_sha,
        title=pull.title,
        ours=pull.ours,
    )


@dataclass
class Publisher:
    database: Database
    registration: Registration
    run: Run
    checkpoint: Checkpoint
    evidence: Evidence

    def __post_init__(self) -> None:
        self._repository = self.registration.repository(self.run.place)
        self._branch = branch_for(self.run)
        self._description = Description(
            self.database, self.registration, self.run, self.checkpoint, self.evidence
        )

    def publish(self) -> Run:
        run = self.run
        if run.pull is None and (ended := self._too_late()):
            return ended
        if run.kind == "fix" and self._base_is_outdated():
            return outdated(run)
        if run.pull is None:
            run = run.but(pull=self._open()).ended("fixed")
        else:
            run = run.ended("verified") if run.kind == "verify" else self._push(run.pull)
        if run.pull and run.ending and run.ending.outcome in ("fixed", "verified"):
            try:
                post_evidence(self.database, self.registration, run, run.pull, self.evidence)
                if self.run.pull and run.pull.ours and not run.merge_group:
                    self._description.update(run.pull)
            except InstallationGone:
                raise
            except GitHubRefused as error:
                reason = f"Not all of the evidence could be posted. {error}"
                return run.ended(run.ending.outcome, reason)
        return run

    def amend(self) -> None:
        """Add to the published evidence, unless something has taken its place meanwhile."""
        run, pull = self.run, self.run.pull
        assert pull is not None
        with suppress(GitHubRefused):  # the verdict stands, and the run's page has the rest
            amend_verification(self.registration, run, pull, self.evidence)
            if pull.ours and not run.merge_group:
                self._description.update(pull)

    def _too_late(self) -> Run | None:
        """End the run if its pull request is not wanted any more."""
        run, repository = self.run, self._repository
        with self.database.read() as connection:
            if proposals.find(connection, run.place.repository_id, branch=self._branch):
                return None  # publishing has begun, and is never left half done
        if rival := open_rival(self.database, repository, run.place, run.base_branch):
            return run.ended(
                "cancelled",
                "The issue's earlier pull request was reopened, so no second one was opened.",
                advice=f"To use this change instead, close pull request {rival.number} and comment "
                "`/agent retry` here.",
            )
        return overtaken(repository, run)

    def _base_is_outdated(self) -> bool:
        run, repository = self.run, self._repository
        if repository.branch_head(self._branch) != (run.pull and run.pull.head_commit):
            return False  # we pushed before a crash, or somebody else did, which `_push` reports
        head = repository.branch_head(run.base_branch)
        return head is None or bool(why_outdated(repository, run.base_commit, head))

    def _open(self) -> PullRequest:
        run, repository = self.run, self._repository
        with self.database.write() as connection:
            proposals.begin(connection, run, self._branch)
        pull = repository.find_pull(self._branch)
        if pull is None or not pull.ours:
            if repository.branch_head(self._branch) is None:
                theirs = run.request.follows  # whose commits are kept, and their credit with them
                parent = theirs.head_commit if theirs else run.base_commit
                commit = self._commit(parent, only_ours=not theirs)
                repository.create_branch(self._branch, commit.sha)
            pull = self._open_pull()
        with self.database.write() as connection:
            proposals.opened(connection, run.place.repository_id, self._branch, pull.number)
            # Not the pull request's head: after a crash, somebody may have pushed to it already.
            ours = proposals.newest_commit(connection, run.place.repository_id, self._branch)
        return pull_request_of(pull).but(head_commit=ours, drafts_unsupported=not pull.draft)

    def _open_pull(self) -> Pull:
        run = self.run
        title = render("comments/title.txt.j2", run=run)
        try:
            return self._repository.open_pull(
                self._branch, run.base_branch, title, self._description.of(run)
            )
        except GitHubRefused:
            self._repository.delete_branch(self._branch)
            raise

    def _push(self, pull: PullRequest) -> Run:
        """Add a commit, or replace ours with one on a new base. Never drop a person's commit."""
        run, repository = self.run, self._repository
        head = repository.branch_head(self._branch)
        if head is None or repository.pull(pull.number).state != "open":
            return cancelled(run, PULL_CLOSED)
        with self.database.read() as connection:
            ours = proposals.our_commit(connection, run.place.repository_id, head)
        only_ours, redo = bool(ours and ours.only_ours), run.kind == "fix"
        if not (ours and ours.tree == run.tree and (not redo or ours.parent == run.base_commit)):
            if head != pull.head_commit or (redo and not only_ours):
                return self._overtaken()
            parent = run.base_commit if redo else head
            commit = self._commit(parent, only_ours=only_ours)
            # GitHub has no compare-and-swap for a forced move, so look again at the last moment.
            if repository.branch_head(self._branch) != head:
                return self._overtaken()
            repository.move_branch(self._branch, commit.sha, force=redo)
            head = commit.sha
        with self.database.write() as connection:
            proposals.update(connection, run.place.repository_id, self._branch, run_id=run.id)
        return run.but(pull=pull.but(head_commit=head)).ended("fixed")

    def _overtaken(self) -> Run:
        return self.run.ended(
            "cancelled",
            "Somebody pushed to the branch meanwhile, so nothing was pushed over their work.",
            advice="Comment `/agent retry` to do it again on top of theirs.",
        )

    def _commit(self, parent: str, *, only_ours: bool) -> OurCommit:
        run = self.run
        upload_tree(self._repository, self.checkpoint, parent, run.tree)
        draft = OurCommit(
            repository_id=run.place.repository_id,
            sha="",
            branch=self._branch,
            parent=parent,
            tree=run.tree,
            message=commit_message(run),
            held=run.policy.ci.hold,
            only_ours=only_ours,
            signed=False,
        )
        return make_commit(self._repository, self.database, draft)
