from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.github.reviews import Review
from app.handlers.approval import decide_approval, open_requests, standing_reviews
from app.policy.model import ApprovalPolicy

FACTS = {
    "verdict": "proven",
    "level": "medium",
    "approvers": ["reviewer"],
    "objectors": [],
    "authors": ["maintainer"],
    "policy": ApprovalPolicy(),
}
BOTH = ["maintainer", "reviewer"]
SOLO = ApprovalPolicy(allow_requester_on_high_risk=True)
people = st.lists(st.sampled_from(["maintainer", "reviewer", "third"]), unique=True)


@pytest.mark.parametrize(
    ("changes", "state"),
    [
        ({}, "approved"),
        ({"verdict": "review", "approvers": ["maintainer"]}, "approved"),
        ({"verdict": None}, "no_evidence"),
        ({"verdict": "unverified"}, "bad_evidence"),
        ({"verdict": "rejected"}, "bad_evidence"),
        ({"objectors": ["third"]}, "changes_requested"),
        ({"approvers": []}, "needs_reviews"),
        ({"policy": ApprovalPolicy(reviews=2)}, "needs_reviews"),
        ({"approvers": [], "policy": ApprovalPolicy(reviews=0)}, "approved"),
        ({"level": "high"}, "approved"),
        ({"level": "high", "approvers": ["MAINTAINER"]}, "needs_other"),
        ({"level": "high", "approvers": [], "policy": ApprovalPolicy(reviews=0)}, "needs_other"),
        ({"level": "high", "approvers": ["maintainer"], "policy": SOLO}, "approved"),
        ({"level": "high", "authors": ["maintainer", "reviewer"]}, "needs_other"),
        ({"level": "high", "authors": BOTH, "approvers": BOTH}, "approved"),
        ({"level": "high", "authors": BOTH, "approvers": ["third"]}, "approved"),
        ({"dropped_commit": "abc"}, "dropped_commit"),
        ({"would_merge_held": True}, "ci_held"),
    ],
)
def test_the_decision(changes, state):
    approval = decide_approval(**FACTS | changes)

    assert approval.state == state
    # GitHub lets a neutral check pass too.
    assert (approval.conclusion in ("success", "neutral")) == (state == "approved")


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.sampled_from(["low", "medium", "high"]), people, st.integers(0, 3), st.data())
def test_one_approval_fewer_never_turns_the_check_green(level, approvers, needed, data):
    facts = FACTS | {"level": level, "policy": ApprovalPolicy(reviews=needed)}
    fewer = [each for each in approvers if data.draw(st.booleans())]

    if decide_approval(**facts | {"approvers": fewer}).state == "approved":
        assert decide_approval(**facts | {"approvers": approvers}).state == "approved"
        assert len(fewer) >= needed


@pytest.mark.parametrize(
    ("states", "standing", "unanswered"),
    [
        ("approved commented", [0], []),
        ("approved changes_requested", [1], [1]),
        ("changes_requested changes_requested", [1], [0, 1]),
        ("changes_requested approved changes_requested", [2], [2]),
        ("changes_requested approved", [1], []),
        ("approved dismissed", [], []),
        ("changes_requested dismissed", [], []),
    ],
)
def test_one_persons_reviews(states, standing, unanswered):
    reviews = [
        Review(number, "reviewer", False, state, "", None, datetime.now(UTC))
        for number, state in enumerate(states.split())
    ]

    assert [each.id for each in standing_reviews(reviews)] == standing
    assert [each.id for each in open_requests(reviews)] == unanswered
