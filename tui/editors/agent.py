"""Takes an editor's requests, and keeps the sessions that it has open."""

import asyncio
import re
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any, Final

from acp import Client, RequestError, schema
from acp.connection import StreamDirection, StreamEvent

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import printable
from pilothouse.core.client.launching import joining_launch
from pilothouse.core.session.listing import summarise
from pilothouse.core.session.store import find_log, logs_in, recent_logs
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.pasted_images import PastedImages
from pilothouse.core.system.repository import find_root
from pilothouse.tui.editors.engines import open_engine
from pilothouse.tui.editors.prompts import Block, message_from
from pilothouse.tui.editors.session import EditorSession

Servers = (
    Sequence[
        schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio
    ]
    | None
)

PROTOCOL_VERSION: Final = 1
_PAGE: Final = 50
_INVALID_PARAMS: Final = -32602
_FAILED: Final = -32603
_NOT_FOUND: Final = -32002
_SET_UP_A_MODEL: Final = (
    "Run `pilothouse` in a terminal to set a model up, or add --model PROVIDER/MODEL after `acp` "
    "in the editor's settings. Then start a new thread."
)


class EditorAgent:
    """The agent that the SDK serves. It calls each public method for the request of that name."""

    _client: Client

    def __init__(self, launch: Launch) -> None:
        """Each session starts from `launch`, in the folder that the editor names."""
        # No turn waits for the offer of a review, so it would come after the prompt's answer.
        options = {**launch.options, "offer_review": False}
        self._launch = replace(launch, options=options, attended=True, offers_check=True)
        self._home = Home.find(launch.environ)
        self._trusted_digests: dict[Path, str] = {}
        """What `--trust` was given for in each project: its files when we first saw them."""
        self._with_pinned_trust(launch)
        self._capabilities = schema.ClientCapabilities()
        self._sessions: dict[str, EditorSession] = {}
        self._servers: dict[str, Servers] = {}
        self._opening = asyncio.Lock()
        self._unsent_prompts: dict[object, str] = {}
        """The sessions of the prompts that are still being prepared. A cancellation drops them."""

    def on_connect(self, client: Client) -> None:
        self._client = client

    def observe(self, event: StreamEvent) -> Awaitable[None] | None:
        """Sees each message pass. Only so can a new session's updates follow its id."""
        result = event.message.get("result")
        if event.direction is not StreamDirection.OUTGOING or not isinstance(result, dict):
            return None
        session = self._sessions.get(result.get("sessionId", ""))
        return session.announce() if session else None

    async def close_all(self) -> None:
        await asyncio.gather(*(session.close() for session in self._sessions.values()))

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        self._capabilities = client_capabilities or self._capabilities
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=schema.Implementation(
                name="pilothouse", title="Pilothouse", version=version("pilothouse")
            ),
            agent_capabilities=schema.AgentCapabilities(
                load_session=True,
                prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
                session_capabilities=schema.SessionCapabilities(
                    list=schema.SessionListCapabilities(),
                    resume=schema.SessionResumeCapabilities(),
                    close=schema.SessionCloseCapabilities(),
                ),
            ),
            auth_methods=[],
        )

    async def new_session(
        self, cwd: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.NewSessionResponse:
        launch = replace(self._launch, cwd=_folder(cwd))
        with _as_error(_FAILED):
            session = await self._open(launch, mcp_servers)
            ready = session.ready
            # Before the question of trust, the project's own settings may yet name a model.
            if ready.model is None and ready.settled:
                await self._sessions.pop(session.id).close()
                problem = ready.model_problem if ready.wanted_model else "No model is set."
                raise UserError(f"{problem} {_SET_UP_A_MODEL}")
        return schema.NewSessionResponse(
            session_id=session.id, modes=session.modes, config_options=session.config_options
        )

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.LoadSessionResponse:
        session = await self._reopen(session_id, _folder(cwd), mcp_servers, shows_past=True)
        return schema.LoadSessionResponse(
            modes=session.modes, config_options=session.config_options
        )

    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Servers = None, **_: Any
    ) -> schema.ResumeSessionResponse:
        session = await self._reopen(session_id, _folder(cwd), mcp_servers, shows_past=False)
        return schema.ResumeSessionResponse(
            modes=session.modes, config_options=session.config_options
        )

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor and not re.fullmatch(r"[0-9]{1,9}", cursor):
            raise RequestError(_INVALID_PARAMS, "That is no cursor of ours. List from the start.")
        folder = _folder(cwd) if cwd else None
        return await asyncio.to_thread(self._list_page, folder, int(cursor or 0))

    async def close_session(self, session_id: str, **_: Any) -> None:
        if session := self._sessions.get(session_id):
            await session.close()
            self._sessions.pop(session_id, None)

    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        key = object()
        self._unsent_prompts[key] = session_id
        try:
            session = await self._running(session_id)
            images = PastedImages(self._home.pasted_images)
            with _as_error(_INVALID_PARAMS):
                folder = session.ready.folder
                message = await asyncio.to_thread(message_from, prompt, folder, images)
        finally:
            is_wanted = self._unsent_prompts.pop(key, None) is not None
        if not is_wanted:
            return schema.PromptResponse(stop_reason="cancelled")
        with _as_error(_FAILED):
            return schema.PromptResponse(stop_reason=await session.prompt(message))

    async def cancel(self, session_id: str, **_: Any) -> None:
        unsent = self._unsent_prompts
        self._unsent_prompts = {key: id for key, id in unsent.items() if id != session_id}
        if session := self._sessions.get(session_id):
            session.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option(session_id=session_id, config_id="mode", value=mode_id)

    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        session = await self._running(session_id)
        with _as_error(_INVALID_PARAMS):
            await session.set_option(config_id, value)
            await session.announce()
            return schema.SetSessionConfigOptionResponse(config_options=session.config_options)

    async def _running(self, session_id: str) -> EditorSession:
        """Returns an open session. If it was stopped from outside, it is resumed."""
        session = self._sessions.get(session_id)
        if session is None:
            problem = f"Session {printable(session_id)} is not open. Load it, or start a new one."
            raise RequestError(_NOT_FOUND, problem)
        if not session.ending:
            return session
        servers = self._servers[session_id]
        return await self._reopen(session_id, session.folder, servers, shows_past=False)

    async def _reopen(
        self, session_id: str, folder: Path, servers: Servers, *, shows_past: bool
    ) -> EditorSession:
        async with self._opening:
            with _as_error(_NOT_FOUND):
                log = find_log(self._home.sessions, session_id)
            await self.close_session(session_id)
            with _as_error(_FAILED):
                launch = joining_launch(replace(self._launch, cwd=folder), log, is_running=False)
                session = await self._open(launch, servers, session_id, shows_past=shows_past)
        await session.announce()
        return session

    def _with_pinned_trust(self, launch: Launch) -> Launch:
        if not launch.trust:
            return launch
        from pilothouse.core.settings.loading import with_pinned_trust  # Late, for a quick start.

        root = find_root(launch.cwd.resolve())
        launch = replace(launch, trusted_digest=self._trusted_digests.get(root, ""))
        launch = with_pinned_trust(launch, root)
        self._trusted_digests[root] = launch.trusted_digest
        return launch

    async def _open(
        self, launch: Launch, servers: Servers, known_id: str = "", *, shows_past: bool = False
    ) -> EditorSession:
        if servers:
            given = launch.options.get("mcp")
            all_servers = (given if isinstance(given, dict) else {}) | _server_settings(servers)
            launch = replace(launch, options={**launch.options, "mcp": all_servers})
        connection = await open_engine(self._with_pinned_trust(launch))
        session = EditorSession(
            connection, self._client, self._capabilities, self._home, launch.cwd
        )
        try:
            await session.open(known_id, shows_past=shows_past)
        except BaseException:
            await session.close()
            raise
        self._sessions[session.id] = session
        self._servers[session.id] = servers
        return session

    def _list_page(self, folder: Path | None, start: int) -> schema.ListSessionsResponse:
        sessions = self._home.sessions
        all_logs = logs_in(sessions, folder) if folder else recent_logs(sessions)
        logs = list(islice(all_logs, start, start + _PAGE + 1))
        listed = [
            schema.SessionInfo(
                session_id=summary.id,
                cwd=summary.cwd,
                title=printable(summary.title),
                updated_at=datetime.fromtimestamp(summary.updated, UTC).isoformat(),
            )
            for summary in summarise(logs[:_PAGE])
            if summary.title
        ]
        next_cursor = str(start + _PAGE) if len(logs) > _PAGE else None
        return schema.ListSessionsResponse(sessions=listed, next_cursor=next_cursor)


@contextmanager
def _as_error(code: int) -> Iterator[None]:
    """Editors show an error's message and little else, so the next step must be in it."""
    try:
        yield
    except UserError as error:
        raise RequestError(code, printable(str(error))) from None


def _folder(cwd: str) -> Path:
    folder = Path(cwd)
    if not (folder.is_absolute() and folder.is_dir()):
        problem = f"{printable(cwd)} is not the full path of a folder. Open a project first."
        raise RequestError(_INVALID_PARAMS, problem)
    return folder.resolve()


def _server_settings(servers: Servers) -> dict[str, dict[str, object]]:
    """Returns the editor's MCP servers as our `mcp` setting."""
    settings: dict[str, dict[str, object]] = {}
    for server in servers or ():
        if isinstance(server, schema.McpServerStdio):
            env = {variable.name: variable.value for variable in server.env}
            settings[server.name] = {"command": server.command, "args": server.args, "env": env}
        elif isinstance(server, schema.AcpMcpServer):
            raise UserError(f"The MCP server {server.name} needs a command or an address.")
        else:
            headers = {header.name: header.value for header in server.headers}
            settings[server.name] = {"type": server.type, "url": server.url, "headers": headers}
    return settings
