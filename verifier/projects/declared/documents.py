"""Lenient readers for the values of a workflow, a devcontainer or a Compose file."""

import re
from typing import Any

from verifier.languages.files import parse_json, table

_JSON_EXTRAS = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def parse_commented_json(text: str) -> dict[str, Any]:
    plain = _JSON_EXTRAS.sub(lambda found: found[1] or "", text)
    return parse_json(re.sub(r",(\s*[}\]])", r"\1", plain))


def text_at(value: object, *keys: str) -> str:
    found = table(value, *keys[:-1]).get(keys[-1])
    return found if isinstance(found, str) else ""


def items(value: object) -> list[Any]:
    """A list, or one value that stands for a list of one."""
    return value if isinstance(value, list) else [value] if value else []


def variables(value: object) -> dict[str, str]:
    """From a table, or from a list of `NAME=value`."""
    if isinstance(value, list):
        return dict(item.split("=", 1) for item in value if isinstance(item, str) and "=" in item)
    return {name: text for name, text in table(value).items() if isinstance(text, str)}
