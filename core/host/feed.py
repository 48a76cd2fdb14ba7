"""Sends a session's events to one client, at that client's pace."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import Final

from pilothouse.core.engine.engine import Engine
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import Delta

FRAME: Final = 1 / 30
"""The least time between two writes of nothing but streamed text."""
MOST_BEHIND: Final = 32 << 20
"""Bytes. A client that is further behind is dropped, and catches up from the log."""
_LAST_WORDS_WAIT: Final = 1.0


class Feed:
    def __init__(self, engine: Engine, writer: asyncio.StreamWriter) -> None:
        self._engine, self._writer = engine, writer
        self._past: Iterator[bytes] = engine.journal.past_lines()
        self._lines: list[bytes] = []
        self._deltas: list[Delta] = []
        self._behind, self._finishing = 0, False
        self._wakeup = asyncio.Event()
        self._resting: asyncio.TimerHandle | None = None
        for event in engine.present():
            self.take(event)
        engine.journal.watchers.append(self.take)
        self._task = asyncio.create_task(self._pump())

    def take(self, event: Event) -> None:
        if event.type == "delta":
            self._deltas.append(event)
            self._behind += len(event.text)
        elif event.type == "reset":
            self._lines, self._deltas = [], []
            self._past = chain(self._past, [encode(event)], self._engine.journal.past_lines())
        else:
            self._join_deltas()
            self._lines.append(line := encode(event))
            self._behind += len(line)
        if self._behind > MOST_BEHIND:
            self._lines, self._deltas = [], []
            self._writer.transport.abort()
        elif event.type != "delta" or self._resting is None:
            self._wakeup.set()

    async def close(self) -> None:
        """Gives the client a moment to take what is left."""
        self._engine.journal.watchers.remove(self.take)
        self._finishing = True
        self._wakeup.set()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_WORDS_WAIT):
                await self._task

    def _join_deltas(self) -> None:
        for part, run in groupby(self._deltas, lambda delta: delta.part):
            text = (" " if part == "call" else "").join(delta.text for delta in run)
            self._lines.append(encode(Delta(part=part, text=text)))
        self._deltas = []

    def _wake(self) -> None:
        self._resting = None
        if self._deltas:
            self._wakeup.set()

    async def _pump(self) -> None:
        with suppress(OSError):
            while True:
                await self._wakeup.wait()
                self._wakeup.clear()
                while (chunk := next(self._past, None)) is not None:
                    await self._write(chunk)
                    await asyncio.sleep(0)
                if self._deltas and self._resting is None:
                    self._resting = asyncio.get_running_loop().call_later(FRAME, self._wake)
                self._join_deltas()
                lines, self._lines, self._behind = self._lines, [], 0
                finished = self._finishing
                await self._write(b"".join(lines))
                if finished:
                    return

    async def _write(self, data: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionResetError
        self._writer.write(data)
        await self._writer.drain()
