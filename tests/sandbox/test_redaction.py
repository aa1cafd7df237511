import json

import pytest

from sandbox.redaction import without_api_keys, without_secrets

SECRET = "abcdefghij" * 3
TEXTS = [
    f"ghs_{SECRET}",
    f"eyJ{SECRET}.a.b",
    f"https://user:{SECRET}@host",
    f"?password={SECRET}",
    f"Bearer {SECRET}",
    f'private_key="-----BEGIN PRIVATE KEY-----\n{SECRET}\n-----END PRIVATE KEY-----"',
]


@pytest.mark.parametrize("text", TEXTS)
def test_a_secret_is_hidden_by_its_shape_and_json_stays_valid(text):
    line = json.loads(without_secrets(json.dumps({"first": text, "kept": 1, "last": text})))

    assert SECRET not in without_secrets(text) + repr(line)
    assert line["kept"] == 1


def test_known_values_and_the_environments_are_hidden_unless_short(monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "from the environment")

    hidden = without_secrets("from the environment, given value, short", ["given value", "short"])

    assert hidden == "[hidden], [hidden], short"


@pytest.mark.parametrize(
    "text", ["acme/sk-learn-tools", "sorted(x, key=len)", "https://host/?key=abc", "sk-abc123"]
)
def test_only_a_providers_error_loses_what_might_be_an_api_key(text):
    assert without_secrets(text) == text
    assert "[hidden]" in without_api_keys(text, [])
