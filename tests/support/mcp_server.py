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


class Paged(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        start, tools = int((params and params.cursor) or 0), await self.list_tools()
        following = str(start + 3) if start + 3 < len(tools) else None
        return types.ListToolsResult(tools=tools[start : start + 3], next_cursor=following)


server, counter = Paged("shop", instructions="Prices are in cents."), count(1)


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

    new("RGB", (3, 2)).save(data := io.BytesIO(), "png")
    return Image(data=data.getvalue(), format="png")


@server.tool()
async def hang() -> str:
    await anyio.sleep_forever()


@server.tool()
def crash() -> str:
    os._exit(1)


for ending in "12":
    server.tool(name=f"orders.{'long_' * 14}{ending}")(lambda ending=ending: ending)

if __name__ == "__main__" and sys.argv[1:] and sys.argv[1].isdigit():
    import uvicorn

    app = server.sse_app() if sys.argv[2] == "sse" else server.streamable_http_app()
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run(
        [socket.socket(fileno=int(sys.argv[1]))]
    )
elif __name__ == "__main__":
    server.run()
