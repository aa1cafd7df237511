"""The outside tools of one run."""

from collections.abc import Sequence

from agent.policy import ToolsPolicy
from agent.tools.base import OutsideTool
from app.network_tools.fetch import fetch_tool
from app.network_tools.related import OpenRepository, repository_tool
from app.network_tools.remote import McpServer, mcp_tools


def outside_tools(
    policy: ToolsPolicy,
    open_repository: OpenRepository | None = None,
    servers: Sequence[McpServer] = (),
) -> list[OutsideTool]:
    """The tools that policy or the operator lists. By default there are none."""
    tools = [fetch_tool(policy.urls)] if policy.urls else []
    if policy.repositories and open_repository:
        tools.append(repository_tool(policy.repositories, open_repository, policy.secret_files))
    return tools + [tool for server in servers for tool in mcp_tools(server)]
