"""A session's MCP servers, and their place in its toolbox.

`/mcp` and `/status` use it even if there is none, so `core.mcp` is imported only when there is one.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import ShowServers
from pilothouse.core.protocol.live import ServersShown
from pilothouse.core.protocol.tool_traits import MCP_PREFIX
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.schema import McpServer
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.tools.base import AnyTool
from pilothouse.core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from pilothouse.core.mcp.server import ManagedServer

FIRST_WAIT: Final = 10.0
"""The seconds for which the first request waits for servers to start."""
_RESTART_WAIT: Final = 5.0
"""So that the answer to a restart mostly says how it went."""
_WAIT_VARIABLE: Final = "MCP_TIMEOUT"
"""Gives another wait, in milliseconds. Scripts that were written for Claude Code set it."""


class McpServers:
    """Starts and stops a session's servers, and offers their tools as they are listed."""

    def __init__(
        self,
        settings: Mapping[str, McpServer],
        environ: Mapping[str, str],
        http: HttpClientFactory,
        workspace: Workspace,
        journal: Journal,
        *,
        on_listed: Callable[[], None] = lambda: None,
        offer_tools: Callable[[Iterable[AnyTool]], None],
    ) -> None:
        self._settings = settings
        self._environ = environ
        self._journal = journal
        self._offer_tools = offer_tools
        self._on_listed = on_listed
        self._waited = False
        self._tool_names: dict[str, list[str]] = {}
        """What a hook may call each server's tools, as they were last listed."""

        def make_server(name: str) -> "ManagedServer":
            from pilothouse.core.mcp.server import ManagedServer
            from pilothouse.core.mcp.tool import plain_name

            log = Home.find(environ).logs / f"mcp-{plain_name(name)}.log"
            return ManagedServer(
                name, self._settings[name], environ, http, workspace, journal, log, self._offer
            )

        self._make_server = make_server
        self.all = {name: make_server(name) for name in sorted(settings)}

    async def use(self, settings: Mapping[str, McpServer]) -> None:
        """Changes over to other settings. A server whose own are the same goes on undisturbed."""
        if settings == self._settings:
            return
        same = {name for name in self.all if settings.get(name) == self._settings[name]}
        await asyncio.gather(*(self.all[name].stop() for name in self.all.keys() - same))
        for name in self.all.keys() - same:
            self._journal.inventory.forget("MCP tool", name)
        self._settings = settings
        self.all = {
            name: self.all[name] if name in same else self._make_server(name)
            for name in sorted(settings)
        }
        self._offer()
        for name in settings.keys() - same:
            if settings[name].enabled:
                self.all[name].start()
        self._waited = False

    def start(self) -> None:
        for name, server in self.all.items():
            if self._settings[name].enabled:
                server.start()

    async def wait_once(self) -> None:
        """Holds up the first request while servers start. A slow one joins when it is ready."""
        if self._waited or not self.all:
            return
        try:
            async with asyncio.timeout(first_wait(self._environ)):
                for server in self._starting:
                    await server.idle.wait()
        except TimeoutError:
            names = ", ".join(server.name for server in self._starting)
            self._journal.notify(f"Going on while MCP servers still start: {names}.", "warning")
        self._waited = True

    async def show(self, command: ShowServers) -> None:
        """Publishes each server's state, after restarting the one that the command names."""
        if name := command.restart:
            if name not in self.all:
                raise UserError(f"There is no server {name!r}. /mcp lists them.")
            server = self.all[name]
            await server.restart()
            await server.wait_until_idle(_RESTART_WAIT)
        await asyncio.gather(*(server.refresh() for server in self.all.values()))
        rows = {name: server.describe() for name, server in self.all.items()}
        self._journal.publish(ServersShown(ticket=command.ticket, servers=rows))

    def listed_tools(self) -> dict[str, list[str]]:
        """Returns the full names of each running server's tools, with those that are left out."""
        running = [name for name, server in self.all.items() if server.state == "ready"]
        return {name: self._tool_names[name] for name in running if name in self._tool_names}

    async def close(self) -> None:
        await asyncio.gather(*(server.stop() for server in self.all.values()))

    @property
    def _starting(self) -> list["ManagedServer"]:
        return [server for server in self.all.values() if server.state == "starting"]

    def _offer(self) -> None:
        """The tools of one that is down stay listed, so that the provider's cache holds."""
        from pilothouse.core.mcp.tool import McpTool, plain_name

        self._on_listed()
        tools: dict[str, McpTool] = {}
        for server in self.all.values():
            names = [plain_name(f"{MCP_PREFIX}{server.name}__{name}") for name in server.left_out]
            for listing in server.tools:
                tool = McpTool(server, listing, taken=tools)
                tools[tool.name] = tool
                names += (tool.name, tool.full_name)
            self._tool_names[server.name] = names
        self._offer_tools(tools.values())


def first_wait(environ: Mapping[str, str]) -> float:
    milliseconds = environ.get(_WAIT_VARIABLE, "").strip()
    return float(milliseconds) / 1000 if milliseconds.isdecimal() else FIRST_WAIT
