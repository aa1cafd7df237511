"""Checks each model with a short conversation made of the turns that providers are strict on."""

import threading
import time
from collections.abc import Iterator
from functools import partial

from agent.budget import Spending
from agent.calls import reply_entry
from agent.chat import Model, ModelError, Request
from agent.fixer import FIXER
from agent.model import model_beside
from agent.state import AgentState
from agent.stops import Phase
from agent.waiting import in_background
from app.doctor.check import Check, CheckFailed, attempt
from app.settings import PREFIX, Settings

NAMES = ("model",)

_SECONDS = 80
_CURE = (
    f"Check the model's name, {PREFIX}MODEL_API_BASE, {PREFIX}MODEL_OPTIONS, "
    "and the provider's key and credit."
)
_SYSTEM = (
    "This is a short test of your connection. Make exactly the one call that you are asked for."
)
_TASK = "Call shell with the command `seq 200`. When you have its result, call submit_plan."
_GO_ON = "The plan is approved. Its one step is to call finish with no_change."
_OUTPUT = "\n".join(map(str, range(1, 201)))  # long enough to be masked, and never really run


def check_model(settings: Settings) -> Iterator[Check]:
    yield attempt("model", partial(_models, settings), _CURE)


def _models(settings: Settings) -> str:
    main = settings.model
    if main is None:
        raise CheckFailed(
            "No model is configured.",
            f"Set {PREFIX}MODEL to a litellm name, and the provider's key in its usual variable.",
        )
    others = (
        *(settings.plan_model, settings.work_model, settings.repair_model),
        *(settings.review_model, settings.tester_model, settings.fallback_model),
    )
    conversations = []
    for name in dict.fromkeys(name for name in (main, *others) if name):
        model = model_beside(main, name, settings.model_api_base, settings.litellm_options, ())
        conversations.append(in_background(_TestConversation(name, model).run))
    return " ".join(conversation.result() for conversation in conversations)


class _TestConversation:
    """Builds its requests from journal entries, as a run does, but needs no container."""

    def __init__(self, name: str, model: Model) -> None:
        self._name = name
        self._model = model
        self._state = AgentState.of((), FIXER.prompt("reminder"))
        self._spent = Spending()
        self._deadline = time.monotonic() + _SECONDS

    def run(self) -> str:
        state = self._state
        state.apply("system", {"text": _SYSTEM})
        state.conversation.offer([tool.definition() for tool in (*FIXER.tools, *FIXER.endings)])
        self._tell(_TASK, "plan")
        self._step("At the first request", _OUTPUT, must_call=True)
        self._step("After a tool's result", "Received.")
        told = {"key": "work", "phase": "work", "previous": "plan", "keeps": False}
        self._tell(FIXER.prompt("told", text=_GO_ON, **told), "work")
        self._step("After the change of phase", "Received.", must_call=True)
        state.apply("masked", {"before": 1})
        self._tell("Call finish once more.", "work")
        self._step("After old output was masked", "Received.")
        unpriced = ", but has no known price, so budgets in dollars will not stop it"
        return (
            f"{self._name} calls tools through a result, a change of phase and masking"
            f"{unpriced if self._spent.dollars is None else ''}."
        )

    def _tell(self, text: str, phase: Phase) -> None:
        self._state.apply("told", {"key": text, "phase": phase, "text": text})

    def _step(self, moment: str, output: str, *, must_call: bool = False) -> None:
        state = self._state
        request = Request(state.conversation.messages(), state.conversation.tools, self._deadline)
        try:
            reply = self._model.complete(request, threading.Event())
        except ModelError as error:
            raise CheckFailed(f"{moment}: {error}", _CURE) from None
        if must_call and not reply.calls:
            raise CheckFailed(
                f"{moment}: {self._name} answered without calling a tool.",
                "Choose a model that supports tool calls.",
            )
        entry = reply_entry(reply, state.phase or "plan", 0, state.call_ids)
        state.apply("reply", entry)
        self._spent = self._spent.after("reply", entry)
        while state.pending:
            state.apply("result", {"output": output, "seconds": 0, "replay": False})
