"""An agent's sub-agents, and the two things for which they queue.

Slots. A session has one pool of them, and a sub-agent works only while it holds one. An agent that
waits for its own sub-agents lends them its slot. Otherwise every slot could be held by a waiter.

The tree lock. Each agent has one, for its own files. A sub-agent that writes in its parent's tree
holds it for all its run. One in a worktree holds it only for the checkpoint that it starts from,
and again while its changes are merged and checked.

The order is the lock first, then a slot. One that holds a slot waits for the lock only briefly,
and then gives the slot up: the lock's holder may need that slot for a sub-agent of its own.

A sub-agent in the background reports by a queued note. None outlives its parent's turn.

Questions. A sub-agent may ask its parent, and lends its slot meanwhile, since the parent needs one
to answer. It keeps the tree lock. So a parent never goes on waiting with a question open:

- A new question ends the wait, as does a warning about a sub-agent, or a message from above.
- After that the parent may wait only for work that cannot need the one that asked, or its lock.
- If it stops without answering it is reminded once. Then the question goes to the person.
"""

import asyncio
import re
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.cancellation import cancel_once
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean
from pilothouse.core.extensions.agent_definitions import AgentDefinitions
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.agents import AgentFinished
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import MessageQueued, NoteQueued
from pilothouse.core.protocol.live import Waiting
from pilothouse.core.session.journal import Journal
from pilothouse.core.settings.home import Home
from pilothouse.core.workspace.jobs import Jobs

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
    early_messages: dict[str, list[str]] = field(default_factory=dict)
    """For each one that has not begun to work, what it has been told meanwhile."""
    earlier_attempts: dict[str, str] = field(default_factory=dict)
    """While a dead engine's workflow or goal is taken up: who had each task, by the task's id."""
    activities: dict[str, str] = field(default_factory=dict)
    """What each one that works is doing, in words."""
    jobs: dict[str, Jobs] = field(default_factory=dict)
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

    def steer(self, name: str, text: str) -> bool:
        """Gives a sub-agent a message for its next step. Returns False if it will take no more."""
        journal = self.journals.get(name)
        if name in self.early_messages:
            self.early_messages[name].append(clean(text))
        elif journal and journal.state.in_turn:
            journal.record(MessageQueued(text=clean(text)))
        else:
            return False
        return True

    def stop(self, name: str) -> None:
        if task := self.tasks.get(name):
            cancel_once(task)

    def _is_taken(self, name: str) -> bool:
        return name in self.journal.state.agents.by_name or self.folder_of(name).exists()


@dataclass
class _OpenQuestion:
    """A sub-agent's question to its parent."""

    answer: asyncio.Future[str | None]
    was_reminded: bool = False


class Subagents:
    """One agent's side of its dealings with its own sub-agents."""

    def __init__(self, pool: AgentPool, journal: Journal, *, has_slot: bool) -> None:
        self.has_slot = has_slot
        """The main agent needs none."""
        self.tree_lock = asyncio.Lock()
        self.unreported: dict[str, AgentFinished] = {}
        """The endings in this turn that the model is still to be told of, by name."""
        self._pool = pool
        self._journal = journal
        self._questions: dict[str, _OpenQuestion] = {}
        self._urgent_notes: set[int] = set()
        self._background = Supervisor(journal.notify_error)
        self._wakeup = asyncio.Event()
        self._expects_report = False

    @property
    def any_in_background(self) -> bool:
        return self._background.busy

    @property
    def asking(self) -> list[str]:
        """The names of those that wait for an answer."""
        return [name for name, question in self._questions.items() if not question.answer.done()]

    @property
    def has_urgent_news(self) -> bool:
        """Whether something that the model has not seen should end a wait."""
        state = self._journal.state
        return bool(state.queued) or not self._urgent_notes.isdisjoint(state.pending_notes)

    def are_worth_waiting_for(self) -> bool:
        return self.any_in_background and not self.asking

    def alert(self, text: str) -> None:
        """Queues a note for the model, and ends any wait that keeps it from reading that."""
        self._urgent_notes.add(self._journal.record(NoteQueued(text=text)).id)
        self._wakeup.set()

    async def ask_model(self, name: str, text: str) -> str | None:
        """Puts a sub-agent's question. Returns the answer, or None if it is passed on."""
        question = _OpenQuestion(asyncio.get_running_loop().create_future())
        self._questions[name] = question
        try:
            self.alert(text)
            return await question.answer
        finally:
            del self._questions[name]

    def answer(self, name: str, text: str | None) -> None:
        """`name` is one of `asking`. None passes its question on to the person."""
        self._questions[name].answer.set_result(text)

    def run_in_background(self, work: Awaitable[str]) -> asyncio.Task[None]:
        """`work` gives the report, if there is one, which the model gets at its next step."""

        async def work_and_report() -> None:
            if report := await work:
                self._journal.queue_note(report)

        task = self._background.start(work_and_report(), "sub-agents in the background")
        task.add_done_callback(lambda _: self._wakeup.set())
        self._expects_report = True
        return task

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
        state = self._journal.state

        def is_over() -> bool:
            return not self.any_in_background or bool(state.pending_notes or state.queued)

        if not is_over():
            self._follow_up_questions()
        if not is_over():
            self._journal.publish(Waiting())
            await self.wait_until(is_over)
        has_more = bool(state.pending_notes) or self.any_in_background
        expected_report = self._expects_report
        self._expects_report = self.any_in_background
        return expected_report and has_more

    async def stop_all(self) -> None:
        await self._background.cancel()
        self.unreported.clear()

    async def wait_until(self, is_over: Callable[[], bool], seconds: float | None = None) -> None:
        """`is_over` is asked whenever a sub-agent ends, or a note or a message is queued."""
        if is_over():
            return

        def wake(event: Event) -> None:
            if event.type in ("message_queued", "note_queued", "agent_finished"):
                self._wakeup.set()

        journals = {self._journal, self._pool.journal}
        for journal in journals:
            journal.watchers.append(wake)
        try:
            async with self.lending_slot():
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        while not is_over():
                            self._wakeup.clear()
                            await self._wakeup.wait()
        finally:
            for journal in journals:
                journal.watchers.remove(wake)

    def _follow_up_questions(self) -> None:
        """For when the model has seen them, and has stopped without answering."""
        for name in self.asking:
            question = self._questions[name]
            if question.was_reminded:
                self.answer(name, None)
            else:
                question.was_reminded = True
                self.alert(note("agent_still_asks", agent=name))
