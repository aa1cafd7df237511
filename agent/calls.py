"""Normalises a model's tool calls, since a malformed one in the history fails every request."""

import json
import re
from collections.abc import Container
from dataclasses import asdict, dataclass

from agent.chat import Purpose, Reply
from agent.journal import JSON, is_deeper, storable

MAX_DEPTH = 20
CUT_OFF = "Your reply reached the output limit in the middle of this call. Send less at a time."


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: JSON
    problem: str | None = None  # why it cannot run; its arguments are then empty


def reply_entry(reply: Reply, purpose: Purpose, seconds: float, used_ids: Container[str]) -> JSON:
    """The reply as the journal keeps it. A worker of release 0.1.0 needs `thinking` to be there."""
    calls = [asdict(call) for call in well_formed_calls(reply, used_ids)]
    return {**asdict(reply), "thinking": [], "role": purpose, "calls": calls, "seconds": seconds}


def well_formed_calls(reply: Reply, used_ids: Container[str]) -> list[Call]:
    calls: list[Call] = []
    ids: set[str] = set()
    for raw in reply.calls:
        id = storable(raw.id)
        number = len(ids)
        while not id or id in used_ids or id in ids:
            number += 1
            id = f"call{number:05}"  # nine letters and digits, the strictest provider's rule
        ids.add(id)
        name = re.sub(r"[^a-zA-Z0-9_-]", "_", raw.name.removeprefix("functions."))[:64] or "unnamed"
        if reply.cut_off and len(calls) == len(reply.calls) - 1:
            calls.append(Call(id, name, {}, CUT_OFF))
            continue
        try:
            calls.append(Call(id, name, _parse(raw.arguments)))
        except (ValueError, RecursionError) as error:
            calls.append(Call(id, name, {}, f"The arguments were not a JSON object: {error}."))
    return calls


def _parse(text: str) -> JSON:
    value = json.loads(text.strip() or "{}", strict=False)
    if isinstance(value, str):  # some servers encode the object twice
        value = json.loads(value, strict=False)
    if not isinstance(value, dict):
        raise ValueError(f"found {type(value).__name__}")
    if is_deeper(value, MAX_DEPTH):
        raise ValueError("nested too deeply")
    arguments: JSON = storable(value)
    return arguments
