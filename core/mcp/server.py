"""The life of one MCP server. Whatever it does costs only its own tools.

    off -> starting -> ready
           starting or ready -> failed
           any state -> off, by `stop`

- One task owns the connection from start to end, because the SDK's scopes must be left by the
  task that entered them. It lists the tools, then sleeps until it is asked to list them again.
- Listing the tools is also the health check: if the server has gone, the task fails.
- A failure is reported once, and the server stays down until it is restarted.
- Once started, `idle` is clear only while a start or a listing is under way. Waiting for it ends
  with the server ready, failed or off.
- The SDK is imported in a thread when the first server starts, never before.
"""

import asyncio
import logging
import math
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
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean_json, one_line
from pilothouse.core.messages.types import Json
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.schema import McpServer
from pilothouse.core.settings.variables import expand_variables
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.system.watchdog import MARK
from pilothouse.core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from pilothouse.core.mcp.connection import McpConnection

START_TIMEOUT: Final = 120.0
"""Long enough for `npx` or `uvx` to download the server."""
REFRESH_TIMEOUT: Final = 2.0
MAX_LOG_BYTES: Final = 1 << 20
_MAX_ERROR_LENGTH: Final = 300
_SECRET_NAME: Final = re.compile("key|auth|token|secret|password", re.IGNORECASE)

_logger = logging.getLogger(__name__)


class ManagedServer:
    """One configured server: starts and stops it, holds its list of tools, and calls them."""

    def __init__(
        self,
        name: str,
        settings: McpServer,
        environ: Mapping[str, str],
        http: HttpClientFactory,
        workspace: Workspace,
        journal: Journal,
        log: Path,
        on_tools_listed: Callable[[], None],
    ) -> None:
        self.name = name
        self._settings = settings
        self.log = log
        self.state: Literal["off", "starting", "ready", "failed"] = "off"
        self.problem = ""
        self.tools: list[Json] = []
        self.idle = asyncio.Event()
        self._environ = environ
        self._http = http
        self._workspace = workspace
        self._journal = journal
        self._on_tools_listed = on_tools_listed
        self._connection: McpConnection | None = None
        self._refresh_wanted = asyncio.Event()
        self._restart_lock = asyncio.Lock()
        self._tasks = Supervisor()
        self._cancel_scope = anyio.CancelScope()

    def start(self) -> None:
        self.state = "starting"
        self.problem = ""
        self.idle.clear()
        self._cancel_scope = anyio.CancelScope()
        self._tasks.start(self._run(), f"the MCP server {self.name}")

    async def stop(self) -> None:
        self.state = "off"
        # The SDK's own kind of cancellation, under which it still ends the process.
        self._cancel_scope.cancel()
        await self._tasks.wait()

    async def restart(self) -> None:
        async with self._restart_lock:
            await self.stop()
            self.start()

    async def refresh(self) -> None:
        """Lists the tools anew, which also shows whether the server is still there."""
        if self.state != "ready":
            return
        self.idle.clear()
        self._refresh_wanted.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(REFRESH_TIMEOUT):
                await self.idle.wait()

    async def call(self, tool: str, arguments: Json) -> Json:
        """Returns a tool's result. Raises `ToolError` if the server gives none."""
        if self._connection is None or self.state != "ready":
            raise self._down_error()
        timeout = self._settings.timeout
        try:
            async with asyncio.timeout(timeout):
                result: Json = clean_json(await self._connection.call(tool, arguments))
                return result
        except TimeoutError:
            raise ToolError(
                f"{self.name} gave no answer in {timeout:g} s. The call may have had an effect."
            ) from None
        except Exception as error:
            _logger.warning("The MCP server %s failed in %s", self.name, tool, exc_info=True)
            await self.refresh()
            if self.state == "ready":
                raise ToolError(f"{self.name} failed: {_describe_error(error)}") from None
            raise self._down_error() from None

    def _down_error(self) -> ToolError:
        return ToolError(f"The server {self.name} is down. {self.problem} Go on without it.")

    async def _run(self) -> None:
        try:
            with self._cancel_scope:
                await self._stay_connected()
        except Exception as error:
            if self.state == "off":
                _logger.debug("The MCP server %s stopped uncleanly", self.name, exc_info=True)
            else:
                _logger.warning("The MCP server %s is down", self.name, exc_info=True)
                self._report_failure(error)
        finally:
            self._connection = None
            self.idle.set()

    async def _stay_connected(self) -> None:
        settings = self._resolve_settings()
        sdk = await asyncio.to_thread(import_module, "pilothouse.core.mcp.connection")
        with anyio.fail_after(START_TIMEOUT) as start_timeout:
            connecting = sdk.connect(settings, self.log, self._http, self._refresh_wanted.set)
            async with connecting as connection:
                self._connection = connection
                while True:
                    self._set_tools(await connection.list_tools())
                    start_timeout.deadline = math.inf
                    await self._refresh_wanted.wait()
                    self._refresh_wanted.clear()

    def _set_tools(self, listed: list[Json]) -> None:
        self.tools = [tool for tool in clean_json(listed) if self._is_wanted(tool["name"])]
        self.state = "ready"
        self._on_tools_listed()
        self.idle.set()

    def _is_wanted(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self._settings.tools)

    def _report_failure(self, error: Exception) -> None:
        problem = _describe_error(error)
        with suppress(OSError):
            if self._settings.command and self.log.stat().st_size:
                problem += f" Its log is {self.log}"
        self.state = "failed"
        self.problem = self._journal.redactor.redact(problem)
        self._journal.notify(f"The MCP server {self.name} is down. {self.problem}", "warning")

    def _resolve_settings(self) -> McpServer:
        """Returns the settings with their variables expanded. Raises `UserError` or `OSError`."""
        fields = self._settings.model_dump()
        fields = map_strings(fields, lambda text: expand_variables(text, self._environ, "It"))
        settings = McpServer(**fields)
        if bool(settings.command) == bool(settings.url):
            raise UserError("It needs either a command or a url. Give it one of them.")
        self._journal.redactor.learn(_secrets_in(settings))
        if settings.command:
            return self._prepare_process(settings, settings.command)
        return settings

    def _prepare_process(self, settings: McpServer, command: str) -> McpServer:
        """Readies the log, and returns settings with the exact command, environment and folder."""
        shell = self._workspace.shell
        root = self._workspace.files.root
        args = list(settings.args)
        if not args and " " in command and not (root / command).exists():  # A whole command line.
            command, *args = shlex.split(command)
        make_private(self.log.parent)
        self.log.touch(0o600)
        if self.log.stat().st_size > MAX_LOG_BYTES:
            self.log.write_bytes(b"")
        env = {**shell.env, **settings.env, MARK: shell.watchdog.new_mark()}
        update = {"command": command, "args": args, "env": env, "cwd": str(root / settings.cwd)}
        return settings.model_copy(update=update)


def _secrets_in(settings: McpServer) -> list[str]:
    """Returns the variables and headers that look secret, without a scheme such as `Bearer`."""
    values = settings.env | settings.headers
    return [value.rpartition(" ")[2] for name, value in values.items() if _SECRET_NAME.search(name)]


def _describe_error(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"It did not start within {START_TIMEOUT:g} s."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Install it, or correct its name."
    message = one_line(str(error) or type(error).__name__, _MAX_ERROR_LENGTH)
    return f"{message.rstrip('.')}."
