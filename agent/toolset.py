"""The tools that a role is offered in one run. Every phase offers the same list."""

from collections.abc import Sequence

from agent.calls import Call
from agent.journal import JSON
from agent.repository import Repository
from agent.role import EndingTool
from agent.stops import Phase
from agent.tools.base import OutsideTool, SandboxTool, ToolError
from agent.tools.commands import RunTests
from agent.tools.explore import ReadSkill

BuiltIn = SandboxTool | EndingTool


class ToolSet:
    def __init__(
        self, own: Sequence[type[BuiltIn]], outside: Sequence[OutsideTool], repository: Repository
    ) -> None:
        self._tools: dict[str, type[BuiltIn] | OutsideTool] = {each.tool_name: each for each in own}
        if not repository.checkout.test_command:
            self._tools.pop(RunTests.tool_name, None)
        if not repository.skills:
            self._tools.pop(ReadSkill.tool_name, None)
        self._tools |= {tool.name: tool for tool in outside}

    def definitions(self) -> list[JSON]:
        return [tool.definition() for tool in self._tools.values()]

    def find(self, call: Call, phase: Phase, offered: Sequence[JSON]) -> BuiltIn | OutsideTool:
        """Return the tool that a call names, with its arguments checked, or raise ToolError.

        `offered` is the list that the model was given. An MCP server's may have changed since.
        """
        names = [definition["function"]["name"] for definition in offered]
        if call.name not in names:
            raise ToolError(f"There is no tool {call.name}. There are: {', '.join(names)}.")
        tool = self._tools.get(call.name)
        if tool is None:
            raise ToolError(f"{call.name} is not available now. Do without it.")
        if isinstance(tool, type) and issubclass(tool, EndingTool):
            tool.check_phase(phase)
        if call.problem:
            raise ToolError(f"Not run. {call.problem}")
        return tool if isinstance(tool, OutsideTool) else tool.parse(call.arguments)
