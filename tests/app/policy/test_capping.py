from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agent.permissions import Attempt, Rules
from app.policy import Policy, capped, parse_policy

ACTIONS = ["allow", "ask", "deny"]


def setting(key, value):
    if value is None:
        return Policy()
    return Policy.model_validate(reduce(lambda inner, k: {k: inner}, key.split(".")[::-1], value))


@pytest.mark.parametrize(
    ("key", "repository", "operator", "expected"),
    [
        ("budget.dollars", 1, None, 1),
        ("budget.dollars", 50, None, 3),
        ("budget.dollars", 50, 10, 10),
        ("budget.dollars", None, 10, 10),
        ("risk.thresholds.high", 90, None, 90),
        ("risk.thresholds.high", 90, 40, 40),
        ("risk.thresholds.high", 30, 40, 30),
        ("protected", ["a"], ["b"], ["a", "b"]),
        ("allow_secrets", ["a", "b"], ["b"], ["b"]),
        ("approval.plan", "never", None, "never"),
        ("approval.plan", "never", "risky", "risky"),
        ("approval.plan", "always", "risky", "always"),
        ("approval.reviews", 1, 2, 2),
        ("approval.allow_requester_on_high_risk", True, None, True),
        ("approval.allow_requester_on_high_risk", True, False, False),
        ("ci.hold", False, True, True),
        ("public_trace", True, False, False),
        ("public_trace", False, True, False),
        ("checks.timeout", 5000, 600, 600),
        ("environment.image", "own", "default", "own"),
        ("environment.env", {"A": "1"}, {"A": "0", "B": "2"}, {"A": "1", "B": "2"}),
        ("tools.urls", ["https://a.test/x", "https://a.test.b"], ["https://a.test"], ["https://a.test/x"]),
        ("tools.repositories", ["o/r"], [], []),
        ("tools.secret_files", ["!.env"], [".env"], ["!.env", ".env"]),
    ],
)  # fmt: skip
def test_a_repository_tightens_and_never_loosens(key, repository, operator, expected):
    policy = capped(setting(key, repository), setting(key, operator))
    assert reduce(getattr, key.split("."), policy) == expected


def test_with_no_operator_the_defaults_are_the_cap():
    assert capped(parse_policy(b"budget: {steps: 500}")) == Policy()


def test_thresholds_stay_in_order():
    own = parse_policy(b"risk: {thresholds: {medium: 50, high: 100}}")
    thresholds = capped(own, setting("risk.thresholds.high", 40)).risk.thresholds
    assert (thresholds.medium, thresholds.high) == (40, 40)


def decide(policy, command):
    attempt = Attempt("shell", {}, command=command)
    return ACTIONS.index(Rules(policy.permissions).decide(attempt).action)


def test_both_sets_of_permissions_hold():
    operator = (
        b"permissions: {rules: [{action: allow, command: git log}, {action: ask, command: git}]}"
    )
    own = b"permissions: {rules: [{action: deny, command: rm}, {action: allow, command: git}]}"
    policy = capped(parse_policy(own), parse_policy(operator))
    decisions = [
        ACTIONS[decide(policy, command)] for command in ("git log", "git gc", "rm a", "ls")
    ]
    assert decisions == ["allow", "ask", "deny", "allow"]


rules = st.fixed_dictionaries(
    {"action": st.sampled_from(ACTIONS)},
    optional={"command": st.sampled_from(["git", "git log", "cat"]), "path": st.just("a")},
)
permissions = st.fixed_dictionaries(
    {}, optional={"default": st.sampled_from(ACTIONS), "rules": st.lists(rules, max_size=3)}
).map(lambda values: Policy(permissions=values))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(permissions, permissions)
def test_permissions_are_never_looser_than_the_operators(own, operator):
    policy = capped(own, operator)
    for command in ("git log", "git gc", "cat a", "cat a b", "ls"):
        assert decide(policy, command) >= decide(operator, command)
