"""The loop: ask the model, run its calls, and repeat until it stops and the gates let it."""

from pilothouse.core.loop.calls import run_calls
from pilothouse.core.loop.linting import Linting
from pilothouse.core.loop.loop_guard import LoopGuard
from pilothouse.core.loop.messages import deliver_messages, handed_back_on_failure
from pilothouse.core.loop.plan.drafts import resolve_draft
from pilothouse.core.loop.plan.importing import holds_back_incomplete_draft
from pilothouse.core.loop.plan.progress import follow_markers, resolve_stuck_checks
from pilothouse.core.loop.plan.workers import give_way_to_workers
from pilothouse.core.loop.recovery import Recovery
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.step import take_step
from pilothouse.core.loop.stop_gate import StopGates
from pilothouse.core.protocol.replies import calls_of, text_of


async def run_turn(runtime: Runtime, opening: str = "") -> None:
    """Returns when the work is done. Any other ending is a `TurnOver`."""
    plan_state = runtime.state.plan_state
    recovery = Recovery(runtime.journal, runtime.toolbox, runtime.router)
    loop_guard = LoopGuard(
        runtime.journal, runtime.questions, runtime.subagents.are_worth_waiting_for
    )
    stop_gates = StopGates(runtime)
    linting = Linting(runtime)
    await deliver_messages(runtime, opening)
    has_stopped = False
    while True:
        await give_way_to_workers(runtime, was_sent_back=has_stopped)
        reply = await take_step(runtime)
        calls = calls_of(reply.parts)
        draft_before = plan_state.draft
        await follow_markers(runtime, text_of(reply.parts))
        async with linting.after(calls):
            results = await run_calls(runtime, calls)
        if runtime.claude_hooks:
            runtime.claude_hooks.end_turn_if_told_to()
        if plan_state.draft is not draft_before and not holds_back_incomplete_draft(runtime):
            await resolve_draft(runtime)
        await resolve_stuck_checks(runtime)
        has_stopped = False
        if not recovery.asks_again(reply):
            await loop_guard.check(calls, results)
            has_stopped = not calls
        if has_stopped and plan_state.draft and runtime.shared.approvals.approved_in_advance:
            await resolve_draft(runtime)  # It was held back, and the model stands by it.
            has_stopped = False
        if has_stopped and await stop_gates.may_stop():
            return
        await deliver_messages(runtime)


async def start_turn(runtime: Runtime, opening: str = "", *, decide_first: bool = False) -> None:
    """Runs a turn in a session where a draft may be waiting."""
    # A person who writes while a draft waits wants an answer before they decide.
    with handed_back_on_failure(runtime.journal, opening):
        await resolve_draft(runtime, may_ask=decide_first or not opening)
    await run_turn(runtime, opening)
