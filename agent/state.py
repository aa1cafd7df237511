"""Everything that the agent knows, rebuilt by applying its journal entries in order."""

import json
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from agent.calls import Call
from agent.conversation import Conversation, Step
from agent.images import Image
from agent.journal import JSON, Entry
from agent.stops import Phase

Patches = tuple[str, ...]


@dataclass
class Files:
    """How to rebuild the workspace: apply the patches to the base, then run the calls again."""

    # A snapshot's, then those of the increments since. With none, the checkout's start tree.
    patches: Patches = ()
    unsaved: list[Call] = field(default_factory=list)


@dataclass
class AgentState:
    conversation: Conversation
    phase: Phase | None = None
    told: set[str] = field(default_factory=set)
    stop: JSON | None = None
    notices: set[str] = field(default_factory=set)  # the topics since the last message
    heard: set[str] = field(default_factory=set)  # and all of them
    repeats: int = 0  # steps in a row that brought nothing new

    pending: deque[Call] = field(default_factory=deque)
    call_ids: set[str] = field(default_factory=set)
    asked: dict[str, str] = field(default_factory=dict)
    answers: dict[str, JSON] = field(default_factory=dict)
    started: set[str] = field(default_factory=set)

    files: Files = field(default_factory=Files)
    patches_before_planning: Patches = ()

    @classmethod
    def of(cls, entries: Iterable[Entry], reminder: str) -> Self:
        state = cls(Conversation(reminder))
        for entry in entries:
            state.apply(entry.kind, entry.data)
        return state

    @property
    def proposed_patches(self) -> Patches:
        """The last saved change, leaving out what was changed while planning."""
        return self.patches_before_planning if self.phase == "plan" else self.files.patches

    def apply(self, kind: str, data: JSON) -> None:
        match kind:
            case "system":
                self.conversation.system = data["text"]
            case "tools":
                self.conversation.offer(json.loads(data["definitions"]))
            case "told":
                self._told(data)
            case "reply":
                self._reply(data)
            case "asked":
                self.asked[data["call_id"]] = data["reason"]
            case "answered":
                self.answers[data["call_id"]] = data
            case "started":
                self.started.add(data["call_id"])
            case "result":
                self._result(data)
            case "notice":
                self.notices.add(data["topic"])
                self.heard.add(data["topic"])
                self.conversation.say(data["text"])
            case "snapshot":
                self.files = Files((data["patch"],) if data["patch"] else self.files.patches[:1])
            case "increment":
                added = (data["patch"],) if data["patch"] else ()
                self.files = Files(self.files.patches + added)
            case "masked":
                self.conversation.mask(data["before"])
            case "dropped":
                self.conversation.drop(data["before"])
            case "stop":
                self._stop(data)

    def _told(self, data: JSON) -> None:
        if self.phase == "plan" and data["phase"] != "plan" and not data.get("keeps"):
            self.files = Files(self.patches_before_planning)
        elif self.phase != "plan" and data["phase"] == "plan":
            self.patches_before_planning = self.files.patches
        self.phase = data["phase"]
        self.told.add(data["key"])
        self.conversation.say(data["text"], [Image(**each) for each in data.get("images", ())])
        self.pending.clear()
        self.stop = None
        self.repeats = 0
        self.notices.clear()

    def _reply(self, data: JSON) -> None:
        calls = [
            Call(call["id"], call["name"], call["arguments"], call["problem"])
            for call in data["calls"]
        ]
        self.conversation.steps.append(Step(data, calls))
        self.pending = deque(calls)
        self.call_ids.update(call.id for call in calls)
        self._count_repeats()

    def _result(self, data: JSON) -> None:
        call = self.pending.popleft()
        self.conversation.steps[-1].outputs[call.id] = data["output"]
        if data["replay"]:
            self.files.unsaved.append(call)
        self._count_repeats()

    def _count_repeats(self) -> None:
        if self.pending:
            return
        if self.conversation.repeats_itself():
            self.repeats += 1
        else:
            self.repeats = 0
            self.notices.discard("loop")

    def _stop(self, data: JSON) -> None:
        self.stop = data
        if call_id := data.get("call_id"):
            step = self.conversation.steps[-1]
            step.outputs[call_id] = "Received."
            step.kept = True
        self.pending.clear()
