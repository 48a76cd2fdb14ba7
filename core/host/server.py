"""Serves one engine to any number of clients."""

import asyncio
from contextlib import suppress
from pathlib import Path

from pilothouse.core.client import sockets
from pilothouse.core.engine.engine import Engine
from pilothouse.core.host.feed import Feed
from pilothouse.core.protocol.codec import parse_command
from pilothouse.core.protocol.commands import Interrupt
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Presence
from pilothouse.core.protocol.live import Closed


class SocketServer:
    def __init__(self, engine: Engine, folder: Path, *, owned: bool = False) -> None:
        """`owned` says that the process has a client of its own, which decides when it ends."""
        self.finished = asyncio.Event()
        """Set when it is told to stop, or is idle with nobody watching."""
        self._engine, self._journal, self._owned = engine, engine.journal, owned
        self._path = folder / engine.journal.session
        self._feeds: set[Feed] = set()
        self._writers: set[asyncio.StreamWriter] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._listener: asyncio.Server | None = None
        self._journal.watchers.append(self._watch)

    async def listen(self) -> None:
        try:
            sock = sockets.listen(self._path.parent, self._path.name)
        except OSError as error:
            self._journal.notify(
                f"Cannot listen at {self._path}: {error.strerror}. Nothing can attach to this run.",
                "warning",
            )
        else:
            self._listener = await asyncio.start_unix_server(
                self.adopt, sock=sock, limit=sockets.LONGEST_LINE
            )

    def adopt(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writers.add(writer)
        self._keep(asyncio.create_task(self._serve(reader, writer)))

    def stop(self) -> None:
        self._engine.send(Interrupt())
        self.finished.set()

    async def close(self) -> None:
        """A client's socket closes last, so that by then the session is free to open again."""
        if self._listener:
            self._listener.close()
            self._path.unlink(missing_ok=True)
        self._journal.watchers.remove(self._watch)
        await self._engine.close()
        self._journal.publish(Closed())
        feeds, self._feeds = self._feeds, set()
        await asyncio.gather(*(feed.close() for feed in feeds))
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for writer in self._writers:
            writer.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, ValueError):
            if (wish := await reader.readline()) == sockets.STOP:
                self._engine.dispatcher.workflows.scheduler.cancel()
                self.stop()
            elif wish == sockets.WATCH and not self.finished.is_set():
                await self._attend(reader, writer)
        await self._finish_if_idle()
        if not self.finished.is_set():
            self._writers.discard(writer)
            writer.transport.abort()

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._feeds.add(feed := Feed(self._engine, writer))
        if not self._journal.state.watched:
            self._journal.record(Presence(watched=True))
        try:
            while (line := await reader.readline()).endswith(b"\n") and not self.finished.is_set():
                if command := parse_command(line):
                    self._engine.send(command)
                else:
                    self._journal.notify(
                        "A client sent an unknown command. Is it a newer Pilothouse?", "warning"
                    )
        finally:
            if feed in self._feeds and not self.finished.is_set():
                self._feeds.remove(feed)
                await feed.close()

    def _watch(self, event: Event) -> None:
        if event.type == "result" and not self._feeds:
            self._keep(asyncio.create_task(self._finish_if_idle()))

    async def _finish_if_idle(self) -> None:
        idle = await self._engine.is_idle()
        if self._feeds or self._owned:
            return
        if idle:
            self.finished.set()
        elif self._journal.state.watched and not self.finished.is_set():
            self._journal.record(Presence(watched=False))

    def _keep(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
