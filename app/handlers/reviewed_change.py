"""Finds out which change a review was of: a tree, and the merge base that it was shown against."""

from app.github.errors import GitHubRefused, InstallationGone
from app.github.events import ReviewChanged
from app.github.git_data import Commit
from app.github.pulls import Pull
from app.github.reviews import Review
from app.handlers.context import EventContext
from app.store import proposals, pull_history
from app.store.pull_history import Reviewed


def record_review(context: EventContext, event: ReviewChanged) -> None:
    """Store what an approval was of, from its webhook. The API may later name another commit."""
    if (event.action, event.state) != ("submitted", "approved") or event.commit_sha is None:
        return
    known = _known(context, event.review_id)
    if known and known.commit == event.commit_sha:
        return
    if commit := _commit(context, event.commit_sha):
        _record(context, event.review_id, commit, event.base_branch)


def reviewed(context: EventContext, pull: Pull, review: Review) -> Reviewed | None:
    """The reviewed change, or None if unknown. We trust the API only if no rewrite followed."""
    if known := _known(context, review.id):
        return known
    if not review.commit_sha:
        return None
    commit = _commit(context, _before_release(context, review.commit_sha))
    if commit is None or (commit.committed_at and commit.committed_at > review.submitted_at):
        return None
    for rewrite in context.repository.pull_rewrites(pull.number):
        if rewrite.at >= review.submitted_at and rewrite.new_head in (commit.sha, None):
            return None
    return _record(context, review.id, commit, pull.base_branch)


def _before_release(context: EventContext, sha: str) -> str:
    """The commit that `sha` replaced when we released CI, which moved its reviews. Else `sha`."""
    with context.database.read() as connection:
        ours = proposals.our_commit(connection, context.repository_id, sha)
        return (ours and proposals.before_release(connection, ours)) or sha


def _known(context: EventContext, review_id: int) -> Reviewed | None:
    with context.database.read() as connection:
        return pull_history.reviewed(connection, context.repository_id, review_id)


def _record(
    context: EventContext, review_id: int, commit: Commit, base_branch: str
) -> Reviewed | None:
    base = context.repository.branch_head(base_branch)
    if not (merge_base := base and context.repository.merge_base(base, commit.sha)):
        return None
    seen = Reviewed(commit.sha, merge_base, commit.tree)
    with context.database.write() as connection:
        pull_history.set_reviewed(connection, context.repository_id, review_id, seen)
    return seen


def _commit(context: EventContext, sha: str) -> Commit | None:
    try:
        return context.repository.commit(sha)
    except InstallationGone:
        raise
    except GitHubRefused:  # the commit was pushed over, and is gone
        return None
