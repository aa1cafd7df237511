"""One request through litellm, which can be abandoned at any moment."""

import asyncio
import json
import logging
import os
import warnings
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from threading import Lock, Thread
from typing import Any

from agent.journal import JSON

_starting = Lock()
# Each request is a task of its own, and so has its own list.
_bodies: ContextVar[list[object]] = ContextVar("bodies")


@dataclass(frozen=True)
class Answer:
    response: Any  # litellm's ModelResponse
    body: JSON  # as the provider sent it, or empty if it was streamed
    deltas: Sequence[JSON] = ()  # the pieces of the message, if it was streamed


@cache
def load_litellm() -> Any:
    """Import and configure litellm. That takes seconds and 250 MB, so it is done on first use."""
    # Without these, litellm fetches price tables and tokenizers, and loads a stray .env.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    # pydantic remarks on litellm's own types, which tells an operator nothing.
    warnings.filterwarnings("ignore", message=".*`ReadOnly` qualifier")
    import litellm
    from litellm.integrations.custom_logger import CustomLogger
    from litellm.litellm_core_utils.prompt_templates import factory

    litellm.suppress_debug_info = True  # or it prints advice to stdout
    logging.getLogger("LiteLLM").handlers.clear()  # its own would bypass our redaction
    litellm.disable_aiohttp_transport = True  # its sessions complain if they are open at exit
    # For Bedrock, litellm moves all thinking to the front of a message, which breaks signatures.
    factory._sort_bedrock_assistant_content_blocks = list
    hook = CustomLogger()
    hook.log_post_api_call = _keep_body
    litellm.input_callback.append(hook)
    # The first completion imports another second's worth. This one sends nothing.
    litellm.completion("openai/none", [{"role": "user", "content": "-"}], mock_response="-")
    return litellm


def send(arguments: JSON) -> Future[Answer | Exception]:
    """Start a request. Cancelling the future closes the connection, so the provider stops work.

    A failure is returned, not raised, so that no traceback shows its unredacted message.
    """

    async def attempt() -> Answer | Exception:
        try:
            streamed = await _streamed(arguments) if arguments.get("stream") else None
            return streamed or await _plain(arguments)
        except Exception as error:
            return error

    with _starting:
        return asyncio.run_coroutine_threadsafe(attempt(), _event_loop())


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """The process's one event loop, because litellm keeps its connections for each loop."""
    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, name="models", daemon=True).start()
    return loop


async def _plain(arguments: JSON) -> Answer:
    bodies: list[object] = [None]
    _bodies.set(bodies)
    plain = {name: value for name, value in arguments.items() if not name.startswith("stream")}
    try:
        response = await load_litellm().acompletion(**plain)
    except Exception:
        if not _holds_only_reasoning(body := _as_object(bodies[-1])):
            raise
        response = _empty_reply(arguments["model"], body["usage"])
    return Answer(response, _as_object(bodies[-1]))


def _keep_body(kwargs: JSON, **_: object) -> None:
    """Keep the original response, which litellm shows only to this logging hook. Its own form
    of a reply renames some fields, and loses refusals and the order of blocks."""
    _bodies.get([]).append(kwargs.get("original_response"))


def _holds_only_reasoning(body: JSON) -> bool:
    """litellm takes such an answer from the Responses API for an error."""
    match body:
        case {"status": "completed", "output": list(items), "usage": dict()}:
            return all(item.get("type") == "reasoning" for item in items)
    return False


def _empty_reply(model: str, usage: JSON) -> Any:
    litellm = load_litellm()
    tokens = {"prompt_tokens": usage["input_tokens"], "completion_tokens": usage["output_tokens"]}
    response = litellm.ModelResponse(choices=[{"message": {"content": ""}}], usage=tokens)
    with suppress(Exception):  # litellm has no narrower error for a model with no price
        response._hidden_params["response_cost"] = sum(litellm.cost_per_token(model, **tokens))
    return response


async def _streamed(arguments: JSON) -> Answer | None:
    """Return None if the server ignored `stream`, which looks like a stream with nothing in it."""
    litellm = load_litellm()
    stream = await litellm.acompletion(**{"stream_options": {"include_usage": True}, **arguments})
    try:
        chunks = [chunk async for chunk in stream]
    finally:
        await stream.aclose()
    deltas = [each.delta.model_dump(exclude_none=True) for c in chunks for each in c.choices[:1]]
    if not stream.received_finish_reason:
        if any(value for delta in deltas for name, value in delta.items() if name != "role"):
            raise ConnectionError("its reply broke off")
        return None
    response = litellm.stream_chunk_builder(chunks, messages=arguments["messages"])
    response._hidden_params["response_cost"] = stream.logging_obj._response_cost_calculator(
        response
    )
    return Answer(response, {}, deltas)


def _as_object(body: object) -> JSON:
    try:
        parsed = json.loads(body) if isinstance(body, str) else body
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
