"""Opens the engine behind an editor's session.

It runs in this process, so it ends with the editor, however that ends. It still has its socket and
its card, so the board and the workbench can join it. A session that is running already is joined.
"""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.client.remote import RemoteConnection
from pilothouse.core.client.spawn import EngineSocket, connect_to_engine
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Connection, Event
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch


class _OwnEngine:
    """The `Connection` to an engine in this process, which also serves other clients."""

    outlives_us = False

    def __init__(self, launch: Launch) -> None:
        # Late, so that the editor's first request is answered sooner.
        from pilothouse.core.engine.engine import Engine
        from pilothouse.core.host.server import SocketServer

        self._engine = Engine(replace(launch, is_hosted=True))
        self._server = SocketServer(self._engine, Home.find(launch.environ).sockets, owned=True)
        self._tasks = Supervisor()
        self._serving = self._tasks.start(self._serve(), "serving an editor's session")

    def send(self, command: Command) -> None:
        self._engine.send(command)

    def events(self, *, past: bool = True) -> AsyncIterator[Event]:
        return self._engine.events(past=past)

    async def close(self) -> None:
        self._server.finished.set()
        await asyncio.wait([self._serving])

    async def _serve(self) -> None:
        try:
            await self._server.listen()
            await self._server.finished.wait()  # `pilothouse stop` sets it too.
        finally:
            await self._server.close()


async def open_engine(launch: Launch) -> Connection:
    """Raises `UserError` if the session cannot be opened."""
    if launch.resume:
        home = Home.find(launch.environ)
        if socket := await asyncio.to_thread(connect_to_engine, home, launch.resume):
            return await RemoteConnection.open(launch, EngineSocket(socket, None))
    return _OwnEngine(launch)
