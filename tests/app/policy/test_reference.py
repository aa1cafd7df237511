"""The schema and the manual's table of keys come from the models.

After changing a key, rewrite both with: WRITE_DOCS=1 pytest tests/app/policy/test_reference.py
"""

import json
import re
from typing import Literal, get_args, get_origin

import jsonschema_rs
import pytest
import yaml

from app.policy import Policy, parse_policy
from app.policy.keys import all_keys, bare, is_section
from tests.support.manual import DOCS, keep_in_step, keep_table_in_step
from tests.support.policy_schema import json_schema


def row(name, field):
    kind, meaning = bare(field.annotation), " ".join(field.description.split())
    if is_section(kind):
        return f"| **`{name}`** | | {meaning} |\n"
    if get_origin(kind) is Literal:
        meaning += f" One of {', '.join(f'`{choice}`' for choice in get_args(kind))}."
    default = "required" if field.is_required() else f"`{json.dumps(field.default)}`"
    default = "" if field.default in (None, "", [], {}) else default.replace('"', "")
    return f"| `{name}` | {default} | {meaning} |\n"


def test_every_key_has_a_description():
    assert [name for name, field in all_keys(Policy) if not field.description] == []


def test_the_published_schema():
    keep_in_step(DOCS / "proofpatch.schema.json", json.dumps(json_schema(), indent=2) + "\n")


def test_the_table_of_keys():
    rows = (row(name, field) for name, field in all_keys(Policy))
    keep_table_in_step(DOCS / "policy.md", "| Key | Default | Meaning |\n|---|---|---|\n", rows)


@pytest.mark.parametrize("page", ["policy.md", "risk.md"])
def test_the_manuals_examples_satisfy_parser_and_schema(page):
    examples = re.findall(r"```yaml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert parse_policy(example.encode()) != Policy()
        assert jsonschema_rs.is_valid(json_schema(), yaml.safe_load(example))


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("", True),
        ("checks:", True),
        ("environment: {setup: make, env: {CI: true, JOBS: 2}}", True),
        ("checks: {tset: x}", False),
        ("checks: {timeout: 0}", False),
        ("approval: {plan: often}", False),
    ],
)
def test_the_schema_judges_as_the_parser_does(text, valid):
    assert jsonschema_rs.is_valid(json_schema(), yaml.safe_load(text)) == valid
