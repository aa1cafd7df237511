"""Events about pull requests, their checks and the merge queue."""

import re

from app.github.events import (
    BranchRewritten,
    CheckRequested,
    MergeGroupRequested,
    PullChanged,
    PullEvent,
    ReviewChanged,
)
from app.github.pulls import Pull
from app.github_host.advice import PULL_CLOSED, PULL_MERGED
from app.github_host.checks import APPROVAL, pull_of_check
from app.handlers import ci, new_runs
from app.handlers.approval import Approval
from app.handlers.context import EventContext
from app.handlers.our_pull import OurPull, find_our_pull
from app.handlers.reconcile import RELEASE_CI, post_approval, reconcile
from app.handlers.reviewed_change import record_review
from app.runs.run import Request
from app.services import scheduling
from app.store import pull_history

_QUEUED_PULL = re.compile(r"/pr-(\d{1,9})-[0-9a-f]+$")


def refresh_pull(context: EventContext, number: int) -> OurPull | None:
    ours = find_our_pull(context, context.repository.pull(number))
    if ours:
        reconcile(context, ours)
    return ours


def on_pull(context: EventContext, event: PullEvent) -> None:
    on_our_branch = not event.from_fork and context.proposal(branch=event.head_branch)
    if on_our_branch:
        _record_review_or_push(context, event)
    ours = refresh_pull(context, event.number) if on_our_branch else None
    if not isinstance(event, PullChanged):
        return
    if ours is None:
        if event.action in ("opened", "reopened", "synchronize"):
            _post_neutral_approval(context, event.head_sha)
        elif event.action == "closed":
            _stop_verifying(context, event.number)
    elif event.action == "ready_for_review" and not ours.pull.draft:
        _release_ci_if_unchanged(context, ours, event.sender, event.head_sha)


def on_branch_rewritten(context: EventContext, event: BranchRewritten) -> None:
    """Refresh our pull requests into a force-pushed branch, as they now merge something else."""
    if not context.proposal(state="open"):
        return
    numbers = [pull.number for pull in context.repository.pulls_into(event.branch) if pull.ours]
    with context.final_transaction() as connection:
        for number in numbers:
            scheduling.refresh(connection, context.queue, context.place(0, number, ""), number)


def on_check(context: EventContext, event: CheckRequested) -> None:
    if event.sender_is_bot or not context.can_write(event.sender):
        return
    number = pull_of_check(event.external_id)
    repository = context.repository
    for pull in [repository.pull(number)] if number else repository.pulls_with_head(event.head_sha):
        ours = find_our_pull(context, pull)
        if event.action == "requested_action":
            if ours and event.identifier == RELEASE_CI.identifier:
                _release_ci_if_unchanged(context, ours, event.sender, event.head_sha)
        elif event.name != APPROVAL and (ours or number):
            start_verification(context, pull, ours, Request(requester=event.sender))
        elif ours:
            reconcile(context, ours)
        else:
            _post_neutral_approval(context, pull.head_sha)


def on_merge_group(context: EventContext, event: MergeGroupRequested) -> None:
    """Post the approval check on the merge queue's commit, which needs every required check."""
    if found := _QUEUED_PULL.search(event.head_ref):
        ours = find_our_pull(context, context.repository.pull(int(found[1])))
        post_approval(context, event.head_sha, ours.approval() if ours else Approval("foreign"))


def _record_review_or_push(context: EventContext, event: PullEvent) -> None:
    if isinstance(event, ReviewChanged):
        record_review(context, event)
    elif (
        isinstance(event, PullChanged) and event.action == "synchronize" and not event.sender_is_bot
    ):
        with context.database.write() as connection:
            pull_history.add_pusher(connection, context.repository_id, event.number, event.sender)


def _post_neutral_approval(context: EventContext, commit: str) -> None:
    """Pass the approval check on someone else's commit, unless a pull request of ours has it."""
    if context.our_commit(commit):
        return
    sharing = context.repository.pulls_with_head(commit) if context.proposal(state="open") else []
    if not any(find_our_pull(context, pull) for pull in sharing):
        post_approval(context, commit, Approval("foreign"))


def _stop_verifying(context: EventContext, number: int) -> None:
    active = context.active_run(number)
    if active and (pull := context.repository.pull(number)).state != "open":
        context.cancel(active.run, PULL_MERGED if pull.merged else PULL_CLOSED)


def _release_ci_if_unchanged(
    context: EventContext, ours: OurPull, sender: str, seen_commit: str
) -> None:
    """Release CI only if the head still has the tree that the sender was looking at."""
    may_release = ours.state == "open" and context.can_write(sender)
    if may_release and ours.tree_of(seen_commit) == ours.head_tree:
        ci.release(context, ours, asked=False)


def start_verification(
    context: EventContext, pull: Pull, ours: OurPull | None, request: Request
) -> None:
    issue = ours.proposal.issue if ours else pull.number
    if pull.state != "open" or not context.is_free(issue, pull.number):
        return None
    if ours:
        return context.start(ours.verification(request))
    # The pull request may be older than the installation, and so lack the approval check.
    _post_neutral_approval(context, pull.head_sha)
    tree = context.repository.commit(pull.head_sha).tree
    place = context.place(issue, pull.number, pull.url)
    return context.start(new_runs.verification(place, pull, tree, request))
