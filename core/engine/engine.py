"""One session's engine: commands in, events out."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.dispatcher import Dispatcher
from pilothouse.core.engine.opening import open_journal
from pilothouse.core.loop.runner import reported
from pilothouse.core.messages.types import Model
from pilothouse.core.plans.folder import load_plan
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import CommandHandled, ContextMeasured, Ready
from pilothouse.core.protocol.questions import Answer, TrustQuestion
from pilothouse.core.session.questions import Questions
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import LoadedSettings, load_settings, own_files
from pilothouse.core.settings.trust import trust
from pilothouse.core.system.repository import find_root


class Engine:
    """Made inside a running event loop. Raises `UserError` if the session cannot be opened."""

    outlives_us = False

    def __init__(self, launch: Launch, model: Model | None = None) -> None:
        self._launch, self._model = launch, model
        self._root = find_root(launch.cwd.resolve())
        loaded = load_settings(launch, self._root)
        self._plan = load_plan(launch.cwd / launch.plan, str(launch.plan)) if launch.plan else None
        self.journal = open_journal(launch)
        self._questions = Questions(self.journal, attended=launch.attended)
        self._settled = not (loaded.untrusted and launch.attended and not launch.detached)
        try:
            self.dispatcher = self._conducted(loaded)
            if self._settled:
                self._begin(loaded)
        except UserError:
            self.journal.close()
            raise
        self._commands: asyncio.Queue[commands.Command] = asyncio.Queue()
        self._server = asyncio.create_task(self._serve(loaded))

    def send(self, command: commands.Command) -> None:
        # An answer goes straight through, since what is ahead of it may be waiting for it.
        if isinstance(command, Answer):
            self._questions.answer(command)
        elif isinstance(command, commands.Interrupt) and not self._settled:
            for question in list(self.journal.state.open_questions):
                self._questions.answer(Answer(question=question, choice="ignore"))
        else:
            self._commands.put_nowait(command)

    def events(self, *, past: bool = True) -> AsyncIterator[Event]:
        events = self.journal.listen(past=past, greeting=self._ready())
        if self.journal.state.history.items:
            self.dispatcher.runtime.report_context()
        return events

    def present(self) -> list[Event]:
        """What follows the past entries for a client that joins now."""
        meter, history = self.dispatcher.runtime.meter, self.journal.state.history
        context = ContextMeasured(tokens=meter.used(history), window=meter.window)
        return [self._ready(), *[context] * bool(history.items), *self.journal.in_flight.events]

    async def is_idle(self) -> bool:
        """Once the commands so far have been obeyed."""
        if self._settled:
            await self._commands.join()
        return not (self.journal.state.in_turn or self.dispatcher.workflows.scheduler.is_armed)

    async def close(self) -> None:
        if self._settled:
            self.send(commands.Interrupt())
            await self._commands.join()
        self._server.cancel()
        await asyncio.wait([self._server])
        await self.dispatcher.close()
        self.journal.close()

    def _conducted(self, loaded: LoadedSettings) -> Dispatcher:
        return Dispatcher(
            self._launch,
            loaded.settings,
            self.journal,
            self._questions,
            self._model,
            self.send,
            self._announce,
        )

    def _begin(self, loaded: LoadedSettings) -> None:
        if names := ", ".join(loaded.untrusted):
            self.journal.notify(
                f"Ignoring this folder's {names}. Start with --trust to use it.", "warning"
            )
        for problem in loaded.problems:
            self.journal.notify(problem, "warning")
        self.dispatcher.begin(self._plan)

    async def _serve(self, loaded: LoadedSettings) -> None:
        """Takes commands one at a time, so that each sees the whole effect of the last."""
        if not self._settled:
            await reported(self.journal, lambda: self._ask_for_trust(loaded))
            self._announce()
        while True:
            command = await self._commands.get()
            if error := await reported(self.journal, partial(self._handle, command)):
                self._answer(command, error)
            self._commands.task_done()

    async def _handle(self, command: commands.Command) -> None:
        def answer_for(task: asyncio.Task[str]) -> None:
            self._answer(command, "It was interrupted." if task.cancelled() else task.result())

        if background := await self.dispatcher.handle(command):
            background.add_done_callback(answer_for)
        else:
            self._answer(command, "")

    def _answer(self, command: commands.Command, error: str) -> None:
        if command.ticket:
            self.journal.publish(CommandHandled(ticket=command.ticket, error=error))

    async def _ask_for_trust(self, loaded: LoadedSettings) -> None:
        home, files = Home.find(self._launch.environ), loaded.untrusted
        answer = await self._questions.ask(TrustQuestion(files=files, changed=loaded.changed))
        try:
            if answer and answer.choice == "trust" and own_files(home, self._root) == files:
                with suppress(OSError):  # Then it is asked again next time.
                    trust(home, self._root, files)
                loaded = load_settings(replace(self._launch, trust=True), self._root)
                await self.dispatcher.close()
                self.dispatcher = self._conducted(loaded)
        finally:
            self._settled = True
            self._begin(loaded)

    def _announce(self) -> None:
        self.journal.publish(self._ready())

    def _ready(self) -> Ready:
        return self.dispatcher.ready().model_copy(update={"settled": self._settled})
