"""An agent's sub-agents, and the two things for which they queue.

Slots. A session has one pool of them, and a sub-agent works only while it holds one. An agent that
waits for its own sub-agents lends them its slot. Otherwise every slot could be held by a waiter.

The tree lock. Each agent has one, for its own files. A sub-agent that writes in its parent's tree
holds it for all its run. One in a worktree holds it only for the checkpoint that it starts from,
and again while its changes are merged and checked.

The order is the lock first, then a slot. One that holds a slot waits for the lock only briefly,
and then gives the slot up: the lock's holder may need that slot for a sub-agent of its own.

A sub-agent in the background reports by a queued note. None outlives its parent's turn.
"""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.extensions.agent_definitions import AgentDefinitions
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import Waiting
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home

_MOST_WATCHED: Final = 4
_LONGEST_NAME: Final = 40


class ResizableSemaphore:
    """A semaphore whose size can change. It serves those who wait in order."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._held = 0
        self._waiters: deque[asyncio.Future[None]] = deque()

    def resize(self, size: int) -> None:
        self.size = size
        self._admit_waiters()

    async def acquire(self) -> None:
        waiter = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._admit_waiters()
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():  # It had been admitted just before.
                self.release()
            raise

    def release(self) -> None:
        self._held -= 1
        self._admit_waiters()

    def _admit_waiters(self) -> None:
        while self._waiters and self._held < self.size:
            waiter = self._waiters.popleft()
            if not waiter.done():
                self._held += 1
                waiter.set_result(None)


@dataclass
class AgentPool:
    """All the sub-agents of a session, at any depth."""

    journal: Journal
    """The session's own, which hears of every one of them."""
    home: Home
    definitions: AgentDefinitions
    slots: ResizableSemaphore
    tasks: dict[str, asyncio.Task[Any]] = field(default_factory=dict)
    """Of those that wait or work, by name."""
    journals: dict[str, Journal] = field(default_factory=dict)
    """Of those that work, by name."""
    worktree_list_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """git reads every worktree's entry when it adds one, and trips over one that is half made."""
    watched: deque[str] = field(default_factory=lambda: deque(maxlen=_MOST_WATCHED))
    """Those whose events a client has asked for."""

    def folder_of(self, name: str) -> Path:
        return self.journal.folder / "agents" / name

    def new_name(self, wanted: str) -> str:
        stem = re.sub(r"[^\w-]+", "-", wanted).strip("-")[:_LONGEST_NAME] or "agent"
        names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        return next(name for name in names if not self._is_taken(name))

    def _is_taken(self, name: str) -> bool:
        return name in self.journal.state.agents.by_name or self.folder_of(name).exists()


class Subagents:
    """One agent's side of its dealings with its own sub-agents."""

    def __init__(self, pool: AgentPool, journal: Journal, *, has_slot: bool) -> None:
        self.has_slot = has_slot
        """The main agent needs none."""
        self.tree_lock = asyncio.Lock()
        self._pool = pool
        self._journal = journal
        self._background = Supervisor(journal.notify_error)
        self._wakeup = asyncio.Event()
        self._expects_report = False

    @property
    def any_in_background(self) -> bool:
        return self._background.busy

    def run_in_background(self, work: Awaitable[str]) -> None:
        """`work` gives the report, which the model gets at its next step."""

        async def work_and_report() -> None:
            self._journal.queue_note(await work)

        task = self._background.start(work_and_report(), "sub-agents in the background")
        task.add_done_callback(lambda _: self._wakeup.set())
        self._expects_report = True

    @asynccontextmanager
    async def lending_slot(self) -> AsyncIterator[None]:
        """After an exception the slot is not taken back, since the agent is ending."""
        had_slot = self.has_slot
        if had_slot:
            self.has_slot = False
            self._pool.slots.release()
        yield
        if had_slot:
            await self._pool.slots.acquire()
            self.has_slot = True

    async def wait_for_report(self) -> bool:
        """For when the model has stopped. Returns whether it has more to hear from them."""
        if self.any_in_background:
            async with self.lending_slot():
                await self._wait_for_note_or_message()
        has_more = bool(self._journal.state.pending_notes) or self.any_in_background
        expected_report = self._expects_report
        self._expects_report = self.any_in_background
        return expected_report and has_more

    async def stop_all(self) -> None:
        await self._background.cancel()

    async def _wait_for_note_or_message(self) -> None:
        def wake_on_message(event: Event) -> None:
            if event.type == "message_queued":
                self._wakeup.set()

        state = self._journal.state
        self._journal.watchers.append(wake_on_message)
        try:
            while self.any_in_background and not (state.pending_notes or state.queued):
                self._wakeup.clear()
                self._journal.publish(Waiting())
                await self._wakeup.wait()
        finally:
            self._journal.watchers.remove(wake_on_message)
