"""The agent's loop: ask the model, run its calls, and record each step before the next."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from threading import Event
from typing import Generic, Self

from agent.budget import WRAP_UP_AT, seconds_left, share_limit, spending, tightest_limit
from agent.calls import Call, reply_entry
from agent.chat import ContextOverflow, ModelRefused, Models, ModelUnavailable, Request
from agent.checkout import Checkout
from agent.images import Image, loaded
from agent.journal import JSON, Journal, storable
from agent.metering import ask
from agent.permissions import Decider, Rules, attempt_of
from agent.policy import AgentPolicy
from agent.prompts import prompt, untrusted
from agent.repository import Repository
from agent.role import EndingTool, JournalView, Role, T
from agent.state import AgentState
from agent.stops import Asking, Failed, Phase, Stopped
from agent.tools.base import Observation, OutsideTool, SandboxTool, ToolError, capped
from agent.toolset import ToolSet
from agent.waiting import in_background, result_of
from agent.workspace import ResumableWorkspace
from sandbox.errors import raise_if

WARN_AFTER_REPEATS = 3
STOP_AFTER_REPEATS = 8
STOP_AFTER_SILENT_REPEATS = 3


class Agent(Generic[T]):
    """Plays one role. All its state is in the journal, so a new Agent resumes where one stopped.

    `spent_today` gives the repository's model cost for the day, this run's included. `news`
    gives what has come to light meanwhile, by topic. The model hears of each topic once. When
    what `setup` gives changes, the agent moves to a new container before its next step.
    """

    def __init__(
        self,
        role: Role[T],
        journal: Journal,
        models: Models,
        policy: AgentPolicy,
        checkout: Checkout,
        *,
        outside: Sequence[OutsideTool] = (),
        decider: Decider | None = None,
        cancelled: Event | None = None,
        spent_today: Callable[[], float] = lambda: 0,
        news: Callable[[], Mapping[str, str]] = dict,
        setup: Callable[[], object] = lambda: None,
    ) -> None:
        self._role = role
        self._journal = JournalView(role, journal)
        self._load_image = cache(partial(loaded, journal))
        self._models = models
        self._budget = policy.budget
        self._decider = decider or Rules(policy.permissions)
        self._cancelled = cancelled or Event()
        self._spent_today = spent_today
        self._news = news
        self._setup, self._setup_in_use = setup, setup()
        self._state = AgentState.of(self._journal.entries(), role.prompt("reminder"))
        self._repository = Repository(checkout, policy.tools.secret_files)
        self._tools = ToolSet([*role.tools, *role.endings], outside, self._repository)
        self._workspace = ResumableWorkspace(
            self._repository, role.tools, self._state, self._record, policy.tools.timeout
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._workspace.close()

    def tell(
        self,
        key: str,
        text: str,
        phase: Phase,
        *,
        keeps: bool = False,
        images: Sequence[Image] = (),
    ) -> None:
        """Send the model a message, once for each key. `keeps` keeps what planning changed."""
        state = self._state
        if key in state.told:
            return
        if not state.conversation.system:
            system = self._role.prompt("system", **self._repository.prompt_values())
            self._record("system", {"text": system})
        if phase in ("repair", "test"):
            text = self._repository.redacted(text)
        told = {"key": key, "phase": phase, "keeps": keeps}
        text = self._role.prompt("told", text=text, previous=state.phase, **told)
        files = state.files
        shown = {"images": [image.model_dump() for image in images]} if images else {}
        self._record("told", {**told, "text": text, "patch": None, **shown})
        if state.files is not files:
            self._workspace.reset()

    def answer(self, call_id: str, allowed: bool, note: str = "") -> None:
        """Decide on the call that `Asking` named. Only the first answer counts."""
        if call_id in self._state.asked and call_id not in self._state.answers:
            self._record("answered", {"call_id": call_id, "allowed": allowed, "note": note})

    def run(self) -> T | Asking | Stopped | Failed:
        state = self._state
        if state.phase is None:
            raise ValueError("Tell the agent its task first.")
        if state.stop is None and not state.conversation.tools:
            self._record("tools", {"definitions": json.dumps(self._tools.definitions())})
        while state.stop is None:
            raise_if(self._cancelled)
            call = state.pending[0] if state.pending else None
            if call and call.id in state.asked and call.id not in state.answers:
                return Asking(call.id, call.name, call.arguments, state.asked[call.id])
            if call:
                self._act(call, state.phase)
            elif reason := self._check_limits():
                self._halt(reason)
            else:
                self._ask_model(state.phase)
        if state.stop["type"] == "stopped":
            return Stopped(state.stop["reason"], self.tree())
        if state.stop["type"] == "failed":
            return Failed(state.stop["reason"])
        return self._role.result(state.stop, self.tree)

    def save(self) -> None:
        """Save the work of every finished call, in a new container if the old one is gone."""
        if self._state.phase != "plan":
            self._workspace.save_if_possible()

    def renew_container(self) -> bool:
        """Give up a container whose set-up is out of date. Return whether there was one."""
        before, self._setup_in_use = self._setup_in_use, self._setup()
        if before == self._setup_in_use:
            return False
        self.save()
        self._workspace.close()
        if self._state.conversation.steps:
            self._record("notice", {"topic": "new_setup", "text": prompt("new_setup")})
        return True

    def tree(self) -> str:
        """The work as last saved, also after a failure or a cancellation."""
        return self._workspace.proposed_tree()

    def _check_limits(self) -> str | None:
        """Return the reason to stop, if there is one. Warn the model when a limit is near."""
        state = self._state
        limit = tightest_limit(self._budget, self._journal.spent_by_run(), self._spent_today())
        if (share := self._role.share) < 1:
            own = share_limit(self._budget, share, spending(self._journal.entries()))
            limit = max(limit, own, key=lambda each: each.used)
        if limit.used >= 1:
            return f"The agent used up {limit.name}."
        recent = state.conversation.steps[-STOP_AFTER_SILENT_REPEATS - 1 :]
        if state.repeats >= STOP_AFTER_SILENT_REPEATS and not any(step.calls for step in recent):
            return "The model kept replying without calling a tool."
        if state.repeats >= STOP_AFTER_REPEATS:
            return "The model was stuck in a loop, repeating the same calls with the same results."
        due = {"budget": limit.used >= WRAP_UP_AT, "loop": state.repeats >= WARN_AFTER_REPEATS}
        for topic in due:
            if due[topic] and topic not in state.notices:
                text = self._role.prompt("notice", topic=topic, limit=limit.name, phase=state.phase)
                self._record("notice", {"topic": topic, "text": text})
        return None

    def _ask_model(self, phase: Phase) -> None:
        conversation = self._state.conversation
        self.renew_container()
        self._workspace.start()
        for topic, text in self._news().items():
            if topic not in self._state.heard:
                self._record("notice", {"topic": topic, "text": self._repository.redacted(text)})
        if before := conversation.due_for_masking():
            self._record("masked", {"before": before})
        request = Request(conversation.messages(self._load_image), conversation.tools)
        left = self._seconds_left()
        try:
            reply, seconds = ask(self._models, phase, request, left, self._cancelled, self._record)
        except ContextOverflow as error:
            if cut := conversation.next_cut():
                self._record(cut[0], {"before": cut[1]})
            else:
                self._halt(f"{error} Even the task alone does not fit.")
        except ModelRefused as error:
            self._halt(str(error), "failed")
        except ModelUnavailable:
            if self._seconds_left() > 0:
                raise  # otherwise the next check of the limits stops the run
        else:
            self._record("reply", reply_entry(reply, phase, seconds, self._state.call_ids))

    def _act(self, call: Call, phase: Phase) -> None:
        started = time.monotonic()
        try:
            observation = self._attempt(call, phase)
        except ToolError as error:
            observation = Observation(capped(str(error)), "error")
        if observation:
            facts = {"call_id": call.id, "tool": call.name, "seconds": time.monotonic() - started}
            self._record("result", {**facts, **asdict(observation)})
            self._workspace.save_if_due()

    def _attempt(self, call: Call, phase: Phase) -> Observation | None:
        """Run the call. Return its result, or None if it ended or paused the run."""
        state = self._state
        if call.id in state.started:
            raise ToolError("A restart cut this call short. It may or may not have taken effect.")
        tool = self._tools.find(call, phase, state.conversation.tools)
        if isinstance(tool, EndingTool):
            self._record("stop", {"call_id": call.id, **tool.end(phase, self._workspace)})
            return None

        decision = self._decider.decide(attempt_of(call, tool, self._repository.checkout))
        answer = state.answers.get(call.id)
        if decision.action == "deny":
            return Observation(f"Denied by policy. {decision.reason}", "denied")
        if answer and not answer["allowed"]:
            return Observation(f"Denied by a maintainer. {answer['note']}".strip(), "denied")
        if decision.action == "ask" and not answer:
            self._workspace.save_if_possible()
            self._record("asked", {"call_id": call.id, "reason": decision.reason})
            return None

        if isinstance(tool, SandboxTool):
            seen = self._workspace.run(tool, self._seconds_left())
            return replace(seen, output=seen.output + tool.note_on_unknown(call.arguments))
        self._record("started", {"call_id": call.id})
        output = result_of(in_background(lambda: tool.run(call.arguments)), self._cancelled)
        return Observation(untrusted(capped(output), tool.name))

    def _seconds_left(self) -> float:
        return seconds_left(self._budget, self._journal.spent_by_run(), self._role.share)

    def _halt(self, reason: str, how: str = "stopped") -> None:
        self._workspace.save_if_possible()
        self._record("stop", {"type": how, "reason": reason})

    def _record(self, kind: str, data: JSON) -> None:
        data = storable(data)
        self._journal.append(kind, data)
        self._state.apply(kind, data)
