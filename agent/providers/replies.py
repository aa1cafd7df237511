"""Read litellm's answer, and keep what must be sent back to the model later.

What is kept is a JSON object:

message   The assistant's message: as it came if that was in OpenAI's format, or else litellm's.
order     If it has thinking blocks: its parts as they came, each "thinking", "call" or {"text"}.
unbound   True if the request had left out all earlier thinking, which must then stay out.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from agent.chat import ModelDeclined, RawCall, Reply, Usage
from agent.journal import JSON
from agent.providers.client import Answer

Part = str | JSON


def read_reply(name: str, answer: Answer, *, unbound: bool) -> Reply:
    if not answer.response.choices:
        raise ValueError("its response held no reply")
    choice = answer.response.choices[0]
    message, usage = choice.message, _usage(answer.response)
    if why := _refusal(choice, answer.body):
        raise ModelDeclined(f"{name} declined to answer, with a safety refusal: {why}", usage)
    kept: JSON = {"message": _original(answer) or _rebuilt(message, answer.deltas)}
    if kept["message"].get("thinking_blocks"):
        kept["order"] = _streamed_order(answer.deltas) or list(_order(answer.body))
    if unbound:
        kept["unbound"] = True
    return Reply(
        model=name,
        text=message.content or "",
        calls=[
            RawCall(str(call.id or ""), call.function.name or "", call.function.arguments or "")
            for call in message.tool_calls or ()
        ],
        usage=usage,
        cut_off=choice.finish_reason == "length",
        reasoning=getattr(message, "reasoning_content", None) or "",
        returned=json.dumps(kept, ensure_ascii=False),
    )


def _usage(response: Any) -> Usage:
    usage = getattr(response, "usage", None)
    details = getattr(usage, "prompt_tokens_details", None)
    return Usage(
        input_tokens=getattr(usage, "prompt_tokens", 0) or 0,
        output_tokens=getattr(usage, "completion_tokens", 0) or 0,
        cached_tokens=getattr(details, "cached_tokens", 0) or 0,
        # litellm reports some models that it has no price for as free.
        dollars=response._hidden_params.get("response_cost") or None,
    )


def _refusal(choice: Any, body: JSON) -> str | None:
    fields = choice.message.provider_specific_fields or {}
    words = getattr(choice.message, "refusal", None) or fields.get("refusal")
    if isinstance(output := body.get("output"), list):  # the Responses API
        parts = (part for item in output for part in item.get("content") or ())
        words = words or next((part["refusal"] for part in parts if part.get("refusal")), None)
    if words:
        return " ".join(str(words).split())[:400]
    return "it gave no reason." if choice.finish_reason == "content_filter" else None


def _original(answer: Answer) -> JSON | None:
    match answer.body:
        case {"choices": [{"message": dict(message)}, *_]}:
            return _filled(message)
    return None


def _rebuilt(message: Any, deltas: Sequence[JSON]) -> JSON:
    rebuilt = _filled(message.model_dump(exclude_none=True, warnings=False))
    # Joining a stream, litellm loses the fields that it does not know.
    if details := [each for delta in deltas for each in delta.get("reasoning_details") or ()]:
        rebuilt["reasoning_details"] = details
    begun = [call for delta in deltas for call in delta.get("tool_calls") or () if _begins(call)]
    for call, first in zip(rebuilt.get("tool_calls", ()), begun, strict=False):
        call |= {name: value for name, value in first.items() if name not in call}
    return rebuilt


def _filled(message: JSON) -> JSON:
    """Drop empty fields. Servers put them in a reply, but would refuse them in a request."""
    return {name: value for name, value in message.items() if value not in (None, [], {})}


def _begins(call: JSON) -> bool:
    return bool(call.get("function", {}).get("name"))


def _order(body: JSON) -> Iterator[Part]:
    """The order of a reply's parts, read from Anthropic's format or Bedrock's."""
    match body:
        case {"content": list(blocks)} | {"output": {"message": {"content": list(blocks)}}}:
            for block in blocks:
                if "text" in block:
                    yield {"text": block["text"]}
                elif block.get("type") == "tool_use" or "toolUse" in block:
                    yield "call"
                elif "thinking" in block.get("type", "") or "reasoningContent" in block:
                    yield "thinking"


def _streamed_order(deltas: Sequence[JSON]) -> list[Part]:
    order: list[Part] = []
    for delta in deltas:
        blocks = delta.get("thinking_blocks") or ()
        order += ["thinking" for block in blocks if block.get("signature") or block.get("data")]
        if text := delta.get("content"):
            if order and isinstance(order[-1], dict):
                order[-1]["text"] += text
            else:
                order.append({"text": text})
        order += ["call" for call in delta.get("tool_calls") or () if _begins(call)]
    return order
