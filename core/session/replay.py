"""Plays a stored session to a client, as an engine would have sent it.

A position is a number of seconds into the replay at normal speed. It differs from the session's own
time, because long waits are shortened.
"""

import asyncio
import time
from bisect import bisect_right
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import Command
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import LogEntry, ModelChanged
from pilothouse.core.protocol.live import Ready, Reset
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import read_header
from pilothouse.core.settings.schema import Settings

_MAX_GAP_SECONDS: Final = 3.0
"""A longer wait is played in this time."""
_ADDED_GAP_SECONDS: Final = 0.001
"""Gives entries that were logged at the same moment a position each."""
_SPEEDS: Final = (0.5, 1, 2, 4, 8, 16, 64)
FAR_SEEK_ENTRIES: Final = 1000
"""A client takes a noticeable time over this many."""


class Replay:
    """A `Connection` that has no engine behind it, with the controls of a media player."""

    outlives_us = False

    def __init__(self, log: Path, settings: Settings) -> None:
        self._entries = list(stored_entries(log))
        if not self._entries:
            raise UserError(f"Nothing in {log} can be read. Choose another session.")
        self._entry_positions = _positions_of(self._entries)
        self.length = self._entry_positions[-1]
        self.speed = 1.0
        self.paused = False
        self.on_far_seek: Callable[[Sequence[LogEntry]], None] = lambda _: None
        """Gets all entries up to the position, when many are about to come and then `Ready`."""
        # The position is not ticked forward, but worked out from the last seek.
        self._seek_position = 0.0
        self._seek_time = time.monotonic()
        self._wakeup = asyncio.Event()
        self._closed = False
        models = (entry.model for entry in self._entries if isinstance(entry, ModelChanged))
        self._ready = Ready(
            session=log.parent.name,
            cwd=str(read_header(log).get("cwd", "")),
            branch=None,
            approval="edits",
            theme=settings.theme,
            keys=settings.keys,
            model=next(models, None),
        )

    @property
    def position(self) -> float:
        played = 0 if self.paused else (time.monotonic() - self._seek_time) * self.speed
        return min(self.length, self._seek_position + played)

    def now(self) -> float:
        """Returns the session's own time at the current position, in Unix seconds."""
        position = self.position
        index = bisect_right(self._entry_positions, position) - 1
        return self._entries[index].at + position - self._entry_positions[index]

    def seek(self, position: float) -> None:
        self._seek_position = min(self.length, max(0, position))
        self._seek_time = time.monotonic()
        self._wakeup.set()

    def skip(self, share: float) -> None:
        """Moves on by a share of the whole length, or back if it is negative."""
        self.seek(self.position + share * self.length)

    def toggle_pause(self) -> None:
        """Pauses or resumes. At the end, it plays again from the start."""
        if self.position == self.length:
            self.seek(0)
            self.paused = False
        else:
            self.seek(self.position)
            self.paused = not self.paused

    def change_speed(self, by: int) -> None:
        """Moves `by` places along the list of speeds."""
        self.seek(self.position)  # The new speed must not apply to what has been played.
        index = _SPEEDS.index(self.speed) + by
        self.speed = _SPEEDS[min(len(_SPEEDS) - 1, max(0, index))]

    def send(self, command: Command) -> None:
        """Ignores the command, because a stored session cannot change."""

    async def events(self, *, past: bool = True) -> AsyncIterator[Event]:
        """Yields each entry as it falls due. A seek backwards starts over, with `Reset`."""
        sent_count = 0
        owes_ready = False
        self._seek_time = time.monotonic()
        yield self._ready
        while not self._closed:
            self._wakeup.clear()
            due_count = bisect_right(self._entry_positions, self.position)
            if due_count < sent_count:
                sent_count = 0
                owes_ready = True
                yield Reset()
            if due_count - sent_count > FAR_SEEK_ENTRIES:
                owes_ready = True
                self.on_far_seek(self._entries[:due_count])
            # A later seek does not wait for this one to finish.
            while sent_count < due_count and not self._wakeup.is_set():
                yield self._entries[sent_count]
                sent_count += 1
            if owes_ready and sent_count == due_count:
                owes_ready = False
                yield self._ready
            await self._wait_for_entry(sent_count)

    async def close(self) -> None:
        self._closed = True
        self._wakeup.set()

    async def _wait_for_entry(self, index: int) -> None:
        """Waits until the entry at `index` falls due, or a control is used."""
        seconds = None
        if not self.paused and index < len(self._entries):
            seconds = (self._entry_positions[index] - self.position) / self.speed
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._wakeup.wait()


def _positions_of(entries: list[LogEntry]) -> list[float]:
    positions = [0.0]
    for earlier, later in pairwise(entries):
        wait = min(_MAX_GAP_SECONDS, max(0, later.at - earlier.at))
        gap = wait + _ADDED_GAP_SECONDS
        positions.append(positions[-1] + gap)
    return positions
