"""One session's engine: commands in, events out."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Final

from pilothouse.core.errors import UserError
from pilothouse.core.loop.room import make_room
from pilothouse.core.loop.runner import Runner
from pilothouse.core.loop.turn import run_turn, take_up
from pilothouse.core.model_choice import NO_MODEL, ModelChoice
from pilothouse.core.opening import open_runtime
from pilothouse.core.plan_commands import PlanCommands
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import MessageQueued, MessagesReturned, ModeChanged
from pilothouse.core.protocol.live import Ready
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.providers.endpoint import provider_choices
from pilothouse.core.providers.model import Model
from pilothouse.core.settings.launch import Launch
from pilothouse.core.text import clean
from pilothouse.core.workspace.repository import current_branch

LONGEST_MESSAGE: Final = 4_000_000


class Engine:
    """Made inside a running event loop. Raises `UserError` if the session cannot be opened."""

    def __init__(self, launch: Launch, model: Model | None = None) -> None:
        self._launch = launch
        self._runtime = runtime = open_runtime(launch)
        self._journal, self._state = runtime.journal, runtime.state
        self._choice = ModelChoice(runtime, launch)
        if model:
            runtime.model = model
        else:
            self._choice.start()
        self._runner = Runner(runtime, self._announce)
        self._plans = PlanCommands(runtime, self._runner, self.send)
        self._from_file = launch.plan is not None
        runtime.use_model = lambda name: self._set_model(commands.SetModel(model=name))
        self._commands: asyncio.Queue[commands.Command] = asyncio.Queue()
        self._errands = {asyncio.create_task(self._serve())}

    def send(self, command: commands.Command) -> None:
        self._commands.put_nowait(command)

    def events(self, *, past: bool = True) -> AsyncIterator[Event]:
        events = self._journal.listen(past=past, greeting=self._ready())
        if self._state.history.items:
            self._runtime.report_context()
        return events

    async def close(self) -> None:
        self.send(commands.Interrupt())
        await self._commands.join()
        for errand in self._errands:
            errand.cancel()
        await asyncio.wait(self._errands)
        await self._choice.close()
        await self._runtime.workspace.checkpoints.close()
        self._journal.close()

    async def _serve(self) -> None:
        """Takes commands one at a time, so that each sees the whole effect of the last."""
        while True:
            command = await self._commands.get()
            try:
                await self._obey(command)
            except UserError as error:
                self._journal.notify(str(error), "error")
                if isinstance(command, commands.Submit) and command.text:
                    self._journal.publish(MessagesReturned(texts=(clean(command.text),)))
            except Exception as error:  # Or no later command would be heard, not even Esc.
                self._journal.notify(f"Pilothouse hit a bug: {error!r}. Please report it.", "error")
            finally:
                self._commands.task_done()

    async def _obey(self, command: commands.Command) -> None:
        match command:
            case commands.Submit():
                await self._submit(clean(command.text).strip())
            case commands.Interrupt():
                await self._runner.interrupt()
            case Answer():
                self._runtime.questions.answer(command)
            case commands.SetMode():
                if command.mode != self._state.mode:
                    self._journal.record(ModeChanged(mode=command.mode))
            case commands.SetModel():
                self._set_model(command)
            case commands.ListModels():
                self._errands.add(errand := asyncio.create_task(self._choice.list(command)))
                errand.add_done_callback(self._errands.discard)
            case commands.Compact():
                await self._compact(clean(command.focus))
            case _:
                if not isinstance(command, commands.ClosePlan | commands.Vouch | commands.Verify):
                    self._require_model()
                await self._plans.obey(command)

    async def _submit(self, text: str) -> None:
        if len(text) > LONGEST_MESSAGE:
            raise UserError(
                f"The message is over {LONGEST_MESSAGE:,} characters. Put it in a file instead."
            )
        if self._runner.busy:
            if text:
                self._journal.record(MessageQueued(text=text))
            return
        self._require_model()
        if not (text or self._state.history.items or self._state.board.draft):
            raise UserError("There is nothing to go on with. Say what you want done.")
        if not self._state.board.draft:
            self._plans.mention_edited_file()
        decide, self._from_file = self._from_file, False
        await self._plans.start(partial(take_up, self._runtime, text, decide=decide))

    async def _compact(self, focus: str) -> None:
        model = self._require_model()
        self._runtime.compaction_focus = focus

        async def compact_now() -> None:
            await make_room(self._runtime, model)
            if self._state.queued:
                await run_turn(self._runtime, "")

        if not self._runner.busy:
            await self._runner.start(compact_now)

    def _set_model(self, command: commands.SetModel) -> None:
        try:
            self._choice.change(command)
        finally:
            self._announce()

    def _require_model(self) -> Model:
        if self._runtime.model is None:
            raise UserError(self._choice.problem or NO_MODEL)
        return self._runtime.model

    def _announce(self) -> None:
        self._journal.publish(self._ready())

    def _ready(self) -> Ready:
        runtime = self._runtime
        return Ready(
            session=self._journal.session,
            cwd=clean(str(runtime.workspace.files.cwd)),
            branch=current_branch(runtime.workspace.files.root),
            approval=runtime.approval,
            theme=runtime.settings.theme,
            model=runtime.model.name if runtime.model else None,
            model_problem=self._choice.problem,
            providers=provider_choices(self._launch.environ),
        )
