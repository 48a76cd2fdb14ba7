"""A real MCP server, built with the SDK. With a socket's descriptor it speaks HTTP."""

import io
import os
import socket
import sys
from itertools import count
from pathlib import Path

import anyio
from mcp import types
from mcp.server.mcpserver import Context, Image, MCPServer

TOOLS_PER_PAGE = 3


class PagedServer(MCPServer):
    """Lists its tools in pages, so that a client must follow the cursor to find them all."""

    async def _handle_list_tools(self, ctx, params):
        tools = await self.list_tools()
        start = int(params.cursor) if params and params.cursor else 0
        end = start + TOOLS_PER_PAGE
        next_cursor = str(end) if end < len(tools) else None
        return types.ListToolsResult(tools=tools[start:end], next_cursor=next_cursor)


server = PagedServer("shop", instructions="Prices are in cents.")
counter = count(1)


@server.tool()
def tick() -> str:
    """Counts."""
    print("a line for the log", file=sys.stderr, flush=True)
    return f"tick {next(counter)}"


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def variable(name: str | None) -> str:
    return os.environ.get(name, "unset") if name else "null"


@server.tool()
def header(name: str, ctx: Context) -> str:
    return ctx.request_context.request.headers[name]


@server.tool()
def save(path: str) -> str:
    return str(Path(path).write_text("saved"))


@server.tool()
def picture():
    from PIL.Image import new

    data = io.BytesIO()
    new("RGB", (3, 2)).save(data, "png")
    return Image(data=data.getvalue(), format="png")


@server.tool()
async def hang() -> str:
    await anyio.sleep_forever()


@server.tool()
def crash() -> str:
    os._exit(1)


# Two names that are too long for a provider, and differ only at the end.
for ending in "12":
    server.tool(name=f"orders.{'long_' * 14}{ending}")(lambda ending=ending: ending)


def serve_http(descriptor, transport):
    import uvicorn

    app = server.sse_app() if transport == "sse" else server.streamable_http_app()
    config = uvicorn.Config(app, log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    arguments = sys.argv[1:]
    if arguments and arguments[0].isdigit():
        serve_http(int(arguments[0]), arguments[1])
    else:
        server.run()
