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
from app.github_host.checks import APPROVAL, pull_of_check
from app.handlers import ci, new_runs
from app.handlers.approval import Approval
from app.handlers.context import Desk
from app.handlers.our_pull import RELEASE_CI, OurPull, find_our_pull, post_approval
from app.handlers.reviewed import note_review
from app.runs.rules import PULL_CLOSED, PULL_MERGED
from app.runs.run import Request
from app.services import scheduling
from app.store import proposals, witnessed

_QUEUED_PULL = re.compile(r"/pr-(\d{1,9})-[0-9a-f]+$")


def look_again(desk: Desk, number: int) -> OurPull | None:
    ours = find_our_pull(desk, desk.repository.pull(number))
    if ours:
        ours.reconcile()
    return ours


def on_pull(desk: Desk, event: PullEvent) -> None:
    on_our_branch = not event.from_fork and desk.proposal(branch=event.head_branch)
    if on_our_branch:
        _witness(desk, event)
    ours = look_again(desk, event.number) if on_our_branch else None
    if not isinstance(event, PullChanged):
        return
    if ours is None:
        if event.action in ("opened", "reopened", "synchronize"):
            _stand_aside(desk, event.head_sha)
        elif event.action == "closed":
            _stop_verifying(desk, event.number)
    elif event.action == "ready_for_review" and not ours.pull.draft:
        _release_as_seen(desk, ours, event.sender, event.head_sha)


def on_branch_rewritten(desk: Desk, event: BranchRewritten) -> None:
    """A force push to a base branch changes what our pull requests would merge."""
    if not desk.proposal(state="open"):
        return
    numbers = [pull.number for pull in desk.repository.pulls_into(event.branch) if pull.ours]
    with desk.settling() as connection:
        for number in numbers:
            scheduling.refresh(connection, desk.services.queue, desk.place(0, number, ""), number)


def on_check(desk: Desk, event: CheckRequested) -> None:
    if event.sender_is_bot or not desk.can_write(event.sender):
        return
    number = pull_of_check(event.external_id)
    repository = desk.repository
    for pull in [repository.pull(number)] if number else repository.pulls_with_head(event.head_sha):
        ours = find_our_pull(desk, pull)
        if event.action == "requested_action":
            if ours and event.identifier == RELEASE_CI.identifier:
                _release_as_seen(desk, ours, event.sender, event.head_sha)
        elif event.name != APPROVAL and (ours or number):
            start_verification(desk, pull, ours, Request(requester=event.sender))
        elif ours:
            ours.reconcile()
        else:
            _stand_aside(desk, pull.head_sha)


def on_merge_group(desk: Desk, event: MergeGroupRequested) -> None:
    """The queue wants each required check on its own commit too."""
    if found := _QUEUED_PULL.search(event.head_ref):
        ours = find_our_pull(desk, desk.repository.pull(int(found[1])))
        post_approval(desk, event.head_sha, ours.approval() if ours else Approval("foreign"))


def _witness(desk: Desk, event: PullEvent) -> None:
    if isinstance(event, ReviewChanged):
        note_review(desk, event)
    elif (
        isinstance(event, PullChanged) and event.action == "synchronize" and not event.sender_is_bot
    ):
        with desk.services.database.write() as connection:
            witnessed.add_pusher(connection, desk.repository_id, event.number, event.sender)


def _stand_aside(desk: Desk, commit: str) -> None:
    """A check belongs to a commit, so on one that is also ours it must keep our own answer."""
    with desk.read() as connection:
        if proposals.our_commit(connection, desk.repository_id, commit):
            return
    sharing = desk.repository.pulls_with_head(commit) if desk.proposal(state="open") else []
    if not any(find_our_pull(desk, pull) for pull in sharing):
        post_approval(desk, commit, Approval("foreign"))


def _stop_verifying(desk: Desk, number: int) -> None:
    active = desk.active_run(number)
    if active and (pull := desk.repository.pull(number)).state != "open":
        desk.cancel(active.run, PULL_MERGED if pull.merged else PULL_CLOSED)


def _release_as_seen(desk: Desk, ours: OurPull, sender: str, seen_commit: str) -> None:
    """Only for the files that the sender was looking at: a later revision stays held."""
    if (
        ours.state == "open"
        and desk.can_write(sender)
        and ours.tree_of(seen_commit) == ours.head_tree
    ):
        ci.release(desk, ours, asked=False)


def start_verification(desk: Desk, pull: Pull, ours: OurPull | None, request: Request) -> None:
    issue = ours.proposal.issue if ours else pull.number
    if pull.state != "open" or not desk.is_free(issue, pull.number):
        return None
    if ours:
        return desk.start(ours.verification(request))
    _stand_aside(desk, pull.head_sha)  # it may be older than the installation, and lack the check
    tree = desk.repository.commit(pull.head_sha).tree
    place = desk.place(issue, pull.number, pull.url)
    return desk.start(new_runs.verification(place, pull, tree, request))
