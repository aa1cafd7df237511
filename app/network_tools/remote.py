"""The tools of remote MCP servers that the operator has added."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import structlog
from pydantic import BaseModel, ConfigDict, Field, SecretStr, TypeAdapter, ValidationError

from agent.journal import JSON
from agent.tools.base import OutsideTool, ToolError
from app.settings import PREFIX, BadSettings, Settings
from sandbox.redaction import hide

if TYPE_CHECKING:
    from mcp import Client, types

T = TypeVar("T")

LIST_SECONDS = 15
CALL_SECONDS = 120
MAX_TOOLS = 60
MAX_DESCRIPTION = 1000


class McpServer(BaseModel):
    """A server that speaks streamable HTTP. The operator chose it, so it may be a private one."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    name: str = Field(pattern=r"^[a-zA-Z][a-zA-Z0-9-]{0,19}$")
    url: str = Field(pattern=r"^https?://\S+$", repr=False)
    headers: dict[str, SecretStr] = {}


def mcp_servers(settings: Settings) -> list[McpServer]:
    if settings.mcp_servers is None:
        return []
    try:
        return TypeAdapter(list[McpServer]).validate_json(settings.mcp_servers.get_secret_value())
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise BadSettings(f"{PREFIX}MCP_SERVERS {where}: {first['msg']}") from None


def mcp_tools(server: McpServer) -> list[OutsideTool]:
    """The server's tools, each named server__tool, or none if the server is down."""
    try:
        listed = _with_client(server, _list_tools, LIST_SECONDS)
    except ToolError as error:
        structlog.get_logger().warning("mcp server skipped", server=server.name, cause=str(error))
        return []
    return [
        OutsideTool(
            name=re.sub(r"[^a-zA-Z0-9_-]", "_", f"{server.name}__{tool.name}")[:64],
            description=(tool.description or tool.name)[:MAX_DESCRIPTION],
            parameters={"type": "object", "properties": {}, **tool.input_schema},
            run=partial(_call, server, tool.name),
        )
        for tool in listed
    ]


async def _list_tools(client: "Client") -> list["types.Tool"]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) < MAX_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools[:MAX_TOOLS]


def _call(server: McpServer, tool: str, arguments: JSON) -> str:
    result = _with_client(server, lambda client: client.call_tool(tool, arguments), CALL_SECONDS)
    parts = [
        getattr(getattr(part, "resource", part), "text", None) or f"[{part.type} left out]"
        for part in result.content
    ]
    text = _without_credentials(server, "\n".join(parts) or json.dumps(result.structured_content))
    if result.is_error:
        raise ToolError(text)
    return text


def _with_client(server: McpServer, use: Callable[["Client"], Awaitable[T]], seconds: float) -> T:
    """Call `use` on a new connection, so that none stays open while a run waits for people."""
    import httpx2  # the SDK is slow to import
    from mcp import Client
    from mcp.client.streamable_http import streamable_http_client

    async def connected() -> T:
        headers = {name: value.get_secret_value() for name, value in server.headers.items()}
        async with (
            asyncio.timeout(seconds),
            httpx2.AsyncClient(headers=headers, timeout=seconds) as http,
            Client(streamable_http_client(server.url, http_client=http)) as client,
        ):
            return await use(client)

    try:
        return asyncio.run(connected())
    except Exception as error:  # whatever another party's server provokes in the SDK
        cause = _without_credentials(server, _cause(error))
        raise ToolError(f"The MCP server {server.name} failed: {cause}") from None


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


def _without_credentials(server: McpServer, text: str) -> str:
    # The last word leaves out a scheme such as Bearer. Some servers take their key in the URL.
    values = [value.get_secret_value().rpartition(" ")[2] for value in server.headers.values()]
    return hide(text, [server.url, *values])
