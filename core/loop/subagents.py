"""An agent's place among the others, and what all of a session's agents share."""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.extensions.agent_definitions import AgentDefinitions
from pilothouse.core.protocol.live import Waiting
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home

DEEPEST: Final = 2


class ResizableSemaphore:
    """Like a semaphore whose size can change."""

    def __init__(self, size: int) -> None:
        self.size, self._taken = size, 0
        self._queue: deque[asyncio.Future[None]] = deque()

    def resize(self, size: int) -> None:
        self.size = size
        while self._queue and self._taken < self.size:
            if not (waiter := self._queue.popleft()).done():
                self._taken += 1
                waiter.set_result(None)

    async def take(self) -> None:
        self._queue.append(waiter := asyncio.get_running_loop().create_future())
        self.resize(self.size)
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                self.give_back()
            raise

    def give_back(self) -> None:
        self._taken -= 1
        self.resize(self.size)


@dataclass
class AgentPool:
    journal: Journal
    """The session's own, which hears of every descendant."""
    home: Home
    environ: Mapping[str, str]
    definitions: AgentDefinitions
    slots: ResizableSemaphore
    agent_tool: Callable[[Any], Any]
    tasks: dict[str, asyncio.Task[Any]] = field(default_factory=dict)
    journals: dict[str, Journal] = field(default_factory=dict)
    registering: asyncio.Lock = field(default_factory=asyncio.Lock)
    """git reads every worktree's entry when it adds one, and trips over one that is half made."""
    watched: deque[str] = field(default_factory=lambda: deque(maxlen=4))

    def folder_of(self, name: str) -> Path:
        return self.journal.folder / "agents" / name

    def new_name(self, wanted: str) -> str:
        stem = re.sub(r"[^\w-]+", "-", wanted).strip("-")[:40] or "agent"
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        known = self.journal.state.agents.all
        return next(
            name for name in names if name not in known and not self.folder_of(name).exists()
        )


@dataclass
class Subagents:
    pool: AgentPool
    name: str | None = None
    depth: int = 0
    has_slot: bool = False
    tree: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by whichever of this agent's children is changing its files."""
    background: set[asyncio.Task[None]] = field(default_factory=set)
    _reported: bool = False

    def in_background(self, work: Awaitable[str], journal: Journal) -> None:
        async def report() -> None:
            journal.queue_note(await work)

        self.background.add(task := asyncio.create_task(report()))
        task.add_done_callback(self.background.discard)
        task.add_done_callback(lambda _: journal.has_news.set())
        self._reported = True

    @asynccontextmanager
    async def idle(self) -> AsyncIterator[None]:
        """One that waits for its children lends them its slot, or all slots could be waiting."""
        if lent := self.has_slot:
            self.has_slot = False
            self.pool.slots.give_back()
        yield
        if lent:
            await self.pool.slots.take()
            self.has_slot = True

    async def has_more_to_say(self, journal: Journal) -> bool:
        """When the model has stopped: waits, if need be, for a child's report or a message."""
        async with self.idle() if self.background else nullcontext():
            while self.background and not (journal.state.pending_notes or journal.state.queued):
                journal.publish(Waiting())
                journal.has_news.clear()
                await journal.has_news.wait()
        more, self._reported = (
            self._reported and bool(journal.state.pending_notes or self.background),
            bool(self.background),
        )
        return more

    async def settle(self) -> None:
        if tasks := list(self.background):
            await asyncio.sleep(0)  # A task that is cancelled before its first line logs no end.
            for task in tasks:
                task.cancel()
            await uncancellable(asyncio.wait(tasks))
