"""Does what each command asks, under one set of settings."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean
from pilothouse.core.checks.drafting import draft_from_file
from pilothouse.core.engine.assembly import assemble, close_runtime
from pilothouse.core.engine.commands.agents import AgentCommands
from pilothouse.core.engine.commands.plans import PlanCommands
from pilothouse.core.engine.commands.session import SessionCommands
from pilothouse.core.engine.commands.shell import run_own_command
from pilothouse.core.engine.commands.undo import UndoCommands
from pilothouse.core.engine.commands.workflows import WorkflowCommands
from pilothouse.core.engine.model_choice import NO_MODEL, ModelChoice
from pilothouse.core.loop.compaction import make_room
from pilothouse.core.loop.hooks import AttentionHooks, warn_of_unknown_tools
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.spending import require_prices
from pilothouse.core.loop.turn import run_turn, start_turn
from pilothouse.core.mcp.servers import McpServers
from pilothouse.core.messages.types import Model
from pilothouse.core.plans.folder import PlanFile
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.entries import (
    ApprovalChanged,
    MessageQueued,
    MessagesReturned,
    ModeChanged,
)
from pilothouse.core.protocol.live import Ready
from pilothouse.core.protocol.questions import Answer
from pilothouse.core.session.command_replies import run_and_reply
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Questions
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.schema import Settings
from pilothouse.core.system.repository import current_branch

LONGEST_MESSAGE: Final = 4_000_000
# These may be slow, and no later command depends on them, so they run beside the queue.
_QUERIES: Final = (
    commands.FindFiles,
    commands.ListModels,
    commands.ShowContext,
    commands.ShowDiff,
    commands.ShowServers,
)


class Dispatcher:
    def __init__(
        self,
        launch: Launch,
        settings: Settings,
        journal: Journal,
        questions: Questions,
        model: Model | None,
        send: Callable[[commands.Command], None],
        publish_ready: Callable[[], None],
    ) -> None:
        announce = publish_ready
        self._launch, self._journal, self._announce = launch, journal, announce
        self.runtime = runtime = assemble(launch, settings, journal, questions, announce)
        runtime.router.main = model
        runtime.use_model = lambda name: self._set_model(commands.SetModel(model=name))
        self._choice = ModelChoice(runtime, launch)
        self._runner = TurnRunner(runtime, announce)
        self._plans = PlanCommands(runtime, self._runner, send)
        self._undo = UndoCommands(runtime, self._runner, announce)
        self._background = Supervisor(journal.notify_error)
        self._shells = Supervisor(journal.notify_error)
        self._chores = SessionCommands(runtime, Home.find(launch.environ))
        self._questions, self._crew = questions, AgentCommands(runtime, self._runner, launch)
        self.workflows = WorkflowCommands(runtime, self._runner, launch)
        self.servers, self._attention = McpServers(runtime, launch.environ), AttentionHooks(runtime)
        runtime.before_turn = self.servers.wait_once
        self._from_file = False

    def begin(self, plan: PlanFile | None) -> None:
        """Puts the settings into effect. Options beat what a resumed session had."""
        launch, journal, runtime = self._launch, self._journal, self.runtime
        settings, state = runtime.settings, journal.state
        if (not launch.resumes or "mode" in launch.options) and settings.mode != state.mode:
            journal.record(ModeChanged(mode=settings.mode))
        if "approval" in launch.options and state.approval not in (None, settings.approval):
            journal.record(ApprovalChanged(approval=settings.approval))
        if not launch.resumes and not runtime.workspace.shell.which("rg"):
            journal.notify("ripgrep is not installed, so searches are slower.")
        if runtime.model is None:
            self._choice.start()
        self._crew.begin()
        self.workflows.begin()
        if plan:
            draft_from_file(journal, runtime.workspace.files.root, plan)
            self._from_file = True
        self.servers.start()
        warn_of_unknown_tools(runtime)
        if launch.attended:
            runtime.workspace.sandbox.begin_test()

    async def close(self) -> None:
        await self._shells.cancel()
        await self._background.cancel()
        await self.workflows.close()
        await self._crew.close()
        await asyncio.gather(self.servers.close(), self._attention.close())
        await self._choice.close()
        await close_runtime(self.runtime)

    async def dispatch(self, command: commands.Command) -> None:
        """Handles a command, or starts the task that will. Either way it gets its reply."""
        work = partial(self._handle_and_reply, command)
        if isinstance(command, commands.RunShell):
            self._shells.start(work(), command.type)
        elif isinstance(command, _QUERIES):
            self._background.start(work(), command.type)
        elif isinstance(command, commands.UndoCommand) and not self._runner.busy:
            await self._runner.start_between_turns(work)
        else:
            await work()

    async def _handle_and_reply(self, command: commands.Command) -> None:
        handle = partial(self._handle, command)
        succeeded = await run_and_reply(self._journal, handle, command.ticket)
        if isinstance(command, commands.Submit) and not succeeded:
            self._hand_back(clean(command.text).strip())

    def _hand_back(self, text: str) -> None:
        if text:
            self._journal.publish(MessagesReturned(texts=(text,)))

    async def _handle(self, command: commands.Command) -> None:
        match command:
            case commands.Submit():
                text = self.runtime.recipes.expanded(clean(command.text).strip())
                await self._submit(text, command.follow_up)
            case commands.Interrupt():
                await asyncio.gather(self._shells.cancel(), self._runner.interrupt())
            case Answer():
                self._questions.answer(command)
            case commands.SetMode():
                if command.mode != self._journal.state.mode:
                    self._journal.record(ModeChanged(mode=command.mode))
            case commands.SetApproval():
                self._journal.record(ApprovalChanged(approval=command.approval))
            case commands.EditRules():
                self._chores.edit_rules(command)
            case commands.TakeBack():
                self._chores.take_back()
            case commands.Rename():
                self._chores.rename(command.title)
            case commands.SaveTheme():
                self._chores.save_theme(command.theme)
            case commands.FindFiles():
                await self._chores.find_files(command)
            case commands.ShowContext():
                await self._chores.show_context(command.ticket)
            case commands.ShowServers():
                await self.servers.show(command)
            case commands.RunShell():
                await run_own_command(self.runtime, clean(command.command))
            case commands.SetModel():
                self._set_model(command)
            case commands.ListModels():
                await self._choice.list(command)
            case commands.ShowDiff():
                await self._undo.show_diff(command.scope.strip(), command.ticket)
            case commands.Compact():
                await self._compact(command.model_copy(update={"focus": clean(command.focus)}))
            case commands.SetBudget() | commands.SetSlots() | commands.DirectAgent():
                await self._crew.handle(command)
            case commands.RunWorkflow() | commands.SetGoal() | commands.Schedule():
                self._require_model()
                await self.workflows.handle(command)
            case commands.Undo() | commands.Redo() | commands.Rewind():
                await self._undo.handle(command)
            case _:
                if not isinstance(command, commands.ClosePlan | commands.Vouch | commands.Verify):
                    self._require_model()
                await self._plans.handle(command)

    def ready(self) -> Ready:
        runtime, recipes = self.runtime, self.runtime.recipes.commands
        return Ready(
            session=self._journal.session,
            cwd=clean(str(runtime.workspace.files.cwd)),
            branch=current_branch(runtime.workspace.files.root),
            approval=runtime.guard.level,
            theme=runtime.settings.theme,
            model=runtime.model.name if runtime.model else None,
            model_problem=self._choice.problem,
            providers=self._choice.providers,
            sandbox=runtime.workspace.sandbox.state,
            keys=runtime.settings.keys,
            commands={name: (one.takes, one.description) for name, one in recipes.items()},
            notify=runtime.settings.notify,
            pid=os.getpid(),
            options=self._lasting_options(),
            trust=self._launch.trust,
        )

    def _lasting_options(self) -> dict[str, object]:
        """Those that would not undo what the person has changed since the start."""
        options, state = dict(self._launch.options), self._journal.state
        stale = ["mode", *(["approval"] if state.approval else [])]
        if state.model and state.model.model != options.get("model"):
            stale += ["model", "base_url"]
        return {name: value for name, value in options.items() if name not in stale}

    async def _submit(self, text: str, follow_up: bool) -> None:
        state = self._journal.state
        if len(text) > LONGEST_MESSAGE:
            raise UserError(
                f"The message is over {LONGEST_MESSAGE:,} characters. Put it in a file instead."
            )
        if self._runner.busy:
            if text:
                self._journal.record(MessageQueued(text=text, follow_up=follow_up))
            return
        self._require_model()
        await require_prices(self.runtime)
        if not (text or state.history.items or state.plan_state.draft):
            raise UserError("There is nothing to go on with. Say what you want done.")
        if not state.plan_state.draft:
            self._plans.mention_edited_file()
        decide, self._from_file = self._from_file, False
        await self._plans.start(partial(start_turn, self.runtime, text, decide=decide))

    async def _compact(self, asked: commands.Compact) -> None:
        self._require_model()
        self.runtime.compaction_asked = asked

        async def compact_now() -> None:
            await make_room(self.runtime, self.runtime.router.current)
            if self._journal.state.queued:
                await run_turn(self.runtime)

        if not self._runner.busy:
            await self._runner.start(compact_now)

    def _set_model(self, command: commands.SetModel) -> None:
        try:
            self._choice.change(command)
        finally:
            self._announce()

    def _require_model(self) -> Model:
        if self.runtime.model is None:
            raise UserError(self._choice.problem or NO_MODEL)
        return self.runtime.model
