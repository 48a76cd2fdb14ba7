"""A server built with the SDK that gains a tool. With `old`, it speaks an old protocol."""

import json
import sys

import anyio
from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("growing")


@server.tool()
async def grow(ctx: Context) -> str:
    server.add_tool(lambda: "new", name="sprout")
    if ctx.protocol_version < "2026-07-28":
        await ctx.session.send_tool_list_changed()
    else:
        await ctx.notify_tools_changed()
    return ctx.protocol_version


async def serve_old_protocol():
    """Answers the client's first request as a server does that has never heard of it."""
    request = json.loads(sys.stdin.buffer.raw.readline())
    error = {"code": -32601, "message": "Method not found"}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": error}), flush=True)
    await server.run_stdio_async()


if __name__ == "__main__":
    anyio.run(serve_old_protocol if "old" in sys.argv else server.run_stdio_async)
