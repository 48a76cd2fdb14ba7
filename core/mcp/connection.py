"""One connection to an MCP server. The SDK is slow to load, so only this module imports it."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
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
from pilothouse.core.system.http_client import HttpClientFactory, checking_proxy_address

MAX_TOOLS: Final = 2000
_MAX_INSTRUCTIONS_LENGTH: Final = 2000
_MAX_FIRST_DESCRIPTION_LENGTH: Final = 1900
"""Leaves room for the instructions within the length at which a description is cut."""
_SSE_READ_TIMEOUT: Final = 24 * 60 * 60

# With no handler, Python would print the SDK's tracebacks on the terminal.
for _logger_name in ("mcp", "client"):
    logging.getLogger(_logger_name).addHandler(logging.NullHandler())


class McpConnection:
    """An open connection, which gives plain JSON in place of the SDK's types."""

    def __init__(self, client: Client) -> None:
        self._client = client

    async def list_tools(self) -> list[Json]:
        """Returns the server's tools. Its instructions are added to the first one's description."""
        if self._client.server_capabilities.tools is None:
            return []
        tools: list[Json] = []
        cursors: list[str | None] = [None]
        while len(tools) < MAX_TOOLS:
            page = await self._client.list_tools(cursor=cursors[-1], cache_mode="bypass")
            tools += [tool.model_dump(by_alias=True, exclude_none=True) for tool in page.tools]
            if not page.next_cursor or page.next_cursor in cursors:
                break
            cursors.append(page.next_cursor)
        if tools and (instructions := self._client.instructions):
            description = tools[0].get("description", "")[:_MAX_FIRST_DESCRIPTION_LENGTH]
            about = f"About this server's tools: {instructions[:_MAX_INSTRUCTIONS_LENGTH]}"
            tools[0]["description"] = f"{description}\n\n{about}"
        return tools

    async def call(self, name: str, arguments: Json) -> Json:
        """Calls a tool. A server's refusal is a result; an exception means a broken connection."""
        try:
            result = await self._client.call_tool(name, arguments)
        except MCPError as error:
            if error.code == types.CONNECTION_CLOSED:
                raise
            return {"isError": True, "content": [{"type": "text", "text": error.message}]}
        return result.model_dump(by_alias=True, exclude_none=True, mode="json")


@asynccontextmanager
async def connect(
    server: McpServer, log: Path, http: HttpClientFactory, on_tools_changed: Callable[[], None]
) -> AsyncIterator[McpConnection]:
    """Starts or reaches a server. The stderr of one that is a program goes to `log`."""

    async def handle_message(message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            on_tools_changed()

    url = server.url or ""
    async with AsyncExitStack() as stack:
        if server.command:
            program = StdioServerParameters(
                command=server.command, args=list(server.args), env=server.env, cwd=server.cwd
            )
            transport: Any = stdio_client(program, stack.enter_context(log.open("a")))
        elif server.type == "sse":
            transport = sse_client(
                url,
                server.headers,
                sse_read_timeout=_SSE_READ_TIMEOUT,
                httpx_client_factory=partial(_sdk_http_client, http, url),
            )
        else:
            http_client = _sdk_http_client(http, url, headers=server.headers)
            await stack.enter_async_context(http_client)
            transport = streamable_http_client(url, http_client=http_client)
        client = Client(transport, message_handler=handle_message, validate_tool_results=False)
        yield McpConnection(await stack.enter_async_context(client))


def _sdk_http_client(
    http: HttpClientFactory,
    url: str,
    headers: dict[str, str] | None = None,
    timeout: httpx2.Timeout | None = None,
    auth: httpx2.Auth | None = None,
) -> httpx2.AsyncClient:
    """Returns the kind of client that the SDK takes, with the session's proxy and certificates."""
    proxy_url = http.proxy_for(url)
    # The SDK follows a redirect from http to https, but only between their default ports.
    may_upgrade = httpx2.URL(url).port is None
    ssl_context = http.ssl_context if may_upgrade else http.ssl_context_for(url)
    with checking_proxy_address(httpx2.InvalidURL):
        proxy = None
        if proxy_url:
            proxy = httpx2.Proxy(proxy_url, ssl_context=http.proxy_ssl_context(proxy_url))
        return httpx2.AsyncClient(
            headers=headers,
            timeout=timeout,
            auth=auth,
            verify=ssl_context,
            proxy=proxy,
            trust_env=False,
        )
