"""Reads how a pull request of ours stands, and does what the lifecycle says it needs."""

from functools import cached_property
from itertools import dropwhile

from app.github.checks import Button
from app.github.errors import GitHubRefused, InstallationGone
from app.github.events import GHOST
from app.github.pulls import Pull
from app.github.reviews import Review
from app.github_host.advice import PULL_CLOSED, PULL_MERGED
from app.github_host.base_branch import dropped_commit
from app.github_host.checks import APPROVAL, post_evidence, withdraw_evidence
from app.github_host.commits import SKIP_CI
from app.github_host.publisher import pull_request_of
from app.github_host.status import page_of
from app.handlers import new_runs
from app.handlers.approval import Approval, decide_approval, open_requests, standing_reviews
from app.handlers.context import EventContext
from app.handlers.lifecycle import Facts, PullState, next_actions
from app.handlers.reviewed import reviewed
from app.runs.run import Request, Run
from app.services import scheduling
from app.store import proposals, runs, witnessed
from app.store.proposals import OurCommit, Proposal
from app.store.records import read_evidence
from templates import render

RELEASE_CI = Button("Run CI", "Let the repository's CI run this", "release-ci")


def find_our_pull(context: EventContext, pull: Pull) -> "OurPull | None":
    """None for anyone else's, even one that they opened from our branch."""
    proposal = (
        context.proposal(branch=pull.head_branch) if pull.ours and not pull.from_fork else None
    )
    return OurPull(context, proposal, pull) if proposal else None


def post_approval(
    context: EventContext,
    commit: str,
    approval: Approval,
    *,
    held: bool = False,
    buried: bool = False,
    page: str | None = None,
) -> None:
    context.repository.put_check(
        commit,
        APPROVAL,
        "approval",
        conclusion=approval.conclusion,
        title=render("checks/approval_title.txt.j2", approval=approval),
        summary=render("checks/approval.md.j2", approval=approval, held=held, buried=buried),
        details_url=page,
        buttons=[RELEASE_CI] if held else [],
    )


class OurPull:
    """One reading of the facts. Make another to see later changes."""

    def __init__(self, context: EventContext, proposal: Proposal, pull: Pull) -> None:
        self._context = context
        self.proposal = proposal
        self.pull = pull
        self.state: PullState = "merged" if pull.merged else "closed"
        if pull.state == "open":
            self.state = "open"

    def reconcile(self) -> None:
        do = {
            "cancel": self._cancel,
            "roll_back": self._roll_back,
            "record": self._record,
            "show_evidence": self._show_evidence,
            "withdraw_evidence": self._withdraw_evidence,
            "approval": self._show_approval,
            "revise": self._revise,
            "verify": self._verify,
        }
        for action in next_actions(self._facts()):
            do[action]()

    def approval(self) -> Approval:
        judged = self.judgement
        standing = standing_reviews(self._reviews)
        approving = (each for each in standing if each.state == "approved")
        return decide_approval(
            judged.verdict if judged else None,
            judged.level if judged else None,
            approvers=[each.author for each in approving if self._is_of_head(each)],
            objectors=[each.author for each in standing if each.state == "changes_requested"],
            authors=self.authors if judged and judged.level == "high" else (),
            policy=self._context.policy((judged or self.author).policy).approval,
            # A draft cannot be merged, and marking it ready releases the hold.
            would_merge_held=bool(self.held_commits) and not self.pull.draft,
            dropped_commit=self.dropped_commit,
        )

    @cached_property
    def merge_base(self) -> str | None:
        """With the head's tree, this is the change that evidence and approvals must be of."""
        repository = self._context.repository
        base = repository.branch_head(self.pull.base_branch)
        return base and repository.merge_base(base, self.pull.head_sha)

    @cached_property
    def dropped_commit(self) -> str | None:
        """A commit that the branch was built on, and that the base branch does not have."""
        built_on = (run.base_commit for run in self._runs)
        return dropped_commit(
            self._context.repository, built_on, self.merge_base, self.pull.head_sha
        )

    @cached_property
    def authors(self) -> set[str]:
        """Everyone who asked for the change, steered the model or pushed to the branch."""
        context, number = self._context, self.pull.number
        with context.database.read() as connection:
            pushers = witnessed.pushers(connection, context.repository_id, number)
        if not (self.our_head and self.our_head.only_ours):  # a push's webhook may be late
            commits = context.repository.pull_commits(number)
            pushers += [each.author for each in commits if not each.author.endswith("[bot]")]
        pushed = (run for run in self._runs if run.ending and run.ending.outcome == "fixed")
        askers = (login for run in (self.author, *pushed) for login in run.authors)
        return {self.proposal.requester, *askers, *pushers} - {GHOST}

    @cached_property
    def head_tree(self) -> str:
        return self.tree_of(self.pull.head_sha)

    @cached_property
    def our_head(self) -> OurCommit | None:
        return self._our_commit(self.pull.head_sha)

    @cached_property
    def held_commits(self) -> list[OurCommit]:
        """What a release makes again: from the first held commit of ours at the head, onward."""
        return list(dropwhile(lambda commit: not commit.held, self._our_last_commits))

    @cached_property
    def has_buried_marker(self) -> bool:
        """Whether somebody else's commit is built on a held one, which then stays as it is."""
        if self.our_head and self.our_head.only_ours:
            return False
        rewritable = {commit.sha for commit in self._our_last_commits}
        return any(
            SKIP_CI in commit.message and commit.ours and commit.sha not in rewritable
            for commit in self._context.repository.pull_commits(self.pull.number)
        )

    @cached_property
    def author(self) -> Run:
        """The run that last pushed."""
        with self._context.database.read() as connection:
            run = runs.run_of(connection, self.proposal.run_id)
        place = self._context.place(self.proposal.issue, self.pull.number, self.pull.url)
        # A pull request that is reopened after the retention period has no run left.
        asked = Request(requester=self.proposal.requester, title=self.pull.title)
        return run or Run(place=place, request=asked)

    @cached_property
    def judgement(self) -> Run | None:
        """The newest verdict on the head's tree, against this base branch and merge base."""
        return next((run for run in self._runs_on_head if run.verdict), None)

    @property
    def verified_change(self) -> Run:
        """The run whose patch is to be carried to a new base."""
        return next((run for run in self._runs_on_tree if run.publishable), self.author)

    def verification(self, request: Request) -> Run:
        run = new_runs.verification(self.author.place, self.pull, self.head_tree, request)
        # With its base set, the run counts as a try even if it ends before preflight is through.
        return run.but(base_commit=self.merge_base or "", granted=self.author.granted)

    def tree_of(self, commit: str) -> str:
        ours = self._our_commit(commit)
        return ours.tree if ours else self._context.repository.commit(commit).tree

    @cached_property
    def _our_last_commits(self) -> list[OurCommit]:
        context = self._context
        with context.database.read() as connection:
            return proposals.our_last_commits(connection, context.repository_id, self.pull.head_sha)

    @cached_property
    def _runs_on_head(self) -> list[Run]:
        wanted = (self.pull.base_branch, self.merge_base or "")
        return [
            run
            for run in self._runs_on_tree
            if run.pull and (run.pull.base_branch, run.base_commit) == wanted
        ]

    @cached_property
    def _runs_on_tree(self) -> list[Run]:
        """Those that judged the head's tree, or set out to."""
        judging = (run for run in self._runs if run.verdict or run.kind == "verify")
        return [run for run in judging if run.tree == self.head_tree]

    @cached_property
    def _runs(self) -> list[Run]:
        context = self._context
        with context.database.read() as connection:
            return runs.of_pull(
                connection, context.repository_id, self.proposal.issue, self.pull.number
            )

    @cached_property
    def _reviews(self) -> list[Review]:
        """Those of writers that approve, request changes or were dismissed."""
        reviews = self._context.repository.reviews(self.pull.number)
        deciding = (each for each in reviews if each.state != "commented")
        return [each for each in deciding if self._context.can_write(each.author)]

    @cached_property
    def _new_requests(self) -> list[Review]:
        answered = self.proposal.answered_reviews.split()
        return [each for each in open_requests(self._reviews) if str(each.id) not in answered]

    @cached_property
    def _active(self) -> Run | None:
        stored = self._context.active_run(self.proposal.issue)
        return stored.run if stored else None

    def _facts(self) -> Facts:
        run = self._active
        own = run is not None and (
            run.id == self.proposal.run_id or bool(run.pull and run.pull.number == self.pull.number)
        )
        if self.state != "open":
            return Facts(self.state, self.proposal.state, own)
        return Facts(
            self.state,
            self.proposal.state,
            own_run_active=own,
            other_run_active=run is not None and not own,
            head_has_evidence=self.judgement is not None,
            head_was_tried=bool(self._runs_on_head),
            head_shows_evidence=self.proposal.checked_commit == self.pull.head_sha,
            changes_newly_requested=bool(self._new_requests),
            holds_dropped_commit=self.dropped_commit is not None,
        )

    def _cancel(self) -> None:
        assert self._active is not None
        with self._context.database.write() as connection:
            reason = PULL_MERGED if self.state == "merged" else PULL_CLOSED
            scheduling.cancel(connection, self._context.queue, self._active, reason)

    def _roll_back(self) -> None:
        repository, branch, kept = self._context.repository, self.proposal.branch, None
        if head := repository.branch_head(branch):
            ours = self._our_commit(head)
            try:
                if ours and ours.only_ours:
                    repository.delete_branch(branch)
                else:
                    kept = "commits"
            except InstallationGone:
                raise
            except GitHubRefused:
                kept = "refused"
        body = render("comments/rollback.md.j2", number=self.pull.number, branch=branch, kept=kept)
        repository.put_comment(self.proposal.issue, f"rollback:{self.pull.number}", body)

    def _record(self) -> None:
        with self._context.database.write() as connection:
            proposals.update(
                connection,
                self._context.repository_id,
                self.proposal.branch,
                number=self.pull.number,
                state=self.state,
            )

    def _show_evidence(self) -> None:
        assert self.judgement is not None
        with self._context.database.read() as connection:
            evidence = read_evidence(connection, self.judgement)
        if evidence:
            post_evidence(
                self._context.database,
                self._context.registration,
                self.judgement,
                pull_request_of(self.pull),
                evidence,
            )

    def _withdraw_evidence(self) -> None:
        context = self._context
        with context.database.write() as connection:
            proposals.update(
                connection, context.repository_id, self.proposal.branch, checked_commit=""
            )
        withdraw_evidence(context.repository, self.pull)

    def _show_approval(self) -> None:
        page = page_of(self._context.registration.links, self.judgement or self.author)
        post_approval(
            self._context,
            self.pull.head_sha,
            self.approval(),
            held=bool(self.held_commits),
            buried=self.has_buried_marker,
            page=page or self.pull.url,
        )

    def _revise(self) -> None:
        reviews = self._new_requests
        comments = self._context.repository.review_comments(self.pull.number)
        feedback = "\n\n".join(each.body for each in reviews if each.body)
        request = Request(requester=reviews[-1].author, guidance=feedback)
        request = request.shared_with(each.author for each in reviews)
        run = new_runs.revision(self.author, self.pull, request)
        run = run.but(threads=new_runs.threads_of(reviews, comments))
        answered = [*self.proposal.answered_reviews.split(), *(str(each.id) for each in reviews)]
        with self._context.database.write() as connection:
            runs.create(connection, run)
            proposals.update(
                connection,
                self._context.repository_id,
                self.proposal.branch,
                answered_reviews=" ".join(answered),
            )

    def _verify(self) -> None:
        run = self.verification(Request(requester=self.proposal.requester))
        with self._context.database.write() as connection:
            runs.create(connection, run)

    def _is_of_head(self, review: Review) -> bool:
        seen = reviewed(self._context, self.pull, review)
        return seen is not None and (seen.merge_base, seen.tree) == (
            self.merge_base,
            self.head_tree,
        )

    def _our_commit(self, sha: str) -> OurCommit | None:
        with self._context.database.read() as connection:
            return proposals.our_commit(connection, self._context.repository_id, sha)
