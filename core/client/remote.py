"""A connection to an engine in another process. It outlasts that engine's death."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean_json
from pilothouse.core.client import sockets
from pilothouse.core.client.launching import next_launch
from pilothouse.core.client.spawn import EngineSocket, connect_or_spawn
from pilothouse.core.protocol.codec import encode, parse_event
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Notice
from pilothouse.core.protocol.live import Closed, Ready, Reset
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch

RESTARTS: Final = 3
"""Within `RESTART_WINDOW` seconds."""
RESTART_WINDOW: Final = 60.0
_CLOSING_WAIT: Final = 6.0
_DIED: Final = "The engine died, and the session is resumed from its log. Send a message to go on."
_NOT_APPLIED: Final = (
    "This session was running already, so it keeps the options that it began with."
)


class RemoteConnection:
    outlives_us = True

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._debug_log = Home.find(launch.environ).debug_log
        self._ready: Ready | None = None
        self._deaths: list[float] = []
        self._notice, self._first = "", b""
        self._unsent: list[bytes] | None = []
        """Commands that wait for a connection. None while there is one."""
        self._closing, self._one_reader = False, asyncio.Lock()

    @classmethod
    async def open(cls, launch: Launch, reached: EngineSocket | None = None) -> "RemoteConnection":
        """Raises `UserError` if the session cannot be opened."""
        remote = cls(launch)
        await remote._connect(launch, reached)
        given = (
            launch.options.keys() - {"theme"} or launch.plan or launch.approve_plan or launch.debug
        )
        if remote._reached.process is None and given:
            remote._notice = _NOT_APPLIED
        return remote

    def send(self, command: Command) -> None:
        line = encode(type(command).model_validate(clean_json(command.model_dump())))
        if self._unsent is not None:
            self._unsent.append(line)
        elif not self._closing:
            self._writer.write(line)

    async def events(self, *, past: bool = True) -> AsyncIterator[Event]:
        while not self._closing:
            line, self._first = self._first or await self._line(), b""
            event = (
                None if self._closing else parse_event(line) if line else await self._reconnect()
            )
            if event is None:
                continue
            past = past or event.type == "ready"
            if past or event.type in ("notice", "closed"):
                yield event
            if event.type == "closed":
                return
            if event.type == "ready":
                self._ready, notice, self._notice = event, self._notice, ""
                if notice:
                    yield Notice(text=notice, level="warning")

    async def close(self) -> None:
        """An engine that is left idle and alone has ended by the time that this returns."""
        self._closing = True
        with suppress(OSError, TimeoutError):
            async with asyncio.timeout(_CLOSING_WAIT):
                self._writer.write_eof()
                while await self._line():
                    pass
        self._writer.close()

    async def _connect(self, launch: Launch, reached: EngineSocket | None = None) -> None:
        for _ in range(2):  # An engine may be on its way out just as we join it.
            self._reached, reached = reached or connect_or_spawn(launch), None
            self._reader, self._writer = await asyncio.open_unix_connection(
                sock=self._reached.socket, limit=sockets.LONGEST_LINE
            )
            self._writer.write(sockets.WATCH)
            if first := await self._line():
                break
            self._writer.close()
        else:
            raise UserError(f"The engine ended as it started. To see why, read {self._debug_log}")
        if isinstance(event := parse_event(first), Closed) and event.problem:
            self._writer.close()
            raise UserError(event.problem)
        self._writer.write(b"".join(self._unsent or ()))
        self._first, self._unsent = first, None

    async def _line(self) -> bytes:
        """Empty at the end."""
        with suppress(OSError, ValueError):
            async with self._one_reader:
                line = await self._reader.readline()
            return line if line.endswith(b"\n") else b""
        return b""

    async def _reconnect(self) -> Reset | Closed:
        self._writer.close()
        self._unsent, now, ready = [], time.monotonic(), self._ready
        self._deaths = [*(at for at in self._deaths if now - at < RESTART_WINDOW), now]
        if len(self._deaths) > RESTARTS:
            return Closed(
                problem=f"The engine keeps ending. To see why, read {self._debug_log}. "
                "Go on later with: pilothouse --continue"
            )
        launch = self._launch
        if ready:
            logged = (Home.find(launch.environ).sessions / ready.session / LOG_NAME).exists()
            launch = replace(
                next_launch(launch, ready), resume=ready.session if logged else None, revived=logged
            )
        try:
            try:
                await self._connect(launch)
            except UserError:  # Another client may have been quicker to start one.
                await self._connect(launch)
        except UserError as error:
            return Closed(problem=f"The engine ended, and cannot start again. {error}")
        if self._reached.process:
            self._notice = _DIED
        return Reset()
