"""Sends each command to its handler, in `commands/`, and sees that it gets its reply.

Every start imports this module, so handlers that few sessions need are kept out of it. They are in
`commands/occasional.py`, which the first such command imports. The handlers of MCP servers are
built at the start only if a server is set up, and otherwise when a command needs them.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Final

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean
from pilothouse.core.engine.assembly import assemble, disassemble
from pilothouse.core.engine.commands.agents import AgentCommands
from pilothouse.core.engine.commands.plans import PlanCommands
from pilothouse.core.engine.commands.project import show_project
from pilothouse.core.engine.commands.session import SessionCommands
from pilothouse.core.engine.commands.shell import (
    run_own_command,
    send_to_background,
    set_output_width,
)
from pilothouse.core.engine.commands.turns import TurnCommands
from pilothouse.core.engine.commands.workflows import WorkflowCommands
from pilothouse.core.engine.keep_awake import KeepAwake
from pilothouse.core.engine.model_choice import ModelChoice
from pilothouse.core.engine.opening import CUT_OFF
from pilothouse.core.engine.queued_interrupts import QueuedInterrupts
from pilothouse.core.loop.briefing import Briefer
from pilothouse.core.loop.hooks import AttentionHooks
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.messages.types import Model
from pilothouse.core.plans.folder import PlanFile
from pilothouse.core.protocol import changes, commands, shipping
from pilothouse.core.protocol.entries import ApprovalChanged, MessagesReturned, ModeChanged
from pilothouse.core.protocol.folders import folder_fields
from pilothouse.core.protocol.inventory import Reload, ShowInventory
from pilothouse.core.protocol.live import Ready
from pilothouse.core.protocol.plans import PlanImported
from pilothouse.core.protocol.project import ShowProject
from pilothouse.core.protocol.retrying import RetryNow
from pilothouse.core.protocol.reviews import ReviewChanges
from pilothouse.core.protocol.servers import SignInToServer, SignOutOfServer
from pilothouse.core.protocol.side_questions import AskSideQuestion
from pilothouse.core.providers.http_model import HttpModel
from pilothouse.core.session.command_replies import run_and_reply
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Questions
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.loading import LoadedSettings
from pilothouse.core.system.repository import current_branch

if TYPE_CHECKING:
    from pilothouse.core.engine.commands.occasional import OccasionalCommands
    from pilothouse.core.engine.commands.servers import ServerCommands
    from pilothouse.core.engine.mcp_servers import McpServers
    from pilothouse.core.loop.claude.session import SessionEvents

Handler = Callable[[Any], Awaitable[None] | None]

# These may be slow, and no later command depends on them, so they run beside the queue.
_QUERIES: Final = (
    AskSideQuestion,
    changes.ListChanges,
    changes.ShowFileChange,
    commands.FindFiles,
    commands.ListModels,
    commands.ShowContext,
    commands.ShowDiff,
    commands.ShowServers,
    commands.ShowUsualModels,
    commands.TryProvider,
    ShowProject,
    ShowInventory,
    SignOutOfServer,
)
_NEED_A_MODEL: Final = (
    AskSideQuestion,
    commands.Compact,
    commands.DecideDraft,
    commands.Implement,
    commands.Replan,
    commands.Review,
    ReviewChanges,
    commands.RunWorkflow,
    commands.Schedule,
    commands.SetGoal,
)


class Dispatcher:
    """A session under one set of settings. The engine makes another if those change."""

    def __init__(
        self,
        launch: Launch,
        loaded: LoadedSettings,
        journal: Journal,
        questions: Questions,
        model: Model | None,
        *,
        send: Callable[[commands.Command], None],
        publish_ready: Callable[[], None],
    ) -> None:
        settings = loaded.settings
        self._launch = launch
        self._loaded = loaded
        self._reloading = asyncio.Lock()
        self._journal = journal
        self._publish_ready = publish_ready
        self._models = ModelChoice(launch, settings, journal, model, publish_ready)
        runtime = assemble(launch, loaded, journal, questions, self._models, publish_ready)
        self.runtime = runtime
        runtime.jobs.keeps_jobs = launch.keep_jobs
        self._interrupts = QueuedInterrupts()
        self._mcp: ServerCommands | None = None
        """None until `_load_mcp`, which most sessions never need."""
        if settings.mcp:
            self._load_mcp()
        self._briefer = Briefer(runtime)
        self._runner = TurnRunner(
            runtime, before_turn=self._before_turn, after_turns=self._after_turns
        )
        self._keep_awake = KeepAwake(runtime, launch.environ)
        self._watch_for_hooks()
        self._queries = Supervisor(journal.notify_error)
        self._interruptible = Supervisor(journal.notify_error)
        """The person's own shell commands, sign-ins and reloads."""
        self._ship_tasks = Supervisor(journal.notify_error)

        self._session = SessionCommands(runtime, publish_ready)
        self._plans = PlanCommands(runtime, self._runner, send)
        self._turns = TurnCommands(
            runtime, self._runner, self._plans, self._models, self._expand_server_prompt
        )
        self._agents = AgentCommands(runtime, self._runner)
        self.workflows = WorkflowCommands(runtime, self._runner, launch)
        self._handlers = self._handlers_by_type()

    @cached_property
    def _occasional(self) -> "OccasionalCommands":
        from pilothouse.core.engine.commands.occasional import OccasionalCommands

        return OccasionalCommands(
            self.runtime,
            self._runner,
            self._turns,
            self._models,
            self._ship_tasks,
            self._publish_ready,
        )

    def _load_mcp(self) -> "ServerCommands":
        if self._mcp is None:
            from pilothouse.core.engine.commands.servers import ServerCommands

            self._mcp = ServerCommands(
                self.runtime,
                self._launch,
                self._loaded.settings.mcp,
                self._interrupts,
                self._publish_ready,
            )
        return self._mcp

    @property
    def servers(self) -> "McpServers":
        return self._load_mcp().servers

    async def _expand_server_prompt(self, message: str) -> str:
        return await self._load_mcp().expand_prompt(message)

    def _watch_for_hooks(self) -> None:
        runtime = self.runtime
        self._attention_hooks = AttentionHooks(runtime.hooks, self._journal)
        self.session_hooks: SessionEvents | None = None
        if runtime.claude_hooks:
            from pilothouse.core.loop.claude import session  # Late: few have any.

            self.session_hooks = session.SessionEvents(
                runtime.claude_hooks, attended=self._launch.attended
            )

    async def _before_turn(self) -> None:
        async with self._reloading:
            pass  # A turn that starts during a reload waits for it.
        await self.runtime.workspace.recorder.wait_for_restore()  # A schedule skips the queue.
        if self._journal.worktree and (command := self.runtime.settings.worktree_setup):
            from pilothouse.core.engine.worktree_setup import set_up_worktree  # Late: it is rare.

            await set_up_worktree(self.runtime, command)
        if self.session_hooks:
            await self.session_hooks.before_turn()
        await self._briefer.before_turn()
        if self._mcp:
            await self._mcp.before_turn()

    def _after_turns(self) -> None:
        self._models.remember_if_it_answered()
        self._publish_ready()

    def _handlers_by_type(self) -> dict[type[commands.Command], Handler]:
        """The engine takes an `Answer` itself. The rest are in `commands/occasional.py`."""
        return {
            commands.Submit: self._turns.submit,
            commands.Compact: self._turns.compact,
            commands.TakeBack: self._turns.take_back,
            commands.Interrupt: self._interrupt,
            RetryNow: self.runtime.shared.outages.retry_now,
            commands.RunShell: partial(run_own_command, self.runtime),
            commands.SendToBackground: partial(send_to_background, self.runtime),
            commands.SetOutputWidth: partial(set_output_width, self.runtime),
            commands.SetModel: self._models.switch,
            commands.ShowServers: lambda command: self.servers.show(command),
            SignInToServer: lambda command: self._load_mcp().sign_in(command),
            SignOutOfServer: lambda command: self._load_mcp().sign_out(command),
            commands.SetMode: self._session.set_mode,
            commands.SetApproval: self._session.set_approval,
            commands.SetCheck: self._session.set_check,
            commands.EditRules: self._session.edit_rules,
            commands.Rename: self._session.rename,
            commands.SaveTheme: self._session.save_theme,
            commands.FindFiles: self._session.find_files,
            commands.ShowContext: self._session.show_context,
            Reload: self._reload,
            ShowInventory: self._show_inventory,
            ShowProject: partial(show_project, self.runtime),
            commands.DecideDraft: self._plans.decide_draft,
            commands.ClosePlan: self._plans.close_plan,
            commands.Implement: self._plans.implement,
            commands.Replan: self._plans.replan,
            commands.Verify: self._plans.verify,
            commands.Review: self._plans.review,
            commands.Vouch: self._plans.vouch,
            commands.SetBudget: self._agents.set_budget,
            commands.SetSlots: self._agents.set_slots,
            commands.DirectAgent: self._agents.direct,
            commands.RunWorkflow: self.workflows.run_workflow,
            commands.SetGoal: self.workflows.set_goal,
            commands.Schedule: self.workflows.schedule,
        }

    def begin(self, plan: PlanFile | PlanImported | None) -> None:
        """Puts the settings into effect. Raises `UserError`."""
        launch = self._launch
        runtime = self.runtime
        self._apply_mode_and_approval()
        if not launch.resumes and not runtime.workspace.shell.which("rg"):
            self._journal.notify("ripgrep is not installed, so searches are slower.")
        if runtime.shared.project_check.wants_one_but_has_none:
            self._journal.notify(
                "No check was found in this project. Give one: --check CMD", "warning"
            )
        result = runtime.state.result
        if result and result.reason == CUT_OFF and not runtime.state.in_turn:
            naming = self._occasional.undo.name_cut_off_changes()
            self._queries.start(naming, "listing what a crash left")
        self._models.start()
        self._agents.begin(launch)
        self.workflows.begin()
        if plan:
            self._turns.start_with_plan(plan)
        if self._mcp:
            self._mcp.servers.start()
        runtime.hooks.warn_of_unknown_tools(runtime.toolbox.tools)
        if self.session_hooks:
            self.session_hooks.start(resumes=bool(runtime.state.history.items))
        if launch.attended:
            runtime.workspace.sandbox.start_self_test()

    async def warm_up(self) -> None:
        """Loads what the first request needs, for a client that has a message waiting."""
        model = self.runtime.router.main
        if isinstance(model, HttpModel):
            await model.warm_up()

    async def take_over(self) -> None:
        """Goes on with what a dead engine was doing."""
        from pilothouse.core.engine.takeover import Takeover  # Late, for a quick start.

        await Takeover(self.runtime, self._runner, self._plans, self.workflows).start()

    async def close(self) -> None:
        await self._interruptible.cancel()
        await self._ship_tasks.cancel()
        await self._queries.cancel()
        await self.workflows.close()
        await self._agents.close()
        closing_servers = [self._mcp.servers.close()] if self._mcp else []
        await asyncio.gather(*closing_servers, self._attention_hooks.close())
        if self.session_hooks:
            await self.session_hooks.close()
        await self._keep_awake.close()
        await self._models.close()
        await disassemble(self.runtime)

    async def dispatch(self, command: commands.Command) -> None:
        """Handles a command, or starts the task that will."""
        work = partial(self._handle_and_reply, command)
        if isinstance(command, commands.RunShell | SignInToServer):
            self._interruptible.start(work(), command.type)
        elif isinstance(command, Reload):
            # Beside the queue, so that an interrupt can withdraw its question.
            self._interruptible.start(work(), command.type)
            await asyncio.sleep(0)  # It has read the files before the next command is handled.
        elif isinstance(command, shipping.SlowShipCommand):
            self._ship_tasks.start(work(), command.type)
        elif isinstance(command, _QUERIES):
            self._queries.start(work(), command.type)
        elif isinstance(command, commands.UndoCommand) and not self._runner.busy:
            await self._runner.start_between_turns(work)  # It waits for the person's answer.
        else:
            await work()

    def expect_interrupt(self) -> None:
        """One has joined the queue, so no command ahead of it may go on waiting for a server."""
        self._interrupts.add()

    def ready(self) -> Ready:
        runtime = self.runtime
        settings = runtime.settings
        model = runtime.router.main
        custom_commands = {
            name: (command.argument_hint, command.description)
            for name, command in runtime.shared.skill_library.commands.items()
        }
        worktree = self._journal.worktree
        project = folder_fields(self._launch.cwd.resolve()) if worktree else None
        return Ready(
            session=self._journal.session,
            **folder_fields(runtime.workspace.files.cwd),
            worktree=clean(str(worktree.path)) if worktree else "",
            origin_cwd=project["cwd"] if project else "",
            origin_cwd_hex=project["cwd_hex"] if project else "",
            unsaved=self._journal.unsaved,
            branch=current_branch(runtime.workspace.files.root),
            approval=runtime.guard.level,
            theme=settings.theme,
            model=model.name if model else None,
            model_problem=self._models.problem,
            wanted_model=self._models.wanted,
            other_addresses=self._models.other_addresses,
            providers=self._models.providers,
            sandbox=runtime.workspace.sandbox.state,
            checkpoint_problem=clean(runtime.workspace.checkpoints.problem),
            keys=settings.keys,
            commands=custom_commands | (self._mcp.slash_commands if self._mcp else {}),
            notify=settings.notify,
            pid=os.getpid(),
            options=self._lasting_options(),
            trust=self._launch.trust,
            trusted_digest=self._launch.trusted_digest,
            checks=runtime.shared.project_check.commands,
            checks_plans_only=bool(runtime.shared.project_check.plans_only),
        )

    async def _handle_and_reply(self, command: commands.Command) -> None:
        handle = partial(self._handle, command)
        succeeded = await run_and_reply(self._journal, handle, command.ticket)
        if isinstance(command, commands.Submit) and not succeeded:
            self._hand_back(clean(command.text).strip())

    async def _handle(self, command: commands.Command) -> None:
        if isinstance(command, _NEED_A_MODEL):
            self._models.require_model()
        if isinstance(command, commands.UndoCommand):
            self._journal.require_go_ahead()
        handler = self._handlers.get(type(command)) or self._occasional.handlers[type(command)]
        if unfinished := handler(command):
            await unfinished

    async def _reload(self, _command: Reload) -> None:
        from pilothouse.core.engine import reloading  # Late: it is rare.

        self._runner.require_idle()
        async with self._reloading:
            rereading = reloading.Rereading(self._launch, self.runtime, self._loaded)
            await rereading.run(self._use_settings)
        self._publish_ready()

    async def _use_settings(self, loaded: LoadedSettings) -> None:
        # Before `_loaded` changes, so that `use` finds every server new, and starts it.
        servers = self.servers if self._mcp or loaded.settings.mcp else None
        self._loaded = loaded
        attention_hooks = self._attention_hooks
        session_hooks = self.session_hooks
        self._watch_for_hooks()
        try:
            if servers:
                await servers.use(loaded.settings.mcp)
            if session_hooks:
                await session_hooks.before_turn()  # What they said at the start must not be lost.
        finally:
            await attention_hooks.close()
            if session_hooks:
                await session_hooks.close()

    def _show_inventory(self, command: ShowInventory) -> None:
        from pilothouse.core.engine.inventory_report import show_inventory  # Late: it is rare.

        show_inventory(self.runtime, self.servers, command)

    def _hand_back(self, text: str) -> None:
        if text:
            self._journal.publish(MessagesReturned(texts=(text,)))

    async def _interrupt(self, _command: commands.Interrupt) -> None:
        self._interrupts.remove()
        await asyncio.gather(
            self._interruptible.cancel(), self._ship_tasks.cancel(), self._runner.interrupt()
        )

    def _apply_mode_and_approval(self) -> None:
        """A resumed session keeps its own, unless an option says otherwise."""
        options = self._launch.options
        settings = self.runtime.settings
        state = self._journal.state
        keeps_its_mode = self._launch.resumes and "mode" not in options
        if not keeps_its_mode and settings.mode != state.mode:
            self._journal.record(ModeChanged(mode=settings.mode))
        is_given = "approval" in options and not self._launch.borrows_options
        if is_given and state.approval not in (None, settings.approval):
            self._journal.record(ApprovalChanged(approval=settings.approval))

    def _lasting_options(self) -> dict[str, object]:
        """Returns the launch options that would not undo what the person has changed since."""
        options = self._launch.options
        state = self._journal.state
        outdated = {"mode"}
        if state.approval:
            outdated.add("approval")
        if not self.runtime.shared.project_check.is_from_option:
            outdated.add("check")
        if state.model and state.model.model != options.get("model"):
            outdated |= {"model", "base_url"}
        return {name: value for name, value in options.items() if name not in outdated}
