"""The loop."""

from pilothouse.core.loop.budget import OutOfTime
from pilothouse.core.loop.calls import run_calls
from pilothouse.core.loop.loop_guard import LoopGuard
from pilothouse.core.loop.messages import deliver_messages
from pilothouse.core.loop.plan.drafts import resolve_draft
from pilothouse.core.loop.plan.progress import follow_markers, resolve_stuck_checks
from pilothouse.core.loop.recovery import Recovery
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.step import take_step
from pilothouse.core.loop.stop_gate import Finish
from pilothouse.core.protocol.entries import MessageQueued
from pilothouse.core.protocol.replies import calls_of, text_of


async def run_turn(runtime: Runtime, opening: str = "") -> None:
    """Returns when the model has no more to do. Any other ending is a `TurnOver`."""
    state, finish = runtime.state, Finish(runtime)
    recovery, loops = Recovery(runtime), LoopGuard(runtime)
    deliver_messages(runtime, opening)
    while True:
        reply = await take_step(runtime)
        calls, draft = calls_of(reply.parts), state.plan_state.draft
        await follow_markers(runtime, text_of(reply.parts))
        results = await run_calls(runtime, calls)
        if state.plan_state.draft is not draft:
            await resolve_draft(runtime)
        await resolve_stuck_checks(runtime)
        if not (slipped := recovery.tries_again(reply)):
            await loops.check(calls, results)
        if not (calls or slipped) and await _is_over(runtime, finish):
            return
        deliver_messages(runtime)


async def _is_over(runtime: Runtime, finish: Finish) -> bool:
    if await runtime.subagents.has_more_to_say(runtime.journal):
        return False
    if not (runtime.state.plan_state.active or runtime.settings.hooks):
        return await finish.may_stop()  # It takes no time, so an answer at the limit stands.
    try:
        return await runtime.budget.timed(finish.may_stop())
    except OutOfTime:
        return False


async def start_turn(runtime: Runtime, opening: str = "", *, decide: bool = False) -> None:
    """Starts a turn in a session where a draft may be waiting."""
    try:
        # A person who writes while a draft waits wants an answer before they decide.
        await resolve_draft(runtime, may_ask=decide or not opening)
    except BaseException:
        if opening:
            runtime.journal.record(MessageQueued(text=opening))  # So that it is handed back.
        raise
    await run_turn(runtime, opening)
