"""Plays a stored session to a client, as an engine would have sent it."""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncIterator
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import ModelChanged
from pilothouse.core.protocol.live import Ready, Reset
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import header_of
from pilothouse.core.settings.schema import Settings

LONGEST_GAP: Final = 3.0
"""A longer wait is played in this many seconds."""
SPEEDS: Final = (0.5, 1, 2, 4, 8, 16, 64)


class Replay:
    outlives_us = False

    def __init__(self, log: Path, settings: Settings) -> None:
        self._entries = entries = list(stored_entries(log))
        if not entries:
            raise UserError(f"Nothing in {log} can be read. Choose another session.")
        gaps = (min(LONGEST_GAP, max(0, b.at - a.at)) for a, b in pairwise(entries))
        self._times = list(accumulate((gap + 0.001 for gap in gaps), initial=0.0))
        self.length, self.speed, self.paused = self._times[-1], 1.0, False
        self._position, self._since = 0.0, time.monotonic()
        self._wakeup, self._closed = asyncio.Event(), False
        models = (entry.model for entry in entries if isinstance(entry, ModelChanged))
        self._ready = Ready(
            session=log.parent.name,
            cwd=str(header_of(log).get("cwd", "")),
            branch=None,
            approval="edits",
            theme=settings.theme,
            keys=settings.keys,
            model=next(models, None),
        )

    @property
    def position(self) -> float:
        played = 0 if self.paused else (time.monotonic() - self._since) * self.speed
        return min(self.length, self._position + played)

    def now(self) -> float:
        """What the clock said at this point of the session."""
        index = bisect_right(self._times, position := self.position) - 1
        return self._entries[index].at + position - self._times[index]

    def seek(self, position: float) -> None:
        self._position, self._since = min(self.length, max(0, position)), time.monotonic()
        self._wakeup.set()

    def skip(self, share: float) -> None:
        self.seek(self.position + share * self.length)

    def toggle_pause(self) -> None:
        ended = self.position == self.length
        self.seek(0 if ended else self.position)
        self.paused = not (self.paused or ended)

    def change_speed(self, by: int) -> None:
        self.seek(self.position)
        self.speed = SPEEDS[min(len(SPEEDS) - 1, max(0, SPEEDS.index(self.speed) + by))]

    def send(self, command: Command) -> None:
        """The past takes no commands."""

    async def events(self, *, past: bool = True) -> AsyncIterator[Event]:
        sent, self._since = 0, time.monotonic()
        yield self._ready
        while not self._closed:
            self._wakeup.clear()
            due = bisect_right(self._times, self.position)
            if again := due < sent:
                sent = 0
                yield Reset()
            for entry in self._entries[sent:due]:
                yield entry
            if again:
                yield self._ready
            sent, waits = due, self.paused or due == len(self._times)
            with suppress(TimeoutError):
                wait = None if waits else (self._times[due] - self.position) / self.speed
                async with asyncio.timeout(wait):
                    await self._wakeup.wait()

    async def close(self) -> None:
        self._closed = True
        self._wakeup.set()
