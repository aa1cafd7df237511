"""Puts our checks on the merge queue's commit, which needs every check that is required."""

import re

from app.github.events import MergeGroupRequested
from app.github_host.advice import SUPERSEDED
from app.handlers.approval import Approval
from app.handlers.context import EventContext, NotYet
from app.handlers.our_pull import OurPull, find_our_pull
from app.handlers.pull_check import PullCheck
from app.handlers.reconcile import post_approval
from app.handlers.their_pull import TheirPull
from app.runs import rules
from app.runs.merge_group import MergeGroup
from app.runs.run import Request, Run
from app.store import runs

_QUEUED_PULL = re.compile(r"/pr-(\d{1,9})-[0-9a-f]+$")
# A webhook can arrive before the API shows the branch that it speaks of.
_TRIES_FOR_THE_BRANCH = 3


def on_merge_group(context: EventContext, event: MergeGroupRequested) -> None:
    if (found := _QUEUED_PULL.search(event.head_ref)) is None:
        return None
    pull = context.repository.pull(int(found[1]))
    ours = find_our_pull(context, pull)
    check = PullCheck(context, pull)
    on_group = check.on(event.head_sha, in_queue=True)
    branch = event.head_ref.removeprefix("refs/heads/")
    # A push takes a pull request out of the queue. So if the branch is still there after the pull
    # request was read, the group holds that head.
    if context.repository.branch_head(branch) != event.head_sha:
        if context.stored.attempts < _TRIES_FOR_THE_BRANCH:
            raise NotYet
        return on_group.end_if_pending()
    post_approval(context, event.head_sha, ours.approval() if ours else Approval("foreign"))
    queued = ours or TheirPull(context, pull)
    if isinstance(queued, TheirPull) and not (queued.runs or queued.check_matters):
        return None

    group = MergeGroup(head_commit=event.head_sha, base_commit=event.base_sha, branch=branch)
    run = _verification(context, queued, group, event.sender)
    judged = (each for each in queued.runs if each.verdict)
    change = (run.base_commit, run.tree)
    if same := next((each for each in judged if (each.base_commit, each.tree) == change), None):
        return check.show_evidence(same.but(merge_group=group))
    if _has_verified(context, run):
        return None
    if active := context.active_run(run.place.issue):
        if active.run.merge_group and active.run.place.thread == pull.number:
            context.cancel(active.run, SUPERSEDED, final=False)
        context.hurry(active)
        on_group.show("behind")
        raise NotYet
    check.show_pending("verifying", event.head_sha, in_queue=True)
    return context.start(run)


def _verification(
    context: EventContext, queued: OurPull | TheirPull, group: MergeGroup, sender: str
) -> Run:
    run = queued.verification(Request(requester=sender, automatic=True))
    assert run.pull is not None
    tree = context.repository.commit(group.head_commit).tree
    run = run.but(merge_group=group, pull=run.pull.but(head_commit=group.head_commit))
    run = run.but(base_commit=group.base_commit, head_tree=tree, tree=tree, comment_of="")
    # A writer allowed the install for the head, and all else in the group is merged or queued.
    allowed = any(rules.may_install(each) for each in queued.runs if each.tree == queued.head_tree)
    return rules.allowed_to_install(run) if allowed else run


def _has_verified(context: EventContext, run: Run) -> bool:
    """Whether a run was started for this group already, since its webhook may come twice."""
    assert run.pull is not None
    with context.database.read() as connection:
        earlier = runs.of_pull(connection, context.repository_id, run.place.issue, run.pull.number)
    return any(each.merge_group == run.merge_group for each in earlier)
