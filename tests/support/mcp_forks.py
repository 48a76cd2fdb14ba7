"""Runs an MCP server's program in a fork of a process that has imported the SDK.

That import takes over a second. What the engine starts is a small stand-in, and each of the two
ends when the other does.
"""

import runpy

from support import forks

_FORKER = "support.mcp_forks"


def forked(program, *arguments):
    """Returns the settings of a server. They work once `start` has been called."""
    command, *stand_in = forks.stand_in(_FORKER)
    return {"command": command, "args": [*stand_in, str(program), *arguments]}


def start():
    forks.start_forker(_FORKER)


def _load():
    import anyio
    from mcp import Client
    from mcp.server.mcpserver import MCPServer

    async def warm_up():
        """The SDK builds its models when they are first used."""
        server = MCPServer("warm", log_level="ERROR")
        server.tool(name="nothing")(lambda: "")
        async with Client(server) as client:
            await client.call_tool("nothing")

    anyio.run(warm_up)


def _run(argv):
    runpy.run_path(argv[0], run_name="__main__")
    return 0


if __name__ == "__main__":
    forks.serve(_load, _run, ends_with_client=True)
