"""What the person does with MCP servers: signing in, and using their prompts and resources.

A session with no server loads this module only for a command such as `/mcp` or `/status`.
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.engine.assembly import http_clients
from pilothouse.core.engine.mcp_servers import McpServers
from pilothouse.core.engine.queued_interrupts import QueuedInterrupts
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.server_mentions import ServerMentions
from pilothouse.core.messages.types import Json
from pilothouse.core.protocol.servers import SignInToServer, SignOutOfServer
from pilothouse.core.protocol.tool_traits import MCP_PREFIX
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.schema import McpServer

if TYPE_CHECKING:
    from pilothouse.core.mcp.prompts import ServerPrompt
    from pilothouse.core.mcp.server import ManagedServer

_QUIET_SECONDS: Final = 1.5
"""No turn runs while a prompt is fetched, so after this long the person is told of the wait."""


class ServerCommands:
    """Handles sign-ins and prompts, and is the source of the resources that a message mentions."""

    def __init__(
        self,
        runtime: Runtime,
        launch: Launch,
        settings: Mapping[str, McpServer],
        interrupts: QueuedInterrupts,
        publish_ready: Callable[[], None],
    ) -> None:
        self._runtime = runtime
        self._environ = launch.environ
        self._interrupts = interrupts
        self._publish_ready = publish_ready
        self._published: dict[str, tuple[str, str]] = {}
        self.servers = McpServers(
            settings,
            launch.environ,
            http_clients(launch, runtime.settings),
            runtime.workspace,
            runtime.journal,
            on_listed=self._publish_changed_prompts,
            offer_tools=partial(runtime.offer_tools, "mcp"),
        )
        runtime.shared.server_mentions = ServerMentions(self)

    async def sign_in(self, command: SignInToServer) -> None:
        from pilothouse.core.mcp.sign_in import sign_in

        server = self._named(command.server)
        if await sign_in(server, self._runtime.questions, self._environ):
            await server.restart()
            self._runtime.journal.notify(f"You are signed in to {server.name}.")

    async def sign_out(self, command: SignOutOfServer) -> None:
        server = self._named(command.server)
        account = await server.account()
        self._runtime.journal.notify(await account.sign_out())
        await server.refresh()

    async def before_turn(self) -> None:
        # The person may have signed in from another terminal since the last turn.
        for server in self.servers.all.values():
            if server.state == "signed_out":
                await server.refresh()
        await self.servers.wait_once()

    @property
    def slash_commands(self) -> dict[str, tuple[str, str]]:
        """Each prompt's arguments and purpose, by the name of its command."""
        prompts = self._prompts().items()
        return {name: (prompt.argument_hint, prompt.description) for name, prompt in prompts}

    def _publish_changed_prompts(self) -> None:
        if self.slash_commands != self._published:
            self._published = self.slash_commands
            self._publish_ready()

    async def expand_prompt(self, message: str) -> str:
        """Returns what `/mcp__SERVER__PROMPT arguments` stands for."""
        waiting = f"Waiting for the MCP server to give {message.split()[0]}."
        loop = asyncio.get_running_loop()
        notice = loop.call_later(_QUIET_SECONDS, self._runtime.journal.notify, waiting)
        try:
            async with self._interrupts.giving_way():
                return await self._fetch_prompt(message)
        finally:
            notice.cancel()

    async def _fetch_prompt(self, message: str) -> str:
        from pilothouse.core.mcp.prompts import command_name

        word, *rest = message.split(maxsplit=1)
        name = word.removeprefix("/").lower()
        problem = ""
        for server in self.servers.all.values():
            if name.startswith(command_name(server.name, "")):
                with suppress(ToolError):
                    await server.require_ready()
                if server.state != "ready":
                    problem = f"The MCP server {server.name} is not ready. {server.problem}"
        prompts = self._prompts()
        if name in prompts and not problem:
            return await prompts[name].expand("".join(rest), self._runtime.questions)
        hint = suggestion(f"/{name}", [f"/{known}" for known in prompts], "/mcp lists the servers.")
        raise UserError(problem.strip() or f"No MCP server has the prompt /{name}. {hint}")

    def server_names(self) -> list[str]:
        return list(self.servers.all)

    def addresses(self) -> list[str]:
        addresses = []
        for server in self.servers.all.values():
            for resource in server.resources:
                start, brace, _ = resource["uri"].partition("{")
                # Of a template, only a start that the person can type on from is of use.
                if not brace or start.endswith("/"):
                    addresses.append(f"{server.name}:{start}")
        return list(dict.fromkeys(addresses))

    async def read(self, server: str, uri: str) -> list[Json]:
        from pilothouse.core.mcp.tool import plain_name

        # A message can hold piped or pasted text, so a mention is no way round a deny rule.
        whole_server = f"{MCP_PREFIX}{plain_name(server)}"
        tool = f"{whole_server}__resources"
        verdict = self._runtime.guard.policy.judge_mcp_call(tool, (tool, whole_server))
        if verdict.effect == "deny":
            raise ToolError(verdict.reason)
        return await self.servers.all[server].read_resource(uri, self._runtime.questions)

    def _prompts(self) -> dict[str, "ServerPrompt"]:
        servers = [server for server in self.servers.all.values() if server.prompts]
        if not servers:
            return {}
        from pilothouse.core.mcp.prompts import prompts_by_command

        return prompts_by_command(servers)

    def _named(self, name: str) -> "ManagedServer":
        servers = self.servers.all
        if name not in servers:
            hint = suggestion(name, servers, "/mcp lists them.")
            raise UserError(f"There is no MCP server {name!r}. {hint}")
        return servers[name]
