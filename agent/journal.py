"""The journal: a run's transcript, its trace, and the only state that the agent has.

Entries are a stored format. Add kinds and fields, but never change what one means. Readers skip
kinds they do not know; the app's own start with "run.". An entry has an `owner` field only if
`owner_of` would otherwise take it for another role's. The field `role` is a model call's purpose.

system    text                      The system prompt. Written once.
tools     definitions               The tools that every request offers, as JSON text. Written once.
told      key, phase, text, keeps, patch
                                    A message from the app. The first one is the task. `keeps` says
                                    that what was changed while planning stays. `patch` is always
                                    null. A worker of release 0.1.0 needs it to be there. It may
                                    have `images`, each {document, media_type, source}, whose bytes
                                    are kept beside the journal.
reply     role, model, text, reasoning, returned, thinking, calls, cut_off, problem, usage, seconds
                                    One model call, written before any of its calls runs. A call is
                                    {id, name, arguments, problem}; `problem` says why its arguments
                                    were unusable. `usage` is {input_tokens, output_tokens,
                                    cached_tokens, dollars}, with null dollars for an unknown price.
                                    `returned` is opaque, and goes back to the same model. Release
                                    0.1.0 wrote only signed blocks, in `thinking`, which is now
                                    empty. `problem` says why the provider could read no call.
                                    `blind` says that the model was not sent the images.
failure   role, reason, usage, seconds
                                    A model call that brought no reply. It is not a step.
asked     call_id, reason           Policy wants a person to decide on this call.
answered  call_id, allowed, note    Their decision.
started   call_id                   A tool outside the sandbox is about to act. It never acts twice.
result    call_id, tool, status, output, seconds, read, wrote, replay
                                    `status` is ok, error or denied. `read` and `wrote` list the
                                    paths that a file tool used. `replay` is true if the call may
                                    have changed files, so that a rebuilt workspace runs it again.
notice    topic, text               A warning to the model: "budget", "loop" or "broken_base".
snapshot  patch, changed, seconds   The files now: a binary patch against the base commit, as zlib
                                    in base64, or null if they are as in the last snapshot.
                                    `changed` lists the paths that differ from the last snapshot or
                                    increment. Bulky, and of no use to a page.
increment patch, changed, seconds   The same, but against the files of the last snapshot or
                                    increment. A worker that skips this kind runs the calls since
                                    the last snapshot again, so work ends with a snapshot.
masked    before                    Long tool output is no longer sent for the first `before` steps.
dropped   before                    Nor are those steps themselves: the context had overflowed.
stop      type, call_id, ...        `run` returned. `type` is planned (with plan), finished
                                    (outcome, summary, title, replies, changed_behaviour,
                                    left_unfixed), tested (files, script, script_command, summary),
                                    proposed (policy, reason), stopped or failed (reason).
review    key, model, remarks, usage, seconds
                                    The reviewer's one model call.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

JSON = dict[str, Any]

# The kinds of entry that save the files.
SAVES = ("snapshot", "increment")

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Entry:
    seq: int
    kind: str
    data: JSON
    at: datetime


class Journal(Protocol):
    def entries(self) -> Sequence[Entry]:
        """Every entry so far, oldest first."""

    def append(self, kind: str, data: JSON) -> None:
        """Store an entry durably before returning."""

    def kept(self, name: str) -> bytes | None:
        """A document that is kept beside the journal, and never changes."""


def owner_of(kind: str, data: JSON) -> str:
    """The name of the role that wrote an entry, or "app"."""
    if kind == "review" or data.get("role") == "review":
        implied = "reviewer"
    else:
        implied = "app" if kind.startswith("run.") else "fixer"
    return str(data.get("owner", implied))


def storable(value: Any) -> Any:
    """The value as JSON that Postgres accepts: no NUL, lone surrogate, NaN or infinity."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, Mapping):
        return {storable(str(key)): storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [storable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value


def is_deeper(value: object, limit: int) -> bool:
    """Whether parsed JSON nests more than `limit` objects and lists."""
    level = [value]
    for _ in range(limit + 1):
        containers = [each for each in level if isinstance(each, (dict, list))]
        if not containers:
            return False
        level = [
            item
            for each in containers
            for item in (each.values() if isinstance(each, dict) else each)
        ]
    return True
