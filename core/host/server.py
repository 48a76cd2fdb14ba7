"""Serves one engine to any number of clients, over the session's socket.

- A client's first line says what it wants (`client/sockets.py`). A watcher gets a `Feed`, and may
  send commands. One that only peeks, or tells it one thing, is no watcher.
- The journal records whether anybody is watching. A client that is `AWAY`, or that only sends
  `HOLD`, is not. `absent_clients.py` says how long those keep an idle engine.
- An engine that is idle with nobody watching is finished, unless its process has a client of its
  own. That is checked whenever a client leaves, and whenever an unwatched turn ends.
- If that turn could not be saved, the engine first stays up to an hour for room on the disk.
- An engine that has work and nobody watching gets a `Reviver`, until it is idle or told to stop.
- Sockets close last of all. So a client that sees its socket close can open the session again.
"""

import asyncio
import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.client import sockets
from pilothouse.core.engine.engine import Engine
from pilothouse.core.engine.saving import RETRY_SECONDS
from pilothouse.core.host.absent_clients import AbsentClients
from pilothouse.core.host.card_keeper import CardKeeper
from pilothouse.core.host.feed import Feed
from pilothouse.core.host.reviver import Reviver
from pilothouse.core.host.visits import show_present, take_command
from pilothouse.core.protocol.base import Ticketed
from pilothouse.core.protocol.codec import encode, parse_command
from pilothouse.core.protocol.commands import Interrupt
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import Presence
from pilothouse.core.protocol.live import Closed, CommandHandled

_UNKNOWN_COMMAND: Final = "A client sent an unknown command. Is it a newer Pilothouse?"
_LONGEST_WAIT_TO_SAVE: Final = 3600.0

logger = logging.getLogger(__name__)


class SocketServer:
    """Lets clients in other processes watch and drive an engine, which it closes in the end."""

    def __init__(self, engine: Engine, folder: Path, *, owned: bool = False) -> None:
        """`owned` says that the process has a client of its own, which decides when it ends."""
        self.finished = asyncio.Event()
        """Set when it is told to stop, or is idle with nobody watching."""
        self._engine = engine
        self._journal = engine.journal
        self._is_owned = owned
        self._path = folder / engine.journal.session
        self._feeds: set[Feed] = set()
        self._writers: set[asyncio.StreamWriter] = set()
        self._tasks = Supervisor(self._journal.notify_error)
        self._listener: asyncio.Server | None = None
        self._stays_until = 0.0
        self._commands_of_visitors = 0
        self._card = CardKeeper(engine)
        self._reviver = Reviver(engine)
        self._absent = AbsentClients(self._journal, self._check_soon)
        self._was_idle = False
        self._journal.watchers.append(self._on_event)

    async def listen(self) -> None:
        """Opens the session's socket. If that fails, the run goes on with a warning."""
        try:
            listening_socket = sockets.listen(self._path.parent, self._path.name)
        except OSError as error:
            self._journal.notify(
                f"Cannot listen at {self._path}: {error.strerror}. Nothing can attach to this run.",
                "warning",
            )
        else:
            self._listener = await asyncio.start_unix_server(
                self.accept, sock=listening_socket, limit=sockets.LONGEST_LINE
            )

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        """Serves a connected client in the background."""
        self._writers.add(writer)
        self._tasks.start(self._serve(reader, writer), "serving a client")

    def stop(self) -> None:
        """Interrupts the running turn, and sets `finished`."""
        self._reviver.end()
        self._engine.send(Interrupt())
        self.finished.set()

    async def close(self) -> None:
        """Closes the engine, tells the clients so, and then hangs up on them."""
        self._reviver.end()
        if self._listener:
            self._listener.close()
            with suppress(OSError):  # A later engine removes a socket that nobody listens at.
                self._path.unlink()
        self._journal.watchers.remove(self._on_event)
        self._absent.close()
        await self._engine.close(when_stopped=self._card.close)
        self._journal.publish(Closed(was_idle=self._was_idle))
        feeds = self._feeds
        self._feeds = set()
        await asyncio.gather(*(feed.close() for feed in feeds))
        await self._tasks.cancel()
        for writer in self._writers:
            writer.close()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The client may vanish, or send a line that is over the limit.
        with suppress(OSError, ValueError):
            request = await reader.readline()
            if request == sockets.PEEK:
                show_present(self._engine, self._card.question, writer)
                self._hang_up(writer)
                return
            if request == sockets.TELL:
                await self._serve_one_command(reader, writer)
            elif request == sockets.STOP:
                self._engine.dispatcher.workflows.scheduler.cancel()
                self.stop()
            elif request == sockets.WATCH and not self.finished.is_set():
                await self._serve_watcher(reader, writer)
            elif request == sockets.GO_ON_ALONE:
                await self._finish_if_idle()
                writer.write(request)
            elif request == sockets.HOLD:
                await self._serve_holder(reader, writer)
        await self._finish_if_idle()
        if not self.finished.is_set():
            self._writers.discard(writer)
            writer.transport.abort()

    def _hang_up(self, writer: asyncio.StreamWriter) -> None:
        self._writers.discard(writer)
        writer.close()

    async def _serve_one_command(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        writer.write(sockets.TELL)
        line = await reader.readline()
        command = parse_command(line)
        if self.finished.is_set():
            writer.write(encode(Closed()))
        elif command is None:
            writer.write(encode(CommandHandled(ticket=_ticket_in(line), error=_UNKNOWN_COMMAND)))
        else:
            # Or the engine could be found idle just as this command is on its way to start work.
            self._commands_of_visitors += 1
            try:
                await take_command(self._engine, command, reader, writer)
            finally:
                self._commands_of_visitors -= 1

    async def _serve_watcher(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        feed = Feed(self._engine, writer, self._tasks)
        self._feeds.add(feed)
        logger.debug("A client joined; %d watching", len(self._feeds))
        self._note_arrival()
        try:
            while (line := await reader.readline()).endswith(b"\n") and not self.finished.is_set():
                if line in (sockets.AWAY, sockets.BACK):
                    self._set_away(feed, is_away=line == sockets.AWAY)
                elif line == sockets.EXPECT_MESSAGE:
                    self._tasks.start(self._engine.dispatcher.warm_up(), "warming up")
                else:
                    self._forward_command(line)
        finally:
            self._absent.watchers.discard(feed)
            # When the server is finishing, `close` has the feed send its last events.
            if feed in self._feeds and not self.finished.is_set():
                self._feeds.remove(feed)
                logger.debug("A client left; %d watching", len(self._feeds))
                await feed.close()

    async def _serve_holder(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        self._absent.holder_count += 1
        writer.write(sockets.HOLD)
        try:
            await reader.readline()
        finally:
            self._absent.holder_count -= 1

    def _set_away(self, feed: Feed, *, is_away: bool) -> None:
        if is_away:
            self._absent.watchers.add(feed)
            self._absent.linger()
            self._check_soon()
        else:
            self._absent.watchers.discard(feed)
            self._note_arrival()

    def _note_arrival(self) -> None:
        if not self._journal.state.watched:
            self._journal.record(Presence(watched=True))

    @property
    def _is_watched(self) -> bool:
        return bool(self._feeds - self._absent.watchers)

    def _check_soon(self) -> None:
        self._tasks.start(self._finish_if_idle(), "ending an idle engine")

    def _forward_command(self, line: bytes) -> None:
        if command := parse_command(line):
            self._engine.send(command)
            return
        if ticket := _ticket_in(line):
            self._journal.publish(CommandHandled(ticket=ticket, error=_UNKNOWN_COMMAND))
        self._journal.notify(_UNKNOWN_COMMAND, "warning")

    def _on_event(self, event: Event) -> None:
        if event.type in ("turn_started", "job_ended") and self._absent.exist:
            self._check_soon()
        if event.type == "result" and self._absent.watchers:
            self._absent.linger()
        if event.type == "result" and not self._is_watched:
            self._tasks.start(self._finish_once_saved(), "ending an idle engine")
        elif event.type == "result" and self._reviver.is_running:
            self._check_soon()

    async def _finish_once_saved(self) -> None:
        """Nobody has seen how the turn ended, so its only record may be in this process."""
        self._stays_until = time.monotonic() + _LONGEST_WAIT_TO_SAVE
        while self._waits_to_save:  # noqa: ASYNC110  The end of the hour is no event.
            await asyncio.sleep(RETRY_SECONDS)
        await self._finish_if_idle()

    @property
    def _waits_to_save(self) -> bool:
        return bool(self._journal.unsaved) and time.monotonic() < self._stays_until

    async def _finish_if_idle(self) -> None:
        """Finishes if nobody is watching and there is no work; with work, records the absence."""
        is_idle = await self._engine.is_idle()
        if is_idle:
            self._reviver.end()
        elif not (self._is_watched or self._is_owned or self.finished.is_set()):
            self._reviver.start()
        if self._is_watched or self._is_owned or self._waits_to_save:
            return
        if is_idle and (self._absent.keep_engine or self._commands_of_visitors):
            return
        if is_idle and not self.finished.is_set():
            self._was_idle = True
            self.finished.set()
        elif self._journal.state.watched and not self.finished.is_set():
            self._journal.record(Presence(watched=False))


def _ticket_in(line: bytes) -> int:
    """Returns the ticket of a command that we cannot read, or 0 if it has none."""
    try:
        return Ticketed.model_validate_json(line).ticket
    except ValueError:
        return 0
