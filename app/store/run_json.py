"""A run as the database holds it.

In a rolling upgrade an older process handles runs that a newer one wrote. It cannot act on the
fields and policy keys that it does not know, but it must neither refuse nor drop them.
"""

import json
from typing import Any

from pydantic import BaseModel

from agent.journal import storable
from app.runs.run import Run


def load_run(body: str) -> Run:
    return Run.model_validate_json(body, extra="allow")


def dump_run(run: Run) -> str:
    return json.dumps(storable(_plain(run)))


def _plain(value: Any) -> Any:
    """Convert models to dicts and lists. Unlike `model_dump`, this keeps the unknown fields."""
    if isinstance(value, BaseModel | dict):
        return {name: _plain(item) for name, item in dict(value).items()}
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
