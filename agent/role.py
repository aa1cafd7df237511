"""A role: the prompts, tools and endings that a model is given, and its view of the journal."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from agent.budget import Spending, spending
from agent.journal import JSON, Entry, Journal, owner_of, storable
from agent.prompts import prompt
from agent.stops import Phase
from agent.tools.base import SandboxTool, Tool
from agent.workspace import ResumableWorkspace

T = TypeVar("T")


class EndingTool(Tool):
    """A tool with which the model hands in its result."""

    @classmethod
    def check_phase(cls, phase: Phase) -> None:
        """Raise ToolError if the tool may not be called in this phase."""

    def end(self, phase: Phase, workspace: ResumableWorkspace) -> JSON:
        """Return the data of the `stop` entry, or raise ToolError to make the model go on."""
        raise NotImplementedError


@dataclass(frozen=True)
class Role(Generic[T]):
    name: str  # of its folder in agent/prompts, and of its entries' owner in the journal
    tools: Sequence[type[SandboxTool]]
    endings: Sequence[type[EndingTool]]
    # Builds the result from the ending's entry. The second argument returns the saved tree.
    result: Callable[[JSON, Callable[[], str]], T]
    # The part of the run's budget that it may use.
    share: float = 1

    def prompt(self, name: str, /, **values: object) -> str:
        """The loop asks for system, told, notice and reminder."""
        return prompt(f"{self.name}/{name}", **values)

    def own(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if owner_of(entry.kind, entry.data) == self.name]


class JournalView(Generic[T]):
    """The run's journal as one role sees it. Of the other roles, it shows only what they spent."""

    def __init__(self, role: Role[T], journal: Journal) -> None:
        self._role = role
        self._journal = journal
        self._spent, self._by_tester, self._counted = Spending(), Spending(), 0

    def entries(self) -> Sequence[Entry]:
        return self._role.own(self._journal.entries())

    def append(self, kind: str, data: JSON) -> None:
        if owner_of(kind, data) != self._role.name:
            data = {**data, "owner": self._role.name}
        self._journal.append(kind, storable(data))

    def spent_by_run(self) -> Spending:
        """The tester works beside the other roles, so its time and theirs do not add up."""
        new = self._journal.entries()[self._counted :]
        testers = (entry for entry in new if owner_of(entry.kind, entry.data) == "tester")
        self._spent, self._counted = spending(new, self._spent), self._counted + len(new)
        self._by_tester = spending(testers, self._by_tester)
        beside = self._by_tester.seconds
        own = beside if self._role.name == "tester" else self._spent.seconds - beside
        return replace(self._spent, seconds=own)
