"""Whether the mode and the plan let a call run. Each refusal says what to do next."""

from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.base import Mode
from pilothouse.core.tools.base import Effect


def _changes(effect: Effect) -> bool:
    return effect in ("progress", "change")


def draft_gate(effect: Effect, plan_state: PlanState) -> str | None:
    if _changes(effect) and plan_state.draft:
        return (
            f"Not run: plan v{plan_state.draft.version} is waiting for the person's decision, "
            "and nothing may change until then."
        )
    return None


def needs_agent_mode(effect: Effect, mode: Mode) -> bool:
    return _changes(effect) and mode == "ask"


def mode_gate(effect: Effect, mode: Mode) -> str | None:
    if _changes(effect) and mode != "agent":
        return (
            f"Not run: {mode} mode is read-only, and this may change things. Explore, then call "
            "plan_write, or ask for agent mode with switch_mode."
        )
    return None


def task_gate(effect: Effect, plan_state: PlanState) -> str | None:
    if effect != "change" or plan_state.current or not plan_state.open_tasks:
        return None
    return (
        f"Not run: no task is in progress. Start {plan_state.open_tasks[0].task.id} first: "
        "set it to in_progress with task_update."
    )
