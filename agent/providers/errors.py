"""Turns a provider's error into a ModelError whose message holds no secret."""

import re
import traceback
from collections.abc import Iterable
from contextlib import suppress

from agent.chat import ContextOverflow, ModelDeclined, ModelError, ModelRefused, ModelUnavailable
from agent.providers.client import load_litellm
from sandbox.redaction import without_api_keys

LONGEST_RETRY_AFTER = 60

_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|(prompt|input) is too long|input token count.*exceeds", re.I
)
_NO_CREDIT = re.compile(r"insufficient_quota|exceeded your current quota|credit balance")
# Google words its ordinary rate limit as OpenAI words an empty account.
_GOOGLE_RATE_LIMIT = re.compile(r"RESOURCE_EXHAUSTED|ai\.google\.dev")
_NO_KEY = re.compile(
    r"api_key client option must be set|missing credentials|API key not valid"
    r"|(missing|no) \w+ API key|unable to locate credentials",
    re.I,
)
_NO_GOOGLE_CREDENTIALS = re.compile("load vertex credentials|Could not resolve project_id")
_NOT_INSTALLED = re.compile(r"No module named|pip install")
_UNREADABLE_CALL = re.compile(r"tool_use_failed|output_parse_failed|error parsing tool call")
_STALE_THINKING = re.compile(
    r"bound to a different conversation|Invalid `signature` in `thinking`"
    r"|invalid_encrypted_content|Corrupted thought signature"
)
_UNWANTED_FIELD = re.compile(
    r"\b(reasoning(_content|_details)?|extra_content)\b.{0,40}(unsupported|not permitted)"
)
_MESSAGE = re.compile(r"""["'](?:message|error)["']:\s*(["'])((?:(?!\1)[^\\]|\\.)+)\1""")


class UnreadableCall(ModelRefused):
    """The provider could not parse the model's call, and sent an error in place of the reply."""


class StaleThinking(ModelRefused):
    """The provider will not take the model's earlier thinking in this conversation."""


class UnwantedReasoning(ModelRefused):
    """The server sends reasoning with a reply, but refuses it in a request."""


class NotFound(ModelRefused):
    """The endpoint has no such model, or no such API."""


def explain(name: str, error: Exception, secrets: Iterable[str]) -> ModelError:
    litellm = load_litellm()
    status = getattr(error, "status_code", None) or 500
    whole = without_api_keys(f"{error}\n{_body(error)}", secrets)
    said = _gist(whole)
    if _google_sign_in_failed(error):
        return ModelRefused(
            f"The Google credentials for {name} are missing or wrong. "
            "Set GOOGLE_APPLICATION_CREDENTIALS and VERTEXAI_PROJECT."
        )
    if status == 401 or _NO_KEY.search(whole):
        # Providers quote part of a wrong key, so their message is left out.
        return ModelRefused(
            f"The API key for {name} is missing or wrong. "
            "Set it in the provider's usual environment variable."
        )
    if _UNREADABLE_CALL.search(whole):
        return UnreadableCall(said)
    if _STALE_THINKING.search(whole):
        return StaleThinking(f"{name} refused the request: {said}")
    if _UNWANTED_FIELD.search(whole):
        return UnwantedReasoning(f"{name} refused the request: {said}")
    if isinstance(error, litellm.ContentPolicyViolationError):
        return ModelDeclined(f"{name} declined to answer, with a safety refusal: {said}")
    overflow = isinstance(error, litellm.ContextWindowExceededError)
    if overflow or status == 413 or (status != 429 and _OVERFLOW.search(said)):
        return ContextOverflow(f"The conversation is too long for {name}.")
    no_credit = _NO_CREDIT.search(whole) and not _GOOGLE_RATE_LIMIT.search(whole)
    lasting = no_credit or _NOT_INSTALLED.search(said)
    if (status in (408, 409, 429) or status >= 500) and not lasting:
        return ModelUnavailable(f"{name} is not answering: {said}")
    if re.search(r"thinking.* enabled|budget_tokens|reasoning_effort", said):
        said += ' The option `"reasoning_effort": null` turns our default reasoning off.'
    kind = NotFound if status in (404, 405) else ModelRefused
    return kind(f"{name} refused the request: {said}")


def retry_after(error: Exception) -> float | None:
    """The seconds to wait, from the header or from the body, where Google puts them."""
    headers = getattr(error, "litellm_response_headers", None) or {}
    asked = re.fullmatch(r"(\d+(\.\d+)?)", str(headers.get("retry-after", ""))) or re.search(
        r'"retryDelay":\s*"(\d+(\.\d+)?)s', f"{error}{_body(error)}"
    )
    return min(float(asked[1]), LONGEST_RETRY_AFTER) if asked else None


def _body(error: Exception) -> str:
    """What the provider sent. litellm's message leaves out its codes, and at times all of it."""
    with suppress(AttributeError, RuntimeError):  # there was no response, or it was never read
        return str(error.response.text)  # type: ignore[attr-defined]
    return ""


def _google_sign_in_failed(error: BaseException | None) -> bool:
    """litellm reports whatever google-auth raises as a failure to connect, so look at its cause."""
    while error:
        frames = traceback.walk_tb(error.__traceback__)
        modules = [frame.f_globals.get("__name__", "") for frame, _ in frames]
        if any(name.startswith(("google.auth", "google.oauth2")) for name in modules):
            passing = type(error).__name__ == "TransportError" or getattr(error, "retryable", False)
            return not passing
        if _NO_GOOGLE_CREDENTIALS.search(str(error)):
            return True
        error = error.__cause__ or error.__context__
    return False


def _gist(text: str) -> str:
    """The message inside a JSON error, which may be indented, or else the first line."""
    inner = _MESSAGE.search(text)
    gist = inner[2].replace("\\n", " ").replace('\\"', '"') if inner else text
    return gist.strip().partition("\n")[0][:400]
