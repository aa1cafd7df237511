"""A real MCP server, from the SDK, on loopback."""

import socket
import threading

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer

from agent.chat import Models
from agent.checkout import Checkout
from agent.fixer import FIXER
from agent.loop import Agent
from agent.policy import AgentPolicy, ToolsPolicy
from agent.scripted import ScriptedModel, call
from agent.stops import Asking
from agent.tools.base import ToolError
from app.network_tools.remote import McpServer, mcp_tools
from app.network_tools.tools import outside_tools
from sandbox.recipe import Recipe
from tests.support.journal import MemoryJournal
from tests.support.repos import commit_files

TOKEN = "-".join(["planted", "mcp", "token"])


@pytest.fixture(scope="module")
def tracker():
    server, opened = MCPServer("tracker", log_level="CRITICAL"), []

    @server.tool(name="ticket.open")
    def open_ticket(title: str, context: Context) -> str:
        """Open a ticket."""
        opened.append(title)
        return f"Opened {title} with {context.request_context.request.headers['authorization']}"

    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical"))
        thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        yield (
            McpServer(name="tracker", url=url, headers={"Authorization": f"Bearer {TOKEN}"}),
            opened,
        )
        web.should_exit = True
        thread.join(10)


def test_the_agent_calls_a_remote_tool_once_a_person_allows_it(tracker, sandboxes, checkpoint):
    server, opened = tracker
    base = commit_files(checkpoint, {"README.md": "Hello\n"})
    environment = sandboxes.environment(checkpoint, base, Recipe())
    checkout = Checkout(
        checkpoint, base, lambda *at: sandboxes.workspace(environment, checkpoint, *at)
    )
    script = [
        call("tracker__ticket_open", title="Crash"),
        call("finish", outcome="no_change", summary="Filed."),
    ]
    journal, tools = MemoryJournal(), outside_tools(ToolsPolicy(), servers=[server])
    with Agent(
        FIXER, journal, Models(ScriptedModel(script)), AgentPolicy(), checkout, outside=tools
    ) as agent:
        agent.tell("task", "File a ticket.", "work")
        asking = agent.run()
        assert isinstance(asking, Asking) and opened == []
        agent.answer(asking.call_id, True)
        assert agent.run().summary == "Filed."

    assert opened == ["Crash"]
    assert "Opened Crash with Bearer [hidden]" in repr(journal.entries())
    assert TOKEN not in repr((journal.entries(), server))


def test_a_remote_error_is_an_observation(tracker):
    [tool] = mcp_tools(tracker[0])
    assert (tool.description, tool.parameters["required"]) == ("Open a ticket.", ["title"])
    with pytest.raises(ToolError, match="title"):
        tool.run({})


def test_a_server_that_is_down_offers_no_tools():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"
        assert mcp_tools(McpServer(name="down", url=url)) == []
