"""The loop."""

from pilothouse.core.loop.calls import run_calls
from pilothouse.core.loop.drafts import settle_draft
from pilothouse.core.loop.messages import deliver_messages
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.step import take_step
from pilothouse.core.protocol.replies import calls_of


async def run_turn(runtime: Runtime, opening: str) -> None:
    """Returns when the model has no more to do. Any other ending is a `TurnOver`."""
    state = runtime.state
    # A person who writes while a draft waits wants an answer before they decide.
    await settle_draft(runtime, may_ask=not opening)
    deliver_messages(runtime, opening)
    while True:
        reply = await take_step(runtime)
        calls, draft = calls_of(reply.parts), state.board.draft
        if not calls and not state.queued:
            return
        await run_calls(runtime, calls)
        if state.board.draft is not draft:
            await settle_draft(runtime)
        deliver_messages(runtime)
