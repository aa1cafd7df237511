import pytest

from app.policy import parse_policy
from app.services.policies import Policies


def reviews(count):
    return count and parse_policy(f"approval: {{reviews: {count}}}".encode())


@pytest.mark.parametrize(
    ("operator", "fixed", "in_file", "in_force"),
    [(None, None, 2, 2), (3, None, 2, 3), (None, 1, 2, 1), (3, 1, 4, 3)],
)
def test_a_fixed_policy_replaces_the_file_and_the_operators_caps_both(
    operator, fixed, in_file, in_force
):
    policies = Policies(reviews(operator), reviews(fixed))
    assert policies.in_force(lambda: reviews(in_file)).approval.reviews == in_force
