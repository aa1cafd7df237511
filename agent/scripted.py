"""A model that replays a script. The demo uses it when no real model is configured."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from threading import Event

from agent.chat import ModelRefused, RawCall, Reply, Request, Usage
from sandbox.errors import raise_if


@dataclass(frozen=True)
class Turn:
    """One scripted reply. `a + b` makes both calls in one reply."""

    text: str = ""
    calls: tuple[RawCall, ...] = ()
    cut_off: bool = False

    def __add__(self, other: "Turn") -> "Turn":
        text = "\n".join(filter(None, [self.text, other.text]))
        return Turn(text, self.calls + other.calls, other.cut_off)


def say(text: str) -> Turn:
    return Turn(text)


def call(tool: str, /, **arguments: object) -> Turn:
    return Turn(calls=(RawCall("", tool, json.dumps(arguments)),))


class ScriptedModel:
    """Answers from a list of turns. The tester has a list of its own, and the reviewer none.

    The list is indexed by the replies that the conversation already holds, so the model keeps no
    state and a resumed run carries on in the right place.
    """

    def __init__(self, script: Sequence[Turn], tester: Sequence[Turn] = ()) -> None:
        self._script = script
        self._tester = tester or [call("submit_tests", files=[])]

    def complete(self, request: Request, cancelled: Event) -> Reply:
        raise_if(cancelled)
        turn = self._next(request)
        return Reply("scripted", turn.text, turn.calls, Usage(dollars=0), turn.cut_off)

    def _next(self, request: Request) -> Turn:
        if request.offers("submit_review"):
            return call("submit_review", remarks=[])
        position = sum(message["role"] == "assistant" for message in request.messages)
        script = self._tester if request.offers("submit_tests") else self._script
        if position >= len(script):
            raise ModelRefused("The scripted model has reached the end of its script.")
        return script[position]
