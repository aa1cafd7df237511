import pytest

from app.diagnosis.keys import keys_of, merged, with_keys
from app.diagnosis.policy_file import edited_file
from app.policy import parse_policy

ADDED = {"environment": {"services": [{"name": "redis", "version": "7.10"}]}}


@pytest.mark.parametrize(
    "text",
    [
        "# Mine.\nlabel: mine",
        "environment:\n  # Mine.\n  # image: x\n\nlabel: mine\n",
        "environment:\n    services:\n    - mysql\n\n    # Mine.\n    env: {A: b}\nlabel: mine\n",
        "# Mine.\r\nenvironment: {env: {A: b}}\r\nlabel: mine\r\n",
        "{label: mine, environment: {env: {A: b}}}",
    ],
)
def test_an_existing_file_keeps_its_keys_and_comments(text):
    policy = parse_policy(text.encode())
    keys = merged(keys_of(policy), ADDED)
    edited = edited_file(text.encode(), keys)
    assert parse_policy(edited.encode()) == with_keys(policy, keys)
    assert ("# Mine." in edited) == ("# Mine." in text)
