"""What the person can say to the model: a message that starts a turn, or steers one."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.engine.commands.plans import PlanCommands
from pilothouse.core.engine.model_choice import ModelChoice
from pilothouse.core.loop.plan.importing import take_plan_file
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.small_window import prepare_window
from pilothouse.core.loop.spending import require_prices
from pilothouse.core.loop.turn import run_turn, start_turn
from pilothouse.core.plans.folder import PlanFile
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.entries import MessageQueued, MessagesReturned
from pilothouse.core.protocol.plans import PlanImported
from pilothouse.core.protocol.tool_traits import MCP_PREFIX

LONGEST_MESSAGE: Final = 4_000_000


class TurnCommands:
    """Handles messages, and requests to compact."""

    def __init__(
        self,
        runtime: Runtime,
        runner: TurnRunner,
        plans: PlanCommands,
        models: ModelChoice,
        expand_server_prompt: Callable[[str], Awaitable[str]],
    ) -> None:
        self._runtime = runtime
        self._journal = runtime.journal
        self._runner = runner
        self._plans = plans
        self._models = models
        self._expand_server_prompt = expand_server_prompt
        self._decide_first = False

    def start_with_plan(self, plan: PlanFile | PlanImported) -> None:
        """For `--plan`. The draft is decided on before the first message is answered."""
        take_plan_file(self._runtime, plan)
        self._decide_first = True

    async def submit(self, command: commands.Submit) -> None:
        typed = clean(command.text).strip()
        is_server_prompt = typed.lower().startswith(f"/{MCP_PREFIX}")
        server_prompt = await self._expand_server_prompt(typed) if is_server_prompt else ""
        text = server_prompt or self._runtime.expand_command(typed)
        if len(text) > LONGEST_MESSAGE:
            raise UserError(
                f"The message is over {LONGEST_MESSAGE:,} characters. Put it in a file instead."
            )
        if command.note:
            self._journal.queue_note(command.note)
        if not self._runner.busy:
            await self._start_turn(text)
        elif text:
            self._journal.record(MessageQueued(text=text, follow_up=command.follow_up))

    def take_back(self, _command: commands.TakeBack) -> None:
        state = self._journal.state
        if texts := (*state.queued, *state.follow_ups):
            self._journal.record(MessagesReturned(texts=texts))

    async def compact(self, command: commands.Compact) -> None:
        """During a turn, it happens before the next step."""
        self._runtime.compactor.request(command.model_copy(update={"focus": clean(command.focus)}))
        if not self._runner.busy:
            await self._runner.start(self._compact_now, command=command)

    async def _start_turn(self, text: str) -> None:
        runtime = self._runtime
        self._models.require_model()
        await require_prices(runtime.router.all_models, runtime.window, runtime.budget.limits)
        has_draft = runtime.state.plan_state.draft is not None
        if not (text or runtime.state.history.items or has_draft):
            raise UserError("There is nothing to go on with. Say what you want done.")
        if not has_draft:
            self._plans.mention_edited_file()
        work = partial(start_turn, runtime, text, decide_first=self._decide_first)
        self._decide_first = False
        await self._plans.start_and_offer_review(work, commands.Submit(text=text))

    async def _compact_now(self) -> None:
        model = self._runtime.router.current
        await prepare_window(self._runtime, model)
        await self._runtime.compactor.make_room(model)
        if self._journal.state.queued:
            await run_turn(self._runtime)
