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
from app.handlers.our_pull import RELEASE_CI, OurPull, find_our_pull, post_approval
from app.handlers.reviewed import note_review
from app.runs.run import Request
from app.services import scheduling
from app.store import proposals, witnessed

_QUEUED_PULL = re.compile(r"/pr-(\d{1,9})-[0-9a-f]+$")


def look_again(context: EventContext, number: int) -> OurPull | None:
    ours = find_our_pull(context, context.repository.pull(number))
    if ours:
        ours.reconcile()
    return ours


def on_pull(context: EventContext, event: PullEvent) -> None:
    on_our_branch = not event.from_fork and context.proposal(branch=event.head_branch)
    if on_our_branch:
        _witness(context, event)
    ours = look_again(context, event.number) if on_our_branch else None
    if not isinstance(event, PullChanged):
        return
    if ours is None:
        if event.action in ("opened", "reopened", "synchronize"):
            _stand_aside(context, event.head_sha)
        elif event.action == "closed":
            _stop_verifying(context, event.number)
    elif event.action == "ready_for_review" and not ours.pull.draft:
        _release_as_seen(context, ours, event.sender, event.head_sha)


def on_branch_rewritten(context: EventContext, event: BranchRewritten) -> None:
    """A force push to a base branch changes what our pull requests would merge."""
    if not context.proposal(state="open"):
        return
    numbers = [pull.number for pull in context.repository.pulls_into(event.branch) if pull.ours]
    with context.settling() as connection:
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
                _release_as_seen(context, ours, event.sender, event.head_sha)
        elif event.name != APPROVAL and (ours or number):
            start_verification(context, pull, ours, Request(requester=event.sender))
        elif ours:
            ours.reconcile()
        else:
            _stand_aside(context, pull.head_sha)


def on_merge_group(context: EventContext, event: MergeGroupRequested) -> None:
    """The queue wants each required check on its own commit too."""
    if found := _QUEUED_PULL.search(event.head_ref):
        ours = find_our_pull(context, context.repository.pull(int(found[1])))
        post_approval(context, event.head_sha, ours.approval() if ours else Approval("foreign"))


def _witness(context: EventContext, event: PullEvent) -> None:
    if isinstance(event, ReviewChanged):
        note_review(context, event)
    elif (
        isinstance(event, PullChanged) and event.action == "synchronize" and not event.sender_is_bot
    ):
        with context.database.write() as connection:
            witnessed.add_pusher(connection, context.repository_id, event.number, event.sender)


def _stand_aside(context: EventContext, commit: str) -> None:
    """A check belongs to a commit, so on one that is also ours it must keep our own answer."""
    with context.database.read() as connection:
        if proposals.our_commit(connection, context.repository_id, commit):
            return
    sharing = context.repository.pulls_with_head(commit) if context.proposal(state="open") else []
    if not any(find_our_pull(context, pull) for pull in sharing):
        post_approval(context, commit, Approval("foreign"))


def _stop_verifying(context: EventContext, number: int) -> None:
    active = context.active_run(number)
    if active and (pull := context.repository.pull(number)).state != "open":
        context.cancel(active.run, PULL_MERGED if pull.merged else PULL_CLOSED)


def _release_as_seen(context: EventContext, ours: OurPull, sender: str, seen_commit: str) -> None:
    """Only for the files that the sender was looking at: a later revision stays held."""
    if (
        ours.state == "open"
        and context.can_write(sender)
        and ours.tree_of(seen_commit) == ours.head_tree
    ):
        ci.release(context, ours, asked=False)


def start_verification(
    context: EventContext, pull: Pull, ours: OurPull | None, request: Request
) -> None:
    issue = ours.proposal.issue if ours else pull.number
    if pull.state != "open" or not context.is_free(issue, pull.number):
        return None
    if ours:
        return context.start(ours.verification(request))
    _stand_aside(
        context, pull.head_sha
    )  # it may be older than the installation, and lack the check
    tree = context.repository.commit(pull.head_sha).tree
    place = context.place(issue, pull.number, pull.url)
    return context.start(new_runs.verification(place, pull, tree, request))
