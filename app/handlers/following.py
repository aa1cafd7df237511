"""Keeps a pull request's verification in step with its head, whoever opened it."""

from app.github.pulls import Pull
from app.github_host.advice import PULL_CLOSED, PULL_MERGED, SUPERSEDED
from app.github_host.status import comment_key
from app.handlers.context import EventContext
from app.handlers.our_pull import OurPull
from app.handlers.pull_check import PullCheck
from app.handlers.reconcile import reconcile
from app.handlers.their_lifecycle import next_step
from app.handlers.their_pull import TheirPull
from app.runs.run import Request, Run
from app.services import scheduling
from app.store import proposals, runs, shared_checks, strangers
from app.store.records import read_evidence
from templates import fit

# Tells a comment that was written here from the run's own, which says more.
_CORRECTED = "<!-- proofpatch:corrected -->"


def follow_ours(context: EventContext, ours: OurPull) -> None:
    check = PullCheck(context, ours.pull)
    if ours.state == "open":
        _supersede(context, ours, ours.active_run)
    reconcile(context, ours)
    stored = context.active_run(ours.proposal.issue)
    if stored and ours.state == "open" and _is_in_the_way(context, stored.run, ours):
        context.hurry(stored)
    if ours.state == "open" and not ours.dropped_commit and not ours.judged_run:
        shows_old_verdict = ours.proposal.checked_commit == ours.pull.head_sha
        if stored is None:
            if ours.last_try:
                check.on_head.show_ending(ours.last_try)
        elif stored.state == "new" and stored.run.kind == "verify":
            check.wait_for(stored.run, "verifying")
        elif shows_old_verdict and _cannot_judge_head(stored.run, ours):
            check.wait_for(stored.run, "behind")
            with context.database.write() as connection:
                ours.update_proposal(connection, checked_commit="")
    check.end_pending(stored.run if stored else None)


def follow_theirs(context: EventContext, pull: Pull) -> None:
    theirs, check = TheirPull(context, pull), PullCheck(context, pull)
    active = theirs.active.run if theirs.active else None
    if pull.state == "open":
        _supersede(context, theirs, active)
        active = _take_next_step(context, theirs, check) or active
    elif active and _verifies(active, pull) and not (pull.merged and active.merge_group):
        context.cancel(active, PULL_MERGED if pull.merged else PULL_CLOSED, final=False)
    check.end_pending(active)
    if theirs.runs and theirs.shows_own_check and theirs.rival:
        _hand_check_back(context, theirs.rival)


def _take_next_step(context: EventContext, theirs: TheirPull, check: PullCheck) -> Run | None:
    """Returns the run that it has started, if any."""
    pull, active = theirs.pull, theirs.active
    match step := next_step(theirs):
        case "nothing" if theirs.check_owner:
            with context.database.write() as connection:
                shared_checks.add(
                    connection, context.repository_id, theirs.check_owner, pull.number
                )
        case "unrequested":
            check.on_head.show(step, draft=pull.draft)
        case "unrelated":
            check.on_head.show(step)
        case "over_quota":
            check.on_head.show(step, quota=theirs.spent_quota)
        case "show_evidence":
            assert theirs.judged_run is not None
            check.show_evidence(theirs.judged_run)
        case "show_ending":
            check.on_head.show_ending(theirs.last_try)
        case "verifying" | "behind":
            assert active is not None
            known = active.run.pull
            # A run writes the check of its own commit, and may be writing its verdict just now.
            if step == "behind" or not (known and known.head_commit == pull.head_sha):
                check.wait_for(active.run, step)
        case "verify":
            run = theirs.verification(Request(requester=pull.author, automatic=True))
            by_stranger = not theirs.by_writer
            check.show_pending("verifying", pull.head_sha)
            with context.database.write() as connection:
                runs.create(connection, run)
                if by_stranger:
                    strangers.record(connection, run.id, pull.author)
            return run
    if step in ("show_evidence", "show_ending", "over_quota", "unrelated") and theirs.runs:
        _correct_comment(context, theirs)
    return None


def _correct_comment(context: EventContext, theirs: TheirPull) -> None:
    """The last verification's comment must not pass for a verdict on a head that it never saw."""
    last, judged, pull = theirs.runs[0], theirs.judged_run, theirs.pull
    if theirs.active and theirs.active.run.id == last.id:
        return  # it is still writing there, and its end brings us back
    key, head = comment_key(last), pull.head_sha[:12]
    shown = next(
        (each for each in context.repository.comments(pull.number) if each.key == key), None
    )
    is_of_head = (
        last in (judged, theirs.last_try) and last.pull and last.pull.head_commit == pull.head_sha
    )
    if shown is None or (is_of_head and not shown.body.endswith(_CORRECTED)):
        return
    with context.database.read() as connection:
        evidence = judged and read_evidence(connection, judged)
    body = fit("comments/new_head.md.j2", evidence=evidence, head=head)
    context.repository.put_comment(pull.number, key, f"{body}\n{_CORRECTED}")


def _supersede(context: EventContext, now: OurPull | TheirPull, run: Run | None) -> None:
    """Cancel a verification of what is no longer to be merged. Other kinds of run go on."""
    if run is None or not _verifies(run, now.pull):
        return
    if group := run.merge_group:
        stale = context.repository.branch_head(group.branch) != group.head_commit
    else:
        # An earlier release stored no base until preflight.
        same_base = run.base_commit in ("", now.merge_base)
        stale = not same_base or run.tree != now.head_tree
    if stale:
        context.cancel(run, SUPERSEDED, final=False)


def _is_in_the_way(context: EventContext, run: Run, ours: OurPull) -> bool:
    """Whether the run has published, and the pull request has since come to need something."""
    if not (run.stage == "report" and run.pull and run.pull.number == ours.pull.number):
        return False
    # Asked afresh, since the run may have pushed after the pull request was read.
    head = context.repository.branch_head(run.pull.branch)
    return head != run.pull.head_commit or bool(ours.dropped_commit or ours.new_requests)


def _verifies(run: Run, pull: Pull) -> bool:
    return run.kind == "verify" and run.pull is not None and run.pull.number == pull.number


def _cannot_judge_head(run: Run, ours: OurPull) -> bool:
    """Whether the run is sure not to be writing a verdict on the head just now."""
    verifies_head = _verifies(run, ours.pull) and not run.merge_group
    return not verifies_head and run.id != ours.proposal.run_id


def _hand_check_back(context: EventContext, rival: Pull) -> None:
    with context.database.write() as connection:
        if rival.ours:
            proposals.update(
                connection, context.repository_id, rival.head_branch, checked_commit=""
            )
        place = context.place(0, rival.number, rival.url)
        scheduling.refresh(connection, context.queue, place, rival.number)
