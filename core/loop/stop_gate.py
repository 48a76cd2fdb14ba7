"""Decides, when the model stops, whether the turn may end.

The gates are asked in the order of `StopGates`. Each gives one of three answers:

- `Pass`: the next gate is asked. If all pass, the turn is done.
- `SendBack`: the model gets another step, and every gate is asked again when it next stops.
- `Fail`: the turn ends, with a status other than done.

The answers rest on the log and on what the engine runs itself, never on the model's words.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, assert_never

from pilothouse.core.base.text import one_line
from pilothouse.core.loop.budget import Budget, OutOfTime
from pilothouse.core.loop.hooks import Hooks
from pilothouse.core.loop.plan.drafts import draft_waits
from pilothouse.core.loop.plan.progress import how_to_go_on, resolve_stuck_checks, verify
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.stop_decisions import Decision, Fail, Pass, SendBack, StopGate
from pilothouse.core.loop.subagents import Subagents
from pilothouse.core.plans.order import ready_for_workers
from pilothouse.core.plans.outline import next_move
from pilothouse.core.plans.progress import DONE_STATES
from pilothouse.core.plans.rules import unmet_condition
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver

IDLE_SEND_BACKS: Final = 3
"""In a row, with no file changed and no task finished."""
ALL_SEND_BACKS: Final = 10
"""With no task finished, whatever files change."""
HOOK_SEND_BACKS: Final = 3


class StopGates:
    """Every gate of one turn."""

    def __init__(self, runtime: Runtime) -> None:
        self._journal = runtime.journal
        # The person may write while a slow gate runs, so this one comes after each of those.
        messages = MessageGate(runtime.journal)
        claude_hooks = runtime.claude_hooks
        claude_gates = [claude_hooks.stop_gate(runtime.budget)] if claude_hooks else []
        self._gates: Sequence[StopGate] = (
            SubagentGate(runtime.subagents),
            messages,
            HookGate(runtime.hooks, runtime.budget),  # The checks must see what a formatter leaves.
            *claude_gates,
            messages,
            UndraftedPlanGate(runtime),
            OpenTasksGate(runtime),
            messages,
            ChangesGate(runtime),
            messages,
            OpenPlanGate(runtime.journal, attended=runtime.questions.attended),
        )

    async def may_stop(self) -> bool:
        """Returns False if the model is sent back. Raises `TurnOver` if a gate fails."""
        for gate in self._gates:
            try:
                decision = await gate.decide()
            except OutOfTime:
                return False  # The next step asks for more time, or ends the turn.
            match decision:
                case Pass():
                    continue
                case SendBack():
                    self._explain(decision)
                    return False
                case Fail(status, reason):
                    raise TurnOver(status, reason)
                case _:
                    assert_never(decision)
        return True

    def _explain(self, send_back: SendBack) -> None:
        if send_back.note:
            self._journal.record(Note(text=send_back.note))
        if send_back.notice:
            self._journal.notify(send_back.notice)


@dataclass(frozen=True)
class SubagentGate:
    """Waits for sub-agents in the background, whose reports the model must see."""

    subagents: Subagents

    async def decide(self) -> Decision:
        return SendBack() if await self.subagents.wait_for_report() else Pass()


@dataclass(frozen=True)
class MessageGate:
    """Holds the turn while the person has written something that the model has not seen."""

    journal: Journal

    async def decide(self) -> Decision:
        return SendBack() if self.journal.state.queued else Pass()


class HookGate:
    """Lets the person's `turn_end` hooks object, a few times."""

    def __init__(self, hooks: Hooks, budget: Budget) -> None:
        self._hooks = hooks
        self._budget = budget
        self._objections = 0

    async def decide(self) -> Decision:
        if not self._hooks.any_at_turn_end:
            return Pass()
        reason = await self._budget.timed(self._hooks.at_turn_end())
        if reason is None:
            return Pass()
        self._objections += 1
        if self._objections > HOOK_SEND_BACKS:
            return Fail("unfinished", f"A turn_end hook still objects: {one_line(reason)}")
        notice = f"A hook sends the model back: {one_line(reason)}"
        return SendBack(note("hook_objects", reason=reason), notice)


class UndraftedPlanGate:
    """Sends the model back, once, if it stops with no draft of the file that the person gave."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._was_sent_back = False

    async def decide(self) -> Decision:
        state = self._runtime.state
        attended = self._runtime.questions.attended
        source = state.plan_state.undrafted
        if source is None:
            return Pass()
        exchange = state.latest_exchange
        if attended and exchange.message and exchange.is_question:
            return Pass()
        if self._was_sent_back:
            next_step = "Try again with: pilothouse run -c"
            if attended:
                next_step = "Try again with /implement, or give it up with /discard."
            return Fail("unfinished", f"The model made no draft of {source.name}. {next_step}")
        from pilothouse.core.plans.foreign.briefing import job_of  # Late, for a quick start.

        self._was_sent_back = True
        return SendBack(note("plan_not_drafted", name=source.name, job=job_of(source)))


class OpenTasksGate:
    """Runs a finished plan's checks again, and sends the model back while that gets tasks done."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._idle_send_backs = 0
        self._all_send_backs = 0
        self._finished_tasks: set[str] = set()
        self._fingerprints: set[str] = set()
        self._nudged_after_message: int | None = None

    async def decide(self) -> Decision:
        state = self._runtime.state
        if not state.plan_state.active or state.plan_state.draft or state.mode != "agent":
            return Pass()
        return await self._runtime.budget.timed(self._verify_and_decide())

    async def _verify_and_decide(self) -> Decision:
        if not self._open_tasks():
            await verify(self._runtime)  # A check that fails now reopens its tasks.
            await resolve_stuck_checks(self._runtime)
        if not self._open_tasks() or self._is_answering_the_person():
            return Pass()
        if not await self._count_send_back():
            return Pass()  # The last gate then says what is missing.
        if ready_for_workers(self._runtime.state.plan_state):
            return SendBack()  # They start before its next step.
        remaining = f"Still open: {', '.join(self._open_tasks())}."
        move = next_move(self._runtime.state.plan_state)
        return SendBack(
            note("work_open", remaining=remaining, next_move=move),
            f"The model stopped early, and is sent back. {remaining}",
        )

    def _open_tasks(self) -> list[str]:
        """A failed task is the person's to waive. Pressing the model would only invite a fake."""
        tasks = self._runtime.state.plan_state.open_tasks
        return [progress.task.id for progress in tasks if progress.state != "failed"]

    def _is_answering_the_person(self) -> bool:
        runtime = self._runtime
        exchange = runtime.state.latest_exchange
        message = exchange.message
        if message is None or exchange.task_moved_since:
            return False
        if exchange.is_question:
            return True
        effects = map(runtime.toolbox.effect_of_tool, exchange.tools_since)
        if any(effect != "none" for effect in effects) or not runtime.questions.attended:
            return False
        # The person may have said "wait" or "explain that". A steer may also have been only a
        # hint, so after one the model is sent back once. If it stops again, it was told to.
        was_nudged = self._nudged_after_message == message.id
        self._nudged_after_message = message.id
        return was_nudged or not message.queued

    async def _count_send_back(self) -> bool:
        """Returns whether another is worth it. Progress starts the count again."""
        tasks = self._runtime.state.plan_state.tasks
        finished = {id for id, task in tasks.items() if task.state in DONE_STATES}
        fingerprint = await self._runtime.check_runner.fingerprint()
        if not finished <= self._finished_tasks:
            self._idle_send_backs = 0
            self._all_send_backs = 0
        elif fingerprint not in self._fingerprints:
            self._idle_send_backs = 0
        self._finished_tasks |= finished
        self._fingerprints.add(fingerprint)
        self._idle_send_backs += 1
        self._all_send_backs += 1
        return self._idle_send_backs <= IDLE_SEND_BACKS and self._all_send_backs <= ALL_SEND_BACKS


class ChangesGate:
    """Has the turn's changes verified, if it made any. The rules are in `verdict_gate.py`."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._verdict_gate: StopGate | None = None

    async def decide(self) -> Decision:
        await self._runtime.workspace.recorder.catch_up_with_jobs()
        if not self._is_due():
            return Pass()
        if self._verdict_gate is None:
            from pilothouse.core.loop.verdict_gate import VerdictGate  # Late, for a quick start.

            self._verdict_gate = VerdictGate(self._runtime)
        return await self._verdict_gate.decide()

    def _is_due(self) -> bool:
        runtime = self._runtime
        plan_state = runtime.state.plan_state
        proof_state = runtime.state.proof
        if runtime.lineage or not runtime.may_change:
            return False
        if plan_state.active:
            return all(task.state in DONE_STATES for task in plan_state.tasks.values())
        if proof_state.turn_changed_files or proof_state.turn_ran_checks:
            return True
        # With nobody to read the last verdict, going on must not end as done by changing nothing.
        request = proof_state.request
        return request.has_changes and not (request.was_verified and runtime.questions.attended)


@dataclass(frozen=True)
class OpenPlanGate:
    """The last word: a turn is done only if no plan is left open or waiting."""

    journal: Journal
    attended: bool

    async def decide(self) -> Pass | Fail:
        plan_state = self.journal.state.plan_state
        if plan_state.draft:
            return Fail("needs_approval", draft_waits(plan_state, attended=self.attended))
        if not plan_state.active:
            return Pass()
        missing = unmet_condition(plan_state)
        if missing is None:
            reason = "The checks have not run on the final files. Run them with /verify."
            return Fail("unfinished", reason)
        return Fail("unfinished", f"{missing} {self._next_step()}")

    def _next_step(self) -> str:
        plan_state = self.journal.state.plan_state
        all_closed = all(task.state in DONE_STATES for task in plan_state.tasks.values())
        by_hand = [id for id, progress in plan_state.checks.items() if not progress.check.run]
        if all_closed and by_hand and self.attended:
            return f"If you have seen that it holds: /confirm {by_hand[0]}"
        return how_to_go_on(attended=self.attended)
