"""The life of one MCP server. Whatever it does costs only its own tools.

    off -> starting -> ready
           ready -> starting, when the connection drops
           starting -> failed, or signed_out
           any state -> off, by `stop`

- One task owns the connection from start to end, because the SDK's scopes must be left by the
  task that entered them. It makes the lists, then sleeps until it is asked to make them again.
- Listing the tools is also the health check: if the server has gone, the connection is dropped.
- A dropped connection is made again, once after each of `RECONNECT_PAUSES`. Those tries are given
  back when a request is answered, or when a connection has lasted.
- With the tries spent the server is down, which is reported once. Each later request makes one
  more try, if the server has ever worked or only lacks a sign-in.
- A request is sent again only if it certainly was not delivered, and then only once.
- Once started, `idle` is clear only while a start or a listing is under way. Waiting for it ends
  with the server ready, failed, signed out or off.
- The SDK is imported in a thread when the first server starts, never before.
"""

import asyncio
import logging
import math
import shlex
import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final, Literal

import anyio

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.errors import ToolError, UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean_json, counted, one_line
from pilothouse.core.mcp import resources
from pilothouse.core.mcp.errors import (
    NotDeliveredError,
    RefusedError,
    SignInNeededError,
    VisitNeededError,
    first_error,
)
from pilothouse.core.mcp.requests import Requests
from pilothouse.core.mcp.roots import names_a_folder
from pilothouse.core.mcp.server_settings import expand_settings, secrets_in, why_no_sign_in
from pilothouse.core.messages.types import Json
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.schema import McpServer
from pilothouse.core.system.http_client import HttpClientFactory
from pilothouse.core.system.watchdog import MARK
from pilothouse.core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from pilothouse.core.mcp.connection import McpConnection
    from pilothouse.core.mcp.elicitation import Elicitor
    from pilothouse.core.mcp.oauth import Account

START_TIMEOUT: Final = 120.0
"""Long enough for `npx` or `uvx` to download the server."""
REFRESH_TIMEOUT: Final = 2.0
RECONNECT_PAUSES: Final = (0.0, 0.5, 2.0, 5.0)
MAX_LOG_BYTES: Final = 1 << 20
_LASTING_SECONDS: Final = 60.0
_FETCH_TIMEOUT: Final = 30.0
"""For a resource or a prompt, which hold up a message of the person's."""
_MAX_ERROR_LENGTH: Final = 300
_MAX_TOOLS_SHOWN: Final = 12

_Request = Callable[["McpConnection"], Coroutine[Any, Any, Json]]

_logger = logging.getLogger(__name__)


class ManagedServer:
    """One configured server: keeps it connected, holds its lists, and sends it requests."""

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
        self.state: Literal["off", "starting", "ready", "failed", "signed_out"] = "off"
        self.problem = ""
        self.tools: list[Json] = []
        self.left_out: list[str] = []
        """The names of the tools that it lists, but that the settings do not want."""
        self.instructions = ""
        self.resources: list[Json] = []
        self.prompts: list[Json] = []
        self.challenge: Any = None
        """What the server last asked of a sign-in, such as more scopes."""
        self.idle = asyncio.Event()
        self._environ = environ
        self._http = http
        self._workspace = workspace
        self._journal = journal
        self._on_tools_listed = on_tools_listed
        self._connection: McpConnection | None = None
        self._requests = Requests()
        self._resource_tool: str | None = None
        self._has_worked = False
        self._pauses_left: list[float] | None = None
        """None until the server is first ready after a start."""
        self._reported_problem = ""
        self._refresh_wanted = asyncio.Event()
        self._restart_lock = asyncio.Lock()
        self._tasks = Supervisor()
        self._cancel_scope = anyio.CancelScope()

    def start(self) -> None:
        self.state = "starting"
        self.problem = ""
        self.idle.clear()
        self._pauses_left = None
        self._cancel_scope = anyio.CancelScope()
        self._tasks.start(self._run(), f"the MCP server {self.name}")

    async def stop(self) -> None:
        self.state = "off"
        self._reported_problem = ""
        # The SDK's own kind of cancellation, under which it still ends the process.
        self._cancel_scope.cancel()
        await self._tasks.wait()

    async def restart(self) -> None:
        async with self._restart_lock:
            await self.stop()
            self.start()

    async def refresh(self) -> None:
        """Makes the lists anew, which also shows whether the server is still there.

        One that lacks a sign-in is tried again, since another process may have signed in.
        """
        if self.state == "signed_out":
            self.start()
        elif self.state == "ready":
            self.idle.clear()
            self._refresh_wanted.set()
        else:
            return
        await self.wait_until_idle(REFRESH_TIMEOUT)

    async def call(self, tool: str, arguments: Json, asker: Asker | None = None) -> Json:
        """Returns a tool's result. Raises `ToolError` if the server gives none."""
        if tool == self._resource_tool:
            if uri := arguments.get("uri"):
                return {"content": await self.read_resource(str(uri), asker)}
            return resources.listing_result(self.resources, str(arguments.get("search") or ""))
        try:
            return await self._request(
                lambda connection: connection.call(tool, arguments), self._settings.timeout, asker
            )
        except RefusedError as error:
            return {"isError": True, "content": [{"type": "text", "text": str(error)}]}

    async def read_resource(self, uri: str, asker: Asker | None) -> list[Json]:
        """Returns a resource as blocks of content. Raises `ToolError`."""
        result = await self._fetch(lambda connection: connection.read_resource(uri), asker)
        return [resources.as_block(content) for content in result["contents"]]

    async def get_prompt(self, name: str, arguments: dict[str, str], asker: Asker) -> list[Json]:
        """Returns a prompt's messages. Raises `ToolError`."""
        result = await self._fetch(lambda connection: connection.get_prompt(name, arguments), asker)
        return list(result["messages"])

    async def require_ready(self, seconds: float = _FETCH_TIMEOUT) -> "McpConnection":
        """Waits for a start that is under way, or makes one more try. Raises `ToolError`."""
        if self.state == "signed_out" or (self.state == "failed" and self._has_worked):
            self.start()
        if self.state == "starting":
            await self.wait_until_idle(seconds)
        if self._connection is None or self.state != "ready":
            raise self._down_error()
        return self._connection

    async def account(self) -> "Account":
        """Returns the person's sign-in here. Raises `UserError` if the server takes none."""
        settings = expand_settings(self._settings, self._environ)
        if problem := why_no_sign_in(settings):
            raise UserError(f"{self.name} {problem}")
        sdk = await asyncio.to_thread(import_module, "pilothouse.core.mcp.oauth")
        folder = Home.find(self._environ).sign_ins
        account: Account = sdk.Account(settings, folder, self._http, self._journal.redactor.learn)
        return account

    async def wait_for_lists(self) -> None:
        """Waits a little if the server has said that its lists have changed."""
        if self.state == "ready":
            await self.wait_until_idle(REFRESH_TIMEOUT)

    async def wait_until_idle(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.idle.wait()

    def describe(self) -> str:
        """Returns one line with its state, and its tools or its problem."""
        if self.state != "ready":
            return f"{self.state.replace('_', ' ')}. {self.problem}".strip(". ")
        state = "ready" if self.idle.is_set() else "not answering"
        for noun, listed in (("resource", self.resources), ("prompt", self.prompts)):
            if listed:
                state += f", {counted(len(listed), noun)}"
        if self._connection and (late := self._connection.late_lists):
            state += f", too slow to list its {' and '.join(sorted(late))}"
        names = ", ".join(tool["name"] for tool in self.tools[:_MAX_TOOLS_SHOWN])
        if len(self.tools) > _MAX_TOOLS_SHOWN:
            names += " …"
        return f"{state}, {counted(len(self.tools), 'tool')}: {names}".strip(": ")

    def is_pinned(self, tool: str) -> bool:
        patterns = self._settings.always_load
        if isinstance(patterns, bool):
            return patterns
        return any(fnmatchcase(tool, pattern) for pattern in patterns)

    def _note_change(self) -> None:
        if self.state == "ready":
            self.idle.clear()
        self._refresh_wanted.set()

    async def _fetch(self, request: _Request, asker: Asker | None) -> Json:
        try:
            return await self._request(request, _FETCH_TIMEOUT, asker)
        except RefusedError as error:
            raise ToolError(f"{self.name} refused: {_describe_error(error)}") from None

    async def _request(self, request: _Request, seconds: float, asker: Asker | None) -> Json:
        """Raises `RefusedError` or `ToolError`."""
        from pilothouse.core.mcp.elicitation import Elicitor  # Late, for a quick start.

        elicitor = Elicitor(self.name, asker, self._journal, self._environ)
        try:
            result = await self._deliver(request, seconds, elicitor)
        except (RefusedError, ToolError):
            raise
        except TimeoutError:
            raise ToolError(
                f"{self.name} gave no answer in {seconds:g} s. The call may have had an effect."
            ) from None
        except VisitNeededError as error:
            raise RefusedError(await elicitor.ask_for_visits(str(error), error.visits)) from None
        except SignInNeededError as error:
            self.challenge = error.challenge
            await self.refresh()
            self._report(self._sign_in_advice())
            raise self._signed_out_error() from None
        except Exception as error:
            _logger.warning("A request to the MCP server %s failed", self.name, exc_info=True)
            await self.refresh()
            problem = f"{self.name} failed: {_describe_error(error)}"
            if not isinstance(error, NotDeliveredError):
                problem += " The call may have had an effect, so it was not sent again."
            raise ToolError(problem) from None
        self._pauses_left = list(RECONNECT_PAUSES)
        cleaned: Json = clean_json(result)
        return cleaned

    async def _deliver(self, request: _Request, seconds: float, elicitor: "Elicitor") -> Json:
        connection = await self.require_ready(START_TIMEOUT)
        with suppress(NotDeliveredError):
            return await self._requests.run(request(connection), seconds, elicitor.ask)
        if connection is self._connection:
            await self.refresh()
        connection = await self.require_ready(START_TIMEOUT)
        return await self._requests.run(request(connection), seconds, elicitor.ask)

    def _signed_out_error(self) -> ToolError:
        return ToolError(f"{self.name} needs the person to sign in. Go on without it.")

    def _down_error(self) -> ToolError:
        if self.state == "signed_out":
            return self._signed_out_error()
        problem = self.problem or ("It is off." if self.state == "off" else "It is still starting.")
        return ToolError(f"The server {self.name} is down. {problem} Go on without it.")

    async def _run(self) -> None:
        try:
            with self._cancel_scope:
                pause: float | None = 0.0
                while pause is not None:
                    await anyio.sleep(pause)
                    pause = await self._connect_once()
        finally:
            self._connection = None
            self.idle.set()

    async def _connect_once(self) -> float | None:
        """Holds a connection until it fails. Returns the pause before the next, if there is one."""
        try:
            await self._stay_connected()
        except Exception as error:
            if self.state == "off":
                _logger.debug("The MCP server %s stopped uncleanly", self.name, exc_info=True)
                return None
            _logger.warning("The MCP server %s is down", self.name, exc_info=True)
            if self._pauses_left and not isinstance(first_error(error), SignInNeededError):
                return self._pauses_left.pop(0)
            self._report_failure(first_error(error))
        return None

    async def _stay_connected(self) -> None:
        settings = self._resolve_settings()
        sdk = await asyncio.to_thread(import_module, "pilothouse.core.mcp.connection")
        side = sdk.ClientSide(
            root=self._workspace.files.root,
            log=self.log,
            http=self._http,
            account=None if why_no_sign_in(settings) else await self.account(),
            elicit=self._requests.elicit,
            on_change=self._note_change,
        )
        with anyio.fail_after(START_TIMEOUT) as start_timeout:
            async with sdk.connect(settings, side) as connection:
                self._refresh_wanted.clear()
                await self._make_lists(connection)
                start_timeout.deadline = math.inf
                await self._keep_lists_fresh(connection)

    async def _keep_lists_fresh(self, connection: "McpConnection") -> None:
        connected_at = time.monotonic()
        try:
            while True:
                await self._refresh_wanted.wait()
                self._refresh_wanted.clear()
                self.idle.clear()
                await self._make_lists(connection)
        except Exception:
            self._note_drop(connected_at)
            # Closing now would hide from those requests that they were not delivered.
            await self._requests.wait_for_running(REFRESH_TIMEOUT)
            raise
        except asyncio.CancelledError:
            # A transport that fails cancels the block that it serves.
            self._note_drop(connected_at)
            raise

    def _note_drop(self, connected_at: float) -> None:
        self._connection = None
        if self.state == "ready":
            self.state = "starting"
            self.idle.clear()
        if time.monotonic() - connected_at > _LASTING_SECONDS:
            self._pauses_left = list(RECONNECT_PAUSES)

    async def _make_lists(self, connection: "McpConnection") -> None:
        tools = await connection.list_tools()
        self.resources = clean_json(await connection.list_resources())
        self.prompts = clean_json(await connection.list_prompts())
        if self.state == "off":
            return
        self._resource_tool = None
        if self.resources:
            tools.append(resources.tool_listing([tool["name"] for tool in tools]))
            self._resource_tool = tools[-1]["name"]
        if self._pauses_left is None:
            self._pauses_left = list(RECONNECT_PAUSES)
        self.instructions = clean_json(connection.instructions)
        self._connection = connection
        self._has_worked = True
        self._reported_problem = ""
        self._set_tools(tools)

    def _set_tools(self, listed: list[Json]) -> None:
        self.tools = [tool for tool in clean_json(listed) if self._is_wanted(tool["name"])]
        self.left_out = [tool["name"] for tool in listed if not self._is_wanted(tool["name"])]
        inventory = self._journal.inventory
        inventory.forget("MCP tool", self.name)
        for name in self.left_out:
            reason = "The server's setting `tools` leaves it out. Add it there to use it."
            inventory.not_used("MCP tool", name, self.name, "disabled", reason)
        self.state = "ready"
        self._on_tools_listed()
        self.idle.set()

    def _is_wanted(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self._settings.tools)

    def _report_failure(self, error: BaseException) -> None:
        if isinstance(error, SignInNeededError):
            self.state = "signed_out"
            self.challenge = error.challenge
            self.problem = f"Sign in with: pilothouse mcp login {shlex.quote(self.name)}"
            self._report(self._sign_in_advice())
            return
        problem = _describe_error(error)
        with suppress(OSError):
            if self._settings.command and self.log.stat().st_size:
                problem += f" Its log is {self.log}"
        self.state = "failed"
        self.problem = self._journal.redactor.redact(problem)
        self._report(f"The MCP server {self.name} is down. {self.problem}")

    def _sign_in_advice(self) -> str:
        return (
            f"The MCP server {self.name} needs you to sign in: /mcp login {self.name}, "
            f"or pilothouse mcp login {shlex.quote(self.name)}"
        )

    def _report(self, text: str) -> None:
        if text != self._reported_problem:
            self._reported_problem = text
            self._journal.notify(text, "warning")

    def _resolve_settings(self) -> McpServer:
        """Returns the settings with their variables expanded. Raises `UserError` or `OSError`."""
        settings = expand_settings(self._settings, self._environ)
        self._journal.redactor.learn(secrets_in(settings))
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
        cwd = root / settings.cwd
        update: Json = {"command": command, "args": args, "env": env, "cwd": str(cwd)}
        if settings.roots is None:
            texts = [command, *args, *settings.env.values()]
            update["roots"] = not names_a_folder(texts, cwd, env.get("HOME", ""))
        return settings.model_copy(update=update)


def _describe_error(error: BaseException) -> str:
    error = first_error(error)
    if isinstance(error, TimeoutError):
        return f"It did not start within {START_TIMEOUT:g} s."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}. Install it, or correct its name."
    message = one_line(str(error) or type(error).__name__, _MAX_ERROR_LENGTH)
    return f"{message.rstrip('.')}."
