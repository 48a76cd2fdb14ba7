"""A connection to an engine in another process. It outlasts that engine's death.

- An engine that ends on purpose sends `Closed` first. If the socket ends without that, the engine
  has died or has cut us off. We then join it again, or start another from the session's log.
  If the session has a reviver, the start is left to that, which knows the run's own launch.
- After that the reader gets a `Reset`, and then the session from its start.
- Commands that are sent while there is no socket wait for the next one.
- After more than `MAX_RESTARTS` in `RESTART_WINDOW`, the reader gets a `Closed` with the problem.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Final

from pilothouse.core.base.debug_log import open_debug_log
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.redaction import Redactor, known_secrets
from pilothouse.core.base.text import clean_json
from pilothouse.core.client import sockets
from pilothouse.core.client.launching import next_launch, revived_launch
from pilothouse.core.client.spawn import EngineSocket, connect_or_spawn, connect_to_engine
from pilothouse.core.protocol.codec import encode, parse_event
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Notice
from pilothouse.core.protocol.live import Closed, Ready, Reset
from pilothouse.core.session.reviver_lock import has_reviver
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

MAX_RESTARTS: Final = 6
"""One more than a turn gets, so that an engine can still log that the turn is given up."""
RESTART_WINDOW: Final = 60.0
"""In seconds."""
_CLOSING_TIMEOUT: Final = 6.0
_ENGINE_DIED: Final = "The engine died, and the session is resumed from its log."
_OPTIONS_IGNORED: Final = (
    "This session was running already, so it keeps the options that it began with."
)


class RemoteConnection:
    """The `Connection` to an engine's process, over its socket. Make one with `open`."""

    outlives_us = True

    # `_open_stream` sets these, anew for each socket.
    _engine: EngineSocket
    _reader: asyncio.StreamReader
    _writer: asyncio.StreamWriter

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._home = Home.find(launch.environ)
        self._last_ready: Ready | None = None
        self._restart_times: list[float] = []
        self._lost_engine_at = math.inf
        self._warning = ""
        """It is given to the reader after the next `Ready`."""
        self._peeked_line = b""
        """The engine's first line, which `_connect` has read and `events` has yet to yield."""
        self._unsent: list[bytes] | None = []
        """Commands that wait for a socket. None while there is one."""
        self._is_closing = False
        self._is_away = False
        self._read_lock = asyncio.Lock()
        """Both `events` and `close` read, and a stream allows only one reader at a time."""

    @classmethod
    async def open(cls, launch: Launch, engine: EngineSocket | None = None) -> "RemoteConnection":
        """Connects to `engine`, or else finds or starts one.

        Raises `UserError` if the session cannot be opened.
        """
        remote = cls(launch)
        # For the client's own errors, in a process that has not opened the log itself.
        redactor = Redactor(known_secrets(launch.environ))
        open_debug_log(remote._home.debug_log, redactor, debug=launch.debug)
        await remote._connect(launch, engine)
        was_running = remote._engine.process is None
        if was_running and _has_engine_options(launch) and not launch.borrows_options:
            remote._warning = _OPTIONS_IGNORED
        return remote

    def send(self, command: Command) -> None:
        self._send_line(encode_command(command))

    def set_away(self, is_away: bool) -> None:
        if is_away != self._is_away:
            self._is_away = is_away
            self._send_line(sockets.AWAY if is_away else sockets.BACK)

    def expect_message(self) -> None:
        if self._engine.process:  # One that was running has no need, and may be too old to know.
            self._send_line(sockets.EXPECT_MESSAGE)

    def _send_line(self, line: bytes) -> None:
        if self._unsent is not None:
            self._unsent.append(line)
        elif not (self._is_closing or self._writer.is_closing()):
            self._writer.write(line)

    async def events(self, *, past: bool = True) -> AsyncIterator[Event]:
        is_skipping_past = not past
        while not self._is_closing:
            event = await self._next_event()
            if event is None:
                continue
            if event.type == "ready":
                is_skipping_past = False
            if event.type == "engine_restarted" and event.at >= self._lost_engine_at:
                self._warning = ""  # The new engine has told the person itself.
            if not is_skipping_past or event.type in ("notice", "closed"):
                yield event
            if event.type == "closed":
                return
            if event.type == "ready":
                self._last_ready = event
                if warning := self._warning:
                    self._warning = ""
                    yield Notice(text=warning, level="warning")

    async def close(self) -> None:
        """Hangs up. An engine that is left idle and alone has ended by the time this returns."""
        self._is_closing = True
        with suppress(OSError, TimeoutError):
            async with asyncio.timeout(_CLOSING_TIMEOUT):
                self._writer.write_eof()
                while await self._read_line():
                    pass
        self._writer.close()

    async def _next_event(self) -> Event | None:
        """Returns None for a line that is no event that we know, and once we are closing."""
        line = self._peeked_line or await self._read_line()
        self._peeked_line = b""
        if self._is_closing:
            return None
        if not line:
            return await self._reconnect()
        return parse_event(line)

    async def _read_line(self) -> bytes:
        """Returns a whole line, or nothing if the socket has ended."""
        try:
            async with self._read_lock:
                line = await self._reader.readline()
        except (OSError, ValueError):
            return b""
        return line if line.endswith(b"\n") else b""

    async def _connect(self, launch: Launch, engine: EngineSocket | None = None) -> None:
        first_line = await self._open_stream(engine or connect_or_spawn(launch))
        if not first_line:  # An engine may be on its way out just as we join it.
            first_line = await self._open_stream(connect_or_spawn(launch))
        if not first_line:
            raise UserError(
                f"The engine ended as it started. To see why, read {self._home.debug_log}"
            )
        first_event = parse_event(first_line)
        if isinstance(first_event, Closed) and first_event.problem:
            self._writer.close()
            raise UserError(first_event.problem)
        self._peeked_line = first_line
        self._writer.write(b"".join(self._unsent or ()))
        self._unsent = None

    async def _open_stream(self, engine: EngineSocket) -> bytes:
        """Asks to watch the session. Returns the engine's first line, or nothing if it hung up."""
        self._engine = engine
        self._reader, self._writer = await asyncio.open_unix_connection(
            sock=engine.socket, limit=sockets.LONGEST_LINE
        )
        self._writer.write(sockets.WATCH)
        if self._is_away:
            self._writer.write(sockets.AWAY)
        first_line = await self._read_line()
        if not first_line:
            self._writer.close()
        return first_line

    async def _reconnect(self) -> Reset | Closed:
        self._writer.close()
        self._unsent = []
        self._lost_engine_at = time.time()
        if self._count_restart() > MAX_RESTARTS:
            return Closed(
                problem=f"The engine keeps ending. To see why, read {self._home.debug_log}. "
                "Go on later with: pilothouse --continue"
            )
        launch = self._launch_after_death()
        try:
            try:
                await self._connect(launch, await self._surviving_engine(launch))
            except UserError:  # Another client may have been quicker to start one.
                await self._connect(launch)
        except UserError as error:
            return Closed(problem=f"The engine ended, and cannot start again. {error}")
        if self._engine.process:
            self._warning = _ENGINE_DIED
        return Reset()

    async def _surviving_engine(self, launch: Launch) -> EngineSocket | None:
        """Returns the session's engine if it still runs, or once its reviver has started one."""
        if not (launch.resume and has_reviver(self._home.sessions / launch.resume)):
            return None
        connection = await asyncio.to_thread(connect_to_engine, self._home, launch.resume)
        return EngineSocket(connection, None) if connection else None

    def _count_restart(self) -> int:
        """Notes a restart, and returns how many there have been within `RESTART_WINDOW`."""
        now = time.monotonic()
        recent = [moment for moment in self._restart_times if now - moment < RESTART_WINDOW]
        self._restart_times = [*recent, now]
        return len(self._restart_times)

    def _launch_after_death(self) -> Launch:
        """Returns the launch that takes over the session, from as far as it had come."""
        ready = self._last_ready
        if ready is None:
            return self._launch
        # A session in which nothing has been said has no log yet.
        if (self._home.sessions / ready.session / LOG_NAME).exists():
            return revived_launch(self._launch, ready)
        return next_launch(self._launch, ready)


def encode_command(command: Command) -> bytes:
    """What a person types or pastes may hold characters that JSON cannot carry."""
    return encode(type(command).model_validate(clean_json(command.model_dump())))


def _has_engine_options(launch: Launch) -> bool:
    """Whether the launch asks for anything that only a new engine could put into effect."""
    settings = launch.options.keys() - {"theme"}
    return bool(settings or launch.plan or launch.approve_plan or launch.debug)
