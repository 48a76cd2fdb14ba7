"""What the person can ask of a plan."""

from collections.abc import Callable
from functools import partial

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.checks.drafting import draft_edit, edited_text
from pilothouse.core.loop.plan import drafts, progress
from pilothouse.core.loop.plan.importing import take_plan_file
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.turn import run_turn, start_turn
from pilothouse.core.plans.outline import outline
from pilothouse.core.plans.state import PlanState
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.base import Mode
from pilothouse.core.protocol.entries import ModeChanged, Note
from pilothouse.core.protocol.plans import PlanDrafted, PlanReopened
from pilothouse.core.protocol.questions import ReviewQuestion
from pilothouse.core.session.command_replies import Work
from pilothouse.core.session.proof_state import UserRequest
from pilothouse.core.session.turn_over import TurnOver


class PlanCommands:
    """Starts, revises, verifies, reviews and closes plans."""

    def __init__(
        self, runtime: Runtime, runner: TurnRunner, send: Callable[[commands.Command], None]
    ) -> None:
        self._runtime = runtime
        self._runner = runner
        self._send = send
        self._journal = runtime.journal
        self._root = runtime.workspace.files.root

    async def decide_draft(self, _command: commands.DecideDraft) -> None:
        self._runner.require_idle()
        self._draft_edited_file()
        plan = self._plan_state.approved
        if self._plan_state.draft or self._plan_state.undrafted:
            await self.start_and_offer_review(partial(start_turn, self._runtime))
        elif self._plan_state.active and plan:
            how = f"Edit {plan.path} and use /plan again, or" if plan.path else "To change it,"
            self._journal.notify(f"Plan v{plan.version} is in force. {how} use /replan.")
        else:
            raise UserError("No plan is waiting for a decision. Ask for one first.")

    async def close_plan(self, command: commands.ClosePlan) -> None:
        if self._plan_state.active or self._plan_state.draft or self._plan_state.undrafted:
            await self._runner.interrupt()
        drafts.close_plan(self._journal, command.outcome)

    async def implement(self, command: commands.Implement) -> None:
        self._runner.require_idle()
        if name := command.file.strip():
            from pilothouse.core.plans.loading import load_plan  # Late, for a quick start.

            plan_file = load_plan(self._runtime.workspace.files.resolve(name), name)
            take_plan_file(self._runtime, plan_file)
        else:
            self._draft_edited_file()
        is_being_drafted = self._plan_state.revisions.source and not self._plan_state.active
        if not (self._plan_state.draft or is_being_drafted):
            if not (self._plan_state.active or self._plan_state.closed == "stopped"):
                raise UserError("No plan is open. Ask for one, or give a file: /implement PLAN.md")
            self._reopen()
            self._set_mode("agent")
            self._journal.record(Note(text=note("go_on", outline=outline(self._plan_state))))
        await self.start_and_offer_review(partial(start_turn, self._runtime))

    async def replan(self, command: commands.Replan) -> None:
        if not (self._plan_state.active or self._plan_state.draft):
            raise UserError("There is no plan to revise. Ask for one with /plan REQUEST.")
        await self._runner.interrupt()
        self._set_mode("plan")
        text = clean(command.text).strip()
        if self._plan_state.draft:
            drafts.send_back(self._journal, text)
            await self.start_and_offer_review(partial(run_turn, self._runtime))
        else:
            self._journal.record(Note(text=note("replan", outline=outline(self._plan_state))))
            await self.start_and_offer_review(
                partial(run_turn, self._runtime, text), commands.Submit(text=text)
            )

    async def verify(self, command: commands.Verify) -> None:
        self._runner.require_idle()
        await self._runner.start(self._prepare_to_verify(), command=command)

    async def work_again(self, command: commands.Verify | commands.Review) -> None:
        """Does a command's work within the turn that a dead engine had started for it."""
        if command.type == "verify":
            await self._prepare_to_verify()()
        elif command.rounds:
            await self._review_rounds(command.rounds)

    async def review(self, command: commands.Review) -> None:
        self._runner.require_idle()
        self._require_approved_plan("review")
        if self._plan_state.open_tasks or self._plan_state.closed == "stopped":
            raise UserError("The plan still has open tasks. Finish it first, with /implement.")
        if command.rounds is None:
            await self._runner.start_between_turns(self._offer_review)
        else:
            self._set_mode("agent")
            rounds = partial(self._review_rounds, command.rounds)
            await self._runner.start(rounds, command=command)

    async def vouch(self, command: commands.Vouch) -> None:
        await progress.vouch(self._runtime.check_runner, command.id, command.verdict)
        for worker, task in self._plan_state.with_workers.items():
            if task.state == "waived":
                self._runtime.shared.pool.stop(worker)
        if not self._runner.busy and not self._plan_state.open_tasks:
            work = self._prepare_to_verify_plan(afresh=False)
            await self._runner.start(work, command=commands.Verify())

    async def start_and_offer_review(
        self, work: Work, command: commands.Submit | None = None
    ) -> None:
        """Starts a turn. If that finishes a plan, the person is offered a review."""
        closed_before = self._plan_state.approved if self._plan_state.closed else None
        offer = partial(self._offer_review_if_due, closed_before)
        await self._runner.start(work, offer, command=command)

    def mention_edited_file(self) -> None:
        try:
            if edited_text(self._journal, self._root) is not None:
                self._journal.notify(
                    "The plan's file was edited. Nothing changes until you approve that: /plan"
                )
        except UserError as error:
            self._journal.notify(str(error), "warning")

    @property
    def _plan_state(self) -> PlanState:
        return self._runtime.state.plan_state  # A rewind makes a new one.

    def _draft_edited_file(self) -> None:
        text = edited_text(self._journal, self._root)
        if text is not None:
            draft_edit(self._journal, self._root, text)

    def _prepare_to_verify(self) -> Work:
        request = self._runtime.state.proof.last_request_with_changes
        if request and not self._plan_state.active and not self._plan_covers(request):
            self._require_agent_mode()
            return partial(self._give_verdict, request, afresh=True)
        return self._prepare_to_verify_plan(afresh=True)

    def _prepare_to_verify_plan(self, *, afresh: bool) -> Work:
        self._require_approved_plan("verify")
        self._require_agent_mode()
        self._reopen()

        async def work() -> None:
            await progress.verify(self._runtime, afresh=afresh)
            if self._plan_state.open_tasks:
                await self._answer_messages()
            else:
                await self._give_verdict(self._runtime.state.proof.request, afresh=False)

        return work

    async def _give_verdict(self, request: UserRequest, *, afresh: bool) -> None:
        from pilothouse.core.loop.proving import RequestVerifier, shortfall  # Slow to load.

        verifier = await RequestVerifier.open(self._runtime, request)
        judgement = await verifier.run(afresh=afresh)
        if judgement is None and not self._plan_state.active:
            self._journal.notify(
                "The agent's last changes are gone, so there is nothing to verify."
            )
        proof = judgement.proof if judgement else None
        reason = shortfall(self._runtime, proof, is_binding=self._plan_state.active)
        if reason and not self._runtime.state.queued:
            raise TurnOver("unfinished", f"{reason} Say how to go on.")
        progress.close_if_proved(self._journal)
        await self._answer_messages()

    async def _review_rounds(self, rounds: str) -> None:
        from pilothouse.core.agents.review_rounds import review_rounds  # Late, for a quick start.

        await review_rounds(self._runtime, rounds)

    async def _answer_messages(self) -> None:
        if self._runtime.state.queued:
            await run_turn(self._runtime)

    def _plan_covers(self, request: UserRequest) -> bool:
        """Whether the last plan, which is closed, was approved for this request or after it."""
        of_plan = self._runtime.state.proof.request_of_plan
        if of_plan is None or self._plan_state.closed == "discarded":
            return False
        return of_plan.first_turn >= request.first_turn

    def _require_agent_mode(self) -> None:
        if self._runtime.state.mode != "agent":
            raise UserError("A check may change files. Switch to agent mode, then use /verify.")

    async def _offer_review_if_due(self, closed_before: PlanDrafted | None) -> None:
        plan_state = self._plan_state
        just_finished = plan_state.closed == "finished" and plan_state.approved is not closed_before
        has_diff = plan_state.base_tree and any(task.files for task in plan_state.tasks.values())
        is_wanted = self._runtime.settings.offer_review and not plan_state.reviews
        if just_finished and has_diff and is_wanted:
            await self._offer_review()

    async def _offer_review(self) -> None:
        answer = await self._runtime.questions.ask(ReviewQuestion())
        if answer and answer.choice != "no":
            self._send(commands.Review.model_validate({"rounds": answer.choice}))

    def _require_approved_plan(self, verb: str) -> None:
        if self._plan_state.draft:
            raise UserError("A draft is waiting. Decide on it first, with /plan.")
        if source := self._plan_state.undrafted:
            raise UserError(f"{source.name} has no draft yet. Go on with /implement.")
        if self._plan_state.approved is None or self._plan_state.closed == "discarded":
            raise UserError(f"There is no approved plan to {verb}. Ask for one with /plan REQUEST.")

    def _reopen(self) -> None:
        if self._plan_state.closed:
            self._journal.record(PlanReopened())

    def _set_mode(self, mode: Mode) -> None:
        if self._runtime.state.mode != mode:
            self._journal.record(ModeChanged(mode=mode))
