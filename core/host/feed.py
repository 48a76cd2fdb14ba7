"""Sends a session's events to one client, at that client's pace.

What a client gets, in this order:

1. The session's entries so far. They are read from the log a chunk at a time, as the client takes
   them, so joining a long session neither fills memory nor stalls the engine.
2. `Ready`, and whatever is in flight, such as the part of a reply that has been streamed.
3. Every later event, in the order in which it was published.

What always holds:

- The feed is made without awaiting, so no event is lost or repeated between those three parts.
- The engine never waits for a client. `_enqueue` only buffers, and one task does the writing.
- A client that is more than `MAX_BACKLOG` behind is cut off. It connects again and catches up
  from the log.
- Streamed text is joined, and written at most once in a frame. The first piece after a pause goes
  at once. So does any other event, behind the text that came before it.
- At a reply's end `_flush` writes without the task, unless the client is behind.
- A `Reset` voids all that is buffered. The entries so far follow it, and then the engine's `Ready`.
- On closing, the client has `_CLOSING_TIMEOUT` to take what is left. The socket is the server's to
  close.
"""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import Final

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import CallProgress, Delta

FRAME_SECONDS: Final = 1 / 25
"""The least time between two writes of nothing but streamed text."""
MAX_BACKLOG: Final = 32 << 20
"""In bytes."""
_CLOSING_TIMEOUT: Final = 1.0

logger = logging.getLogger(__name__)


class Feed:
    """The events that are on their way to one client."""

    def __init__(self, engine: Engine, writer: asyncio.StreamWriter, tasks: Supervisor) -> None:
        self._journal = engine.journal
        self._writer = writer
        # These three wait to be written, in this order.
        self._past_chunks: Iterator[bytes] = self._journal.past_lines()
        self._lines: list[bytes] = []
        self._deltas: list[Delta] = []
        self._backlog = 0
        self._is_closing = False
        self._is_past_pending = True
        self._wakeup = asyncio.Event()
        self._frame_timer: asyncio.TimerHandle | None = None
        """While it runs, streamed text is held back."""
        for event in engine.present():
            self._enqueue(event)
        self._journal.watchers.append(self._enqueue)
        self._journal.flushers.append(self._flush)
        self._writing = tasks.start(self._write_until_closed(), "sending events to a client")

    async def close(self) -> None:
        """Gives the client a moment to take what is left."""
        self._journal.watchers.remove(self._enqueue)
        self._journal.flushers.remove(self._flush)
        self._is_closing = True
        self._wakeup.set()
        try:
            await asyncio.wait([self._writing], timeout=_CLOSING_TIMEOUT)
        finally:
            self._writing.cancel()

    def _enqueue(self, event: Event) -> None:
        if event.type == "delta":
            self._deltas.append(event)
            self._backlog += len(event.text)
        elif event.type == "reset":
            self._discard_buffered()
            entries = self._journal.past_lines()
            self._past_chunks = chain(self._past_chunks, [encode(event)], entries)
            self._is_past_pending = True
        else:
            self._join_deltas()
            line = encode(event)
            self._lines.append(line)
            self._backlog += len(line)

        if self._backlog > MAX_BACKLOG:
            self._cut_off()
        elif event.type != "delta" or self._frame_timer is None:
            self._wakeup.set()

    def _flush(self) -> None:
        is_behind = self._is_past_pending or self._writer.transport.get_write_buffer_size()
        if not (is_behind or self._writer.is_closing()):
            self._writer.write(self._take_buffered())

    def _take_buffered(self) -> bytes:
        self._join_deltas()
        data = b"".join(self._lines)
        self._lines = []
        self._backlog = 0
        return data

    def _discard_buffered(self) -> None:
        self._lines = []
        self._deltas = []
        self._backlog = 0

    def _cut_off(self) -> None:
        if not self._writer.is_closing():
            logger.warning("Cut off a client that is %d bytes behind", self._backlog)
        self._discard_buffered()
        self._writer.transport.abort()

    def _join_deltas(self) -> None:
        """Turns each run of deltas of one part into a single line."""
        for part, run in groupby(self._deltas, lambda delta: delta.part):
            deltas = list(run)
            separator = " " if part == "call" else ""  # A call's delta is the name of its tool.
            text = separator.join(delta.text for delta in deltas if delta.text)
            self._lines.append(encode(Delta(part=part, text=text, progress=_last_progress(deltas))))
        self._deltas = []

    def _end_frame(self) -> None:
        self._frame_timer = None
        if self._deltas:
            self._wakeup.set()

    async def _write_until_closed(self) -> None:
        with suppress(OSError):  # The client has gone, which the server sees for itself.
            while True:
                await self._wakeup.wait()
                self._wakeup.clear()
                await self._write_past()
                # Read before the write, during which more may come.
                is_last_write = self._is_closing
                await self._write_buffered()
                if is_last_write:
                    return

    async def _write_past(self) -> None:
        # Not a for loop, because a reset replaces the iterator.
        while (chunk := next(self._past_chunks, None)) is not None:
            await self._write(chunk)
            await asyncio.sleep(0)  # A client that keeps up would never let the engine run.
        self._is_past_pending = False

    async def _write_buffered(self) -> None:
        if self._deltas and self._frame_timer is None:
            loop = asyncio.get_running_loop()
            self._frame_timer = loop.call_later(FRAME_SECONDS, self._end_frame)
        await self._write(self._take_buffered())

    async def _write(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(data)
        await self._writer.drain()


def _last_progress(deltas: list[Delta]) -> CallProgress | None:
    """Returns the progress of the call that is still being written. A name starts a new one."""
    for delta in reversed(deltas):
        if delta.progress or delta.text:
            return delta.progress
    return None
