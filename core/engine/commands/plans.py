"""What the person can ask of a plan."""

from collections.abc import Callable
from functools import partial
from typing import assert_never

from pilothouse.core.agents.review_rounds import review_rounds
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.checks.drafting import draft_edit, draft_from_file, edited_text
from pilothouse.core.loop.plan.drafts import close_plan, send_back
from pilothouse.core.loop.plan.progress import vouch
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.stop_gate import verify
from pilothouse.core.loop.turn import run_turn, start_turn
from pilothouse.core.plans.folder import load_plan
from pilothouse.core.plans.outline import outline
from pilothouse.core.plans.state import PlanState
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.base import Mode
from pilothouse.core.protocol.entries import ModeChanged, Note
from pilothouse.core.protocol.plans import PlanReopened
from pilothouse.core.protocol.questions import ReviewQuestion
from pilothouse.core.session.command_replies import Work


class PlanCommands:
    def __init__(
        self, runtime: Runtime, runner: TurnRunner, send: Callable[[commands.Command], None]
    ) -> None:
        self._runtime, self._runner, self._send = runtime, runner, send
        self._journal, self._root = runtime.journal, runtime.workspace.files.root

    @property
    def _plan_state(self) -> PlanState:
        return self._runtime.state.plan_state

    async def handle(self, command: commands.PlanCommand) -> None:
        match command:
            case commands.ClosePlan():
                if self._plan_state.active or self._plan_state.draft:
                    await self._runner.interrupt()
                close_plan(self._journal, command.outcome)
            case commands.Vouch():
                await vouch(self._runtime, command.id, command.verdict)
                if not self._runner.busy and not self._plan_state.open_tasks:
                    await self._verify(afresh=False)
            case commands.Replan():
                await self._replan(clean(command.text).strip())
            case _ if self._runner.busy:
                raise UserError("A turn is running. Wait for its end, or press Esc first.")
            case commands.DecideDraft():
                await self._decide()
            case commands.Implement():
                await self._implement(command.file.strip())
            case commands.Verify():
                await self._verify(afresh=True)
            case commands.Review():
                await self._review(command.rounds)
            case _:
                assert_never(command)

    async def start(self, work: Work) -> None:
        """Starts a turn. If it finishes a plan, a review is offered."""
        plan_state, finished = (
            self._plan_state,
            self._plan_state.closed and self._plan_state.approved,
        )

        async def offer() -> None:
            worked = any(task.files for task in plan_state.tasks.values()) and plan_state.base_tree
            newly = plan_state.closed == "finished" and plan_state.approved is not finished
            if newly and worked and not plan_state.reviews and self._runtime.settings.offer_review:
                await self._offer_review()

        await self._runner.start(work, offer)

    def mention_edited_file(self) -> None:
        try:
            if edited_text(self._journal, self._root) is not None:
                self._journal.notify(
                    "The plan's file was edited. Nothing changes until you approve that: /plan"
                )
        except UserError as error:
            self._journal.notify(str(error), "warning")

    def _take_edit(self) -> None:
        if (edited := edited_text(self._journal, self._root)) is not None:
            draft_edit(self._journal, self._root, edited)

    async def _decide(self) -> None:
        self._take_edit()
        if self._plan_state.draft:
            await self.start(partial(start_turn, self._runtime))
        elif self._plan_state.active and (plan := self._plan_state.approved):
            where = f"Edit {plan.path} and use /plan again, or" if plan.path else "To change it,"
            self._journal.notify(f"Plan v{plan.version} is in force. {where} use /replan.")
        else:
            raise UserError("No plan is waiting for a decision. Ask for one first.")

    async def _implement(self, file: str) -> None:
        if file:
            loaded = load_plan(self._runtime.workspace.files.resolve(file), file)
            draft_from_file(self._journal, self._root, loaded)
        else:
            self._take_edit()
        if not self._plan_state.draft:
            if not (self._plan_state.active or self._plan_state.closed == "stopped"):
                raise UserError("No plan is open. Ask for one, or give a file: /implement PLAN.md")
            self._reopen()
            self._set_mode("agent")
            self._journal.record(Note(text=note("go_on", outline=outline(self._plan_state))))
        await self.start(partial(start_turn, self._runtime))

    async def _replan(self, text: str) -> None:
        if not (self._plan_state.active or self._plan_state.draft):
            raise UserError("There is no plan to revise. Ask for one with /plan REQUEST.")
        await self._runner.interrupt()
        self._set_mode("plan")
        if self._plan_state.draft:
            send_back(self._runtime, text)
            text = ""
        else:
            self._journal.record(Note(text=note("replan", outline=outline(self._plan_state))))
        await self.start(partial(run_turn, self._runtime, text))

    async def _verify(self, *, afresh: bool) -> None:
        self._require_plan("verify")
        if self._runtime.state.mode != "agent":
            raise UserError("A check may change files. Switch to agent mode, then use /verify.")
        self._reopen()

        async def work() -> None:
            await verify(self._runtime, afresh=afresh)
            if self._runtime.state.queued:
                await run_turn(self._runtime)

        await self._runner.start(work)

    async def _review(self, rounds: str | None) -> None:
        self._require_plan("review")
        if self._plan_state.open_tasks or self._plan_state.closed == "stopped":
            raise UserError("The plan still has open tasks. Finish it first, with /implement.")
        if rounds is None:
            await self._runner.start_between_turns(self._offer_review)
        else:
            self._set_mode("agent")
            await self._runner.start(partial(review_rounds, self._runtime, rounds))

    async def _offer_review(self) -> None:
        answer = await self._runtime.questions.ask(ReviewQuestion())
        if answer and answer.choice != "no":
            self._send(commands.Review.model_validate({"rounds": answer.choice}))

    def _require_plan(self, verb: str) -> None:
        if self._plan_state.draft:
            raise UserError("A draft is waiting. Decide on it first, with /plan.")
        if self._plan_state.approved is None or self._plan_state.closed == "discarded":
            raise UserError(f"There is no approved plan to {verb}. Ask for one with /plan REQUEST.")

    def _reopen(self) -> None:
        if self._plan_state.closed:
            self._journal.record(PlanReopened())

    def _set_mode(self, mode: Mode) -> None:
        if self._runtime.state.mode != mode:
            self._journal.record(ModeChanged(mode=mode))
