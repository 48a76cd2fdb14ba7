"""One session's engine: commands in, events out.

- Commands are handled one at a time, in the order sent, so each sees the whole effect of the last.
  Work that takes long, such as a turn, is only started by its command.
- An `Answer` skips the queue, because the command ahead of it may be waiting for that answer.
- If the project has files that the person has not trusted yet, that question comes before any
  command. The engine starts without those files, and is put together again if they are trusted.
- The offer of a worktree, when another session is live in the tree, follows in the same way.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pilothouse.core.base.debug_log import open_debug_log, report_bug
from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.dispatcher import Dispatcher
from pilothouse.core.engine.opening import choose_session, open_journal, record_restart
from pilothouse.core.engine.saving import SaveRetries
from pilothouse.core.engine.terms import kept_options, record_terms, with_options
from pilothouse.core.engine.unused_pointer import point_out_unused
from pilothouse.core.messages.types import Model
from pilothouse.core.plans.can_fail import require_checks_can_fail
from pilothouse.core.plans.folder import PlanFile
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import Ready
from pilothouse.core.protocol.plans import PlanImported
from pilothouse.core.protocol.questions import Answer, TrustQuestion
from pilothouse.core.protocol.worktrees import WorktreeQuestion
from pilothouse.core.session.command_replies import acknowledge, reject, run_and_reply
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.presence import LiveMark, live_sessions
from pilothouse.core.session.questions import Questions
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import (
    LoadedSettings,
    load_settings,
    read_project_files,
    with_pinned_trust,
)
from pilothouse.core.settings.trust import trust
from pilothouse.core.system.repository import find_root


class Engine:
    """A session that runs in this process. It must be made inside a running event loop."""

    outlives_us = False

    def __init__(
        self, launch: Launch, model: Model | None = None, *, journal: Journal | None = None
    ) -> None:
        """`model` replaces the one in the settings. Raises `UserError` if it cannot open.

        `journal` is from `open_journal_in_thread`, for the same launch.
        """
        launch = choose_session(launch)
        self._root = find_root(launch.cwd.resolve())
        launch = with_pinned_trust(launch, self._root)
        self.launch = launch
        self._model = model
        self._home = Home.find(launch.environ)
        loaded = load_settings(launch, self._root)
        self._plan = _plan_of(launch)
        # Judged here, so that a refused file leaves no empty session.
        if isinstance(self._plan, PlanFile) and not launch.resumes:
            require_checks_can_fail(self._plan.document)
        self.journal = journal or open_journal(launch, loaded.settings.worktree_links)
        self._takes_over = launch.revived and record_restart(self.journal, self._home)
        open_debug_log(self._home.debug_log, self.journal.redactor, debug=launch.debug)
        self._questions = Questions(self.journal, attended=launch.attended)
        can_ask = launch.attended and not (launch.detached or launch.revived)
        self._asks_for_trust = can_ask and bool(loaded.untrusted)
        self._worktree_offer = self._offer_if_busy(loaded) if can_ask else None
        self._is_unsettled = self._asks_for_trust or bool(self._worktree_offer)
        self._presence = self._mark_presence()
        try:
            self._kept_options = kept_options(launch, loaded.settings, self.journal.state)
            if self._kept_options:
                self.launch = with_options(launch, self._kept_options)
                loaded = load_settings(self.launch, self._root)
            self.dispatcher = self._make_dispatcher(loaded)
            if not self._is_unsettled:
                self._begin(loaded)
        except UserError:
            self.journal.close()
            self._leave_tree()
            raise
        self._save_retries = SaveRetries(self.journal, self._publish_ready)
        self._commands: asyncio.Queue[commands.Command] = asyncio.Queue()
        self._has_begun = asyncio.Event()
        self._serving = asyncio.create_task(self._serve(loaded))

    def send(self, command: commands.Command) -> None:
        if isinstance(command, Answer):
            self._answer(command)
        elif isinstance(command, commands.Interrupt) and self._is_unsettled:
            self._worktree_offer = None
            choice = "ignore" if self._asks_for_trust else "share"
            for question in list(self.journal.state.open_questions):
                self._answer(Answer(question=question, choice=choice))
            acknowledge(self.journal, command.ticket)
        else:
            if isinstance(command, commands.Interrupt):
                self.dispatcher.expect_interrupt()
            self._commands.put_nowait(command)

    def events(self, *, past: bool = True) -> AsyncIterator[Event]:
        events = self.journal.listen(past=past, greeting=self.ready())
        if self.journal.state.history.items:
            self.dispatcher.runtime.window.report()
        return events

    def present(self) -> list[Event]:
        """Returns what follows the past entries, for a client that joins now."""
        events: list[Event] = [self.ready()]
        if self.journal.state.history.items:
            events.append(self.dispatcher.runtime.window.measurement)
        return [*events, *self.journal.in_flight.events]

    async def is_idle(self) -> bool:
        """Waits for the commands sent so far, and says whether any work is running or due."""
        if not self._is_unsettled:
            await self._has_begun.wait()
            await self._commands.join()
        return not (self.journal.state.in_turn or self.dispatcher.workflows.scheduler.is_armed)

    async def close(self, when_stopped: Callable[[], Awaitable[None]] | None = None) -> None:
        """`when_stopped` runs once the turn has ended, while the session is still open."""
        if not self._is_unsettled:
            self.send(commands.Interrupt())
            await self._commands.join()
        if when_stopped:
            await when_stopped()
        self._serving.cancel()
        await asyncio.wait([self._serving])
        if self.dispatcher.session_hooks and not self._is_unsettled:
            await self.dispatcher.session_hooks.end()
        self._save_retries.close()
        await self.dispatcher.close()
        self.journal.close()
        await asyncio.to_thread(self._leave_tree)

    def _mark_presence(self) -> LiveMark:
        worktree = self.journal.worktree
        root = worktree.path if worktree else self._root
        return LiveMark(self._home, root, self.journal.session)

    def _offer_if_busy(self, loaded: LoadedSettings) -> WorktreeQuestion | None:
        launch = self.launch
        may_offer = launch.offers_worktree and loaded.settings.offer_worktree
        if not may_offer or launch.resumes or self.journal.worktree:
            return None
        others = live_sessions(self._home, self._root)
        if not others:
            return None
        from pilothouse.core.engine.own_worktree import busy_tree_question  # Late: it is rare.

        return busy_tree_question(launch, others)

    def _leave_tree(self) -> None:
        self._presence.close()
        if self.journal.worktree and not self.launch.keep_jobs:
            from pilothouse.core.engine.own_worktree import leave_worktree

            leave_worktree(self.journal, self.launch.environ)

    def _answer(self, answer: Answer) -> None:
        try:
            self._questions.answer(answer)
        except UserError as error:
            reject(self.journal, answer.ticket, str(error))
        else:
            acknowledge(self.journal, answer.ticket)

    def _make_dispatcher(self, loaded: LoadedSettings) -> Dispatcher:
        self.journal.inventory.clear()
        self.journal.inventory.add(loaded.items)
        return Dispatcher(
            self.launch,
            loaded,
            self.journal,
            self._questions,
            self._model,
            send=self.send,
            publish_ready=self._publish_ready,
        )

    def _begin(self, loaded: LoadedSettings) -> None:
        for warning in loaded.warnings:
            self.journal.notify(warning, "warning")
        record_terms(self.journal, self.launch, loaded.settings, self._kept_options)
        self.dispatcher.begin(self._plan)
        point_out_unused(self.journal, self._home, self._root, attended=self.launch.attended)

    async def _serve(self, loaded: LoadedSettings) -> None:
        if self._is_unsettled:
            await run_and_reply(self.journal, partial(self._ask_opening_questions, loaded))
            self._publish_ready()
        if self._takes_over:
            await run_and_reply(self.journal, self.dispatcher.take_over)
        self._has_begun.set()
        while True:
            command = await self._commands.get()
            await self.dispatcher.dispatch(command)
            self._commands.task_done()

    async def _ask_opening_questions(self, loaded: LoadedSettings) -> None:
        try:
            if self._asks_for_trust:
                loaded = await self._ask_for_trust(loaded)
                self._asks_for_trust = False
            if self._worktree_offer:
                await self._offer_worktree(self._worktree_offer, loaded)
        except UserError as error:
            self.journal.notify_error(str(error))
        except Exception as error:  # noqa: BLE001  The session must not be left waiting.
            self.journal.notify_error(report_bug(error, "the opening questions"))
        self._is_unsettled = False
        self._begin(loaded)

    async def _ask_for_trust(self, loaded: LoadedSettings) -> LoadedSettings:
        files = loaded.untrusted
        answer = await self._questions.ask(TrustQuestion(files=files, changed=loaded.changed))
        if not answer or answer.choice != "trust":
            return loaded
        # What is trusted must be what was shown, and the files may have changed since.
        if read_project_files(self.launch.environ, self._root) != files:
            return loaded
        with suppress(OSError):  # Then it is asked again next time.
            trust(self._home, self._root, files)
        loaded = load_settings(replace(self.launch, trust=True, trusted_digest=""), self._root)
        await self._assemble_again(loaded)
        return loaded

    async def _offer_worktree(self, offer: WorktreeQuestion, loaded: LoadedSettings) -> None:
        from pilothouse.core.engine.own_worktree import accept_worktree

        while (answer := await self._questions.ask(offer)) and answer.choice == "worktree":
            try:
                await accept_worktree(self.journal, self.launch, loaded.settings.worktree_links)
            except UserError as error:
                # A message may be waiting, and must not run in the tree that was turned down.
                self.journal.notify_error(str(error))
                continue
            self._presence.close()
            self._presence = self._mark_presence()
            await self._assemble_again(loaded)
            return

    async def _assemble_again(self, loaded: LoadedSettings) -> None:
        await self.dispatcher.close()
        self.dispatcher = self._make_dispatcher(loaded)

    def _publish_ready(self) -> None:
        self.journal.publish(self.ready())

    def ready(self) -> Ready:
        return self.dispatcher.ready().model_copy(update={"settled": not self._is_unsettled})


def _plan_of(launch: Launch) -> PlanFile | PlanImported | None:
    if launch.plan is None:
        return None
    from pilothouse.core.plans.loading import load_plan  # Late, for a quick start.

    return load_plan(launch.cwd / launch.plan, str(launch.plan))
