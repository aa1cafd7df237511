"""The model's tools. Every phase offers the same list, and refuses the calls that do not fit it."""

from collections.abc import Sequence

from agent.calls import Call
from agent.checkout import Checkout
from agent.journal import JSON
from agent.repository import Repository
from agent.stops import Phase
from agent.tools.base import OutsideTool, SandboxTool, Tool, ToolError
from agent.tools.commands import Python, RunTests, Shell
from agent.tools.endings import Finish, SubmitPlan
from agent.tools.explore import ListFiles, Overview, ReadSkill, Search
from agent.tools.files import CreateFile, ReadFile, Replace

_LOOKING: tuple[type[SandboxTool], ...] = (Overview, ListFiles, Search, ReadFile, ReadSkill)
_CHANGING: tuple[type[SandboxTool], ...] = (Shell, CreateFile, Replace, Python, RunTests)


def built_in_tools() -> dict[str, type[Tool]]:
    tools: list[type[Tool]] = [*_CHANGING, *_LOOKING, SubmitPlan, Finish]
    return {tool.tool_name: tool for tool in tools}


class Toolbox:
    def __init__(
        self, project: Checkout, repository: Repository, outside: Sequence[OutsideTool]
    ) -> None:
        self._tools: dict[str, type[Tool] | OutsideTool] = {**built_in_tools()}
        if not project.test_command:
            del self._tools[RunTests.tool_name]
        if not repository.skills:
            del self._tools[ReadSkill.tool_name]
        self._tools |= {tool.name: tool for tool in outside}

    def definitions(self) -> list[JSON]:
        return [tool.definition() for tool in self._tools.values()]

    def find(self, call: Call, phase: Phase | None, offered: Sequence[JSON]) -> Tool | OutsideTool:
        """The tool that a call means, with its arguments checked.

        `offered` is the run's list of tools, which an MCP server may have departed from since.
        """
        names = [definition["function"]["name"] for definition in offered]
        if call.name not in names:
            raise ToolError(f"There is no tool {call.name}. There are: {', '.join(names)}.")
        tool = self._tools.get(call.name)
        if tool is None:
            raise ToolError(f"{call.name} is not available now. Do without it.")
        if tool is SubmitPlan and phase != "plan":
            raise ToolError("Planning is over. Make the change, then call finish.")
        if call.problem:
            raise ToolError(f"Not run. {call.problem}")
        if isinstance(tool, OutsideTool):
            return tool
        parsed = tool.parse(call.arguments)
        if phase == "plan" and isinstance(parsed, Finish) and parsed.outcome == "fixed":
            raise ToolError(
                "Changes made while planning are discarded. Call submit_plan first, "
                "then make the change."
            )
        return parsed


def replayable(call: Call) -> SandboxTool:
    """The tool behind a journalled call that may have changed files."""
    return next(tool for tool in _CHANGING if tool.tool_name == call.name).parse(call.arguments)
