"""The life of one server. Whatever it does costs only its own tools."""

import asyncio
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Final, Literal

import anyio

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.redaction import map_strings
from pilothouse.core.base.text import clean_json, one_line
from pilothouse.core.messages.types import Json
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.schema import McpServer
from pilothouse.core.settings.variables import expanded
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.system.watchdog import MARK
from pilothouse.core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from pilothouse.core.mcp.connection import McpConnection

START_TIMEOUT: Final = 120.0
"""Long enough for `npx` or `uvx` to download it."""
LARGEST_LOG: Final = 1 << 20
_SECRET: Final = re.compile("(?i)key|auth|token|secret|password")


class ManagedServer:
    def __init__(
        self,
        name: str,
        settings: McpServer,
        environ: Mapping[str, str],
        http: HttpClientFactory,
        workspace: Workspace,
        journal: Journal,
        log: Path,
        on_tools: Callable[[], None],
    ) -> None:
        self.name, self.log, self._settings = name, log, settings
        self._environ, self._workspace = environ, workspace
        self._http = http
        self._journal, self._on_tools = journal, on_tools
        self.state: Literal["off", "starting", "ready", "failed"] = "off"
        self.problem, self.tools = "", list[Json]()
        self.settled = asyncio.Event()
        self._link: McpConnection | None = None
        self._wakeup, self._restarting = asyncio.Event(), asyncio.Lock()
        self._task: asyncio.Task[None] | None = None
        self._scope = anyio.CancelScope()

    def start(self) -> None:
        self.state, self.problem, self._scope = "starting", "", anyio.CancelScope()
        self.settled.clear()
        self._task = asyncio.create_task(self._live())

    async def stop(self) -> None:
        # The SDK's own kind of cancellation, under which it still ends the process.
        self.state = "off"
        self._scope.cancel()
        if self._task:
            await asyncio.wait([self._task])

    async def restart(self) -> None:
        async with self._restarting:
            await self.stop()
            self.start()

    async def look_again(self, patience: float) -> None:
        """Lists its tools anew, which also shows whether it is still there."""
        if self.state == "ready":
            self.settled.clear()
            self._wakeup.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(patience):
                    await self.settled.wait()

    async def call(self, tool: str, arguments: Json) -> Json:
        if (link := self._link) and self.state == "ready":
            try:
                async with asyncio.timeout(timeout := self._settings.timeout):
                    result: Json = clean_json(await link.call(tool, arguments))
                    return result
            except TimeoutError:
                raise ToolError(
                    f"{self.name} gave no answer in {timeout:g} s. The call may have had an effect."
                ) from None
            except Exception as error:
                await self.look_again(2)
                if self.state == "ready":
                    raise ToolError(f"{self.name} failed: {_words(error)}") from None
        raise ToolError(f"The server {self.name} is down. {self.problem} Go on without it.")

    async def _live(self) -> None:
        try:
            with self._scope:
                server = self._filled_in()
                sdk = await asyncio.to_thread(import_module, "pilothouse.core.mcp.connection")
                with anyio.fail_after(START_TIMEOUT) as starting:
                    async with sdk.connect(
                        server, self.log, self._http, self._wakeup.set
                    ) as self._link:
                        while self._link:
                            self._take(await self._link.list_tools())
                            starting.deadline = float("inf")
                            await self._wakeup.wait()
                            self._wakeup.clear()
        except Exception as error:
            if self.state != "off":
                self._fail(error)
        finally:
            self._link = None
            self.settled.set()

    def _take(self, tools: list[Json]) -> None:
        wanted = self._settings.tools
        self.tools = [
            t for t in clean_json(tools) if any(fnmatchcase(t["name"], w) for w in wanted)
        ]
        self.state = "ready"
        self._on_tools()
        self.settled.set()

    def _fail(self, error: Exception) -> None:
        self.state, self.problem = "failed", _words(error)
        with suppress(OSError):
            if self._settings.command and self.log.stat().st_size:
                self.problem += f" Its log is {self.log}"
        self.problem = self._journal.redactor.redact(self.problem)
        self._journal.notify(f"The MCP server {self.name} is down. {self.problem}", "warning")

    def _filled_in(self) -> McpServer:
        """Raises `UserError` or `OSError`."""
        shell, root = self._workspace.shell, self._workspace.files.root
        fields = self._settings.model_dump()
        server = McpServer(**map_strings(fields, lambda text: expanded(text, self._environ, "It")))
        if bool(server.command) == bool(server.url):
            raise UserError("It needs either a command or a url. Give it one of them.")
        private = (
            text for name, text in (server.env | server.headers).items() if _SECRET.search(name)
        )
        self._journal.redactor.learn(text.rpartition(" ")[2] for text in private)
        if not (command := server.command):
            return server
        whole = server.args or " " not in command or (root / command).exists()
        command, *args = [command, *server.args] if whole else shlex.split(command)
        make_private(self.log.parent)
        self.log.touch(0o600)
        if self.log.stat().st_size > LARGEST_LOG:
            self.log.write_bytes(b"")
        env = {**shell.env, **server.env, MARK: shell.watchdog.new_mark()}
        update = {"command": command, "args": args, "env": env, "cwd": str(root / server.cwd)}
        return server.model_copy(update=update)


def _words(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"It did not start within {START_TIMEOUT:g} s."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Install it, or correct its name."
    return f"{one_line(str(error) or type(error).__name__, 300).rstrip('.')}."
