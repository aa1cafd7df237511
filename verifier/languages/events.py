"""The events that our probes write from inside a runner. They are untrusted."""

import json
from collections.abc import Iterator
from typing import Literal

from pydantic import BaseModel, ValidationError

Status = Literal["passed", "skipped", "failed", "error"]


class Event(BaseModel):
    event: str
    id: str | None = None
    function: str = ""
    file: str = ""
    status: Status = "error"
    message: str = ""
    path: str = ""
    line: int = 0
    column: int = 0
    nested: bool = False
    # Names a process or a worker, which does one thing at a time. A probe that gives one says by
    # `start`, `enter` and `leave` which test or file that is, and can leave it out of a run.
    lane: str = ""
    count: int = 0


def parse_events(data: bytes) -> Iterator[Event]:
    for line in data.splitlines():
        try:
            # A lone surrogate is JSON to the probes, and not to pydantic.
            yield Event.model_validate_json(line if b"\\ud" not in line else _repaired(line))
        except (ValidationError, ValueError, RecursionError):
            continue  # The process died while writing it, which the missing end record will show.


def _repaired(line: bytes) -> bytes:
    return json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace")
