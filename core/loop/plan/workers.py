"""When the loop gives way to a plan's workers. `agents/plan_workers.py` runs them.

They run as sub-agents in the background. So the model can direct them whenever it is woken, by a
question, a warning or the person's message, and they end with the turn.
"""

from pilothouse.core.loop.messages import deliver_messages
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.order import ready_for_workers


async def give_way_to_workers(runtime: Runtime, *, was_sent_back: bool) -> None:
    """Starts them if they are due, and then returns when the model has something to hear."""
    if not _are_due(runtime, was_sent_back=was_sent_back):
        return
    await runtime.budget.require_some_left()
    runtime.subagents.run_in_background(runtime.shared.approvals.run_workers(runtime))
    await runtime.subagents.wait_for_report()
    await deliver_messages(runtime)


def _are_due(runtime: Runtime, *, was_sent_back: bool) -> bool:
    state = runtime.state
    if not (runtime.may_change and ready_for_workers(state.plan_state)):
        return False
    if runtime.subagents.any_in_background:
        return False
    # What the person has written is answered first. It may be "wait".
    exchange = state.latest_exchange
    if exchange.message is None:
        return True
    if state.unanswered_message:
        return False
    return was_sent_back or exchange.task_moved_since or "task_update" in exchange.tools_since
