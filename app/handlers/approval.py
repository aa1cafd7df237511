"""Whether a pull request of ours is approved, as a pure function of freshly read facts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from app.github.checks import Conclusion
from app.github.reviews import Review
from app.policy.model import ApprovalPolicy
from verifier.evidence.document import Level, Verdict

ApprovalState = Literal[
    "approved", "foreign", "no_evidence", "bad_evidence", "changes_requested", "needs_reviews",
    "needs_other", "ci_held", "dropped_commit",
]  # fmt: skip


@dataclass(frozen=True)
class Approval:
    state: ApprovalState
    approvers: tuple[str, ...] = ()
    objectors: tuple[str, ...] = ()
    missing: int = 0
    authors: tuple[str, ...] = ()
    dropped_commit: str = ""

    @property
    def conclusion(self) -> Conclusion:
        """The check's conclusion. GitHub counts `neutral` as passing, so waiting is not neutral."""
        if self.state == "approved":
            return "success"
        if self.state == "foreign":
            return "neutral"
        return "failure" if self.state in ("bad_evidence", "dropped_commit") else "action_required"


def standing_reviews(reviews: Sequence[Review]) -> list[Review]:
    """Each person's latest approval or request for changes, unless it has been dismissed."""
    last = {each.author: each for each in reviews if each.state != "commented"}
    return [each for each in last.values() if each.state != "dismissed" and not each.author_is_bot]


def open_requests(reviews: Sequence[Review]) -> list[Review]:
    """Every request for changes that its author has not since taken back by approving."""
    requests: list[Review] = []
    for review in reviews:
        if review.state == "approved":
            requests = [each for each in requests if each.author != review.author]
        elif review.state == "changes_requested":
            requests.append(review)
    standing = {each.author for each in standing_reviews(reviews)}
    return [each for each in requests if each.author in standing]


def decide_approval(
    verdict: Verdict | None,
    level: Level | None,
    *,
    approvers: Sequence[str],
    objectors: Sequence[str],
    authors: Collection[str],
    policy: ApprovalPolicy,
    would_merge_held: bool = False,
    dropped_commit: str | None = None,
) -> Approval:
    """Decide from the verdict on the head's change, and from writers' reviews of that change.

    `authors` asked for the change, steered it or pushed to it. `dropped_commit` is one that it was
    built on and that the base branch does not have. `would_merge_held` means that a merge could
    carry a commit's `[skip ci]` marker to the base branch, and skip CI there.
    """
    if dropped_commit:
        return Approval("dropped_commit", dropped_commit=dropped_commit)
    if verdict is None:
        return Approval("no_evidence")
    if verdict not in ("proven", "passed", "review"):
        return Approval("bad_evidence")
    if objectors:
        return Approval("changes_requested", objectors=tuple(objectors))
    if len(approvers) < policy.reviews:
        return Approval("needs_reviews", missing=policy.reviews - len(approvers))
    # Two authors who both approve have each had their part read by somebody else.
    unread = any({each.lower() for each in approvers} <= {author.lower()} for author in authors)
    if level == "high" and unread and not policy.allow_requester_on_high_risk:
        return Approval("needs_other", authors=tuple(sorted(authors)))
    return Approval("ci_held" if would_merge_held else "approved", tuple(approvers))
