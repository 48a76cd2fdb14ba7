"""One connection. The SDK is slow to load, so only this module imports it."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Final

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError

from pilothouse.core.messages.types import Json
from pilothouse.core.settings.schema import McpServer

MOST_TOOLS: Final = 2000
# With no handler, Python would print the SDK's tracebacks on the terminal.
for _name in ("mcp", "client"):
    logging.getLogger(_name).addHandler(logging.NullHandler())


class McpConnection:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def tools(self) -> list[Json]:
        tools: list[Json] = []
        cursors: list[str | None] = [None]
        while self._client.server_capabilities.tools is not None and len(tools) < MOST_TOOLS:
            page = await self._client.list_tools(cursor=cursors[-1], cache_mode="bypass")
            tools += [tool.model_dump(by_alias=True, exclude_none=True) for tool in page.tools]
            if not page.next_cursor or page.next_cursor in cursors:
                break
            cursors.append(page.next_cursor)
        if tools and (said := self._client.instructions):
            about = f"About this server's tools: {said[:2000]}"
            tools[0]["description"] = f"{tools[0].get('description', '')[:1900]}\n\n{about}"
        return tools

    async def call(self, name: str, arguments: Json) -> Json:
        """A server's refusal is a result. Anything that is raised means a broken connection."""
        try:
            result = await self._client.call_tool(name, arguments)
        except MCPError as error:
            if error.code == types.CONNECTION_CLOSED:
                raise
            return {"isError": True, "content": [{"type": "text", "text": error.message}]}
        return result.model_dump(by_alias=True, exclude_none=True, mode="json")


@asynccontextmanager
async def connected(
    server: McpServer, log: Path, on_new_tools: Callable[[], None]
) -> AsyncIterator[McpConnection]:
    async def hear(message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            on_new_tools()

    async with AsyncExitStack() as stack:
        if server.command:
            program = StdioServerParameters(
                command=server.command, args=list(server.args), env=server.env, cwd=server.cwd
            )
            transport: Any = stdio_client(program, stack.enter_context(log.open("a")))
        elif server.type == "sse":
            transport = sse_client(server.url or "", server.headers, sse_read_timeout=86_400)
        else:
            local = httpx2.URL(server.url or "").host in ("localhost", "127.0.0.1", "::1")
            http = httpx2.AsyncClient(headers=server.headers, timeout=None, trust_env=not local)
            await stack.enter_async_context(http)
            transport = streamable_http_client(server.url or "", http_client=http)
        client = Client(transport, message_handler=hear, validate_tool_results=False)
        yield McpConnection(await stack.enter_async_context(client))
