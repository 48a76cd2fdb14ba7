"""Whether the mode and the plan let a call run. A gate returns a refusal that says what to do."""

from pilothouse.core.plans.order import workers_have_the_tree
from pilothouse.core.plans.rules import WORKERS_HAVE_IT
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.base import Mode
from pilothouse.core.tools.base import Effect


def draft_gate(effect: Effect, plan_state: PlanState) -> str | None:
    if _changes_files_or_tasks(effect) and plan_state.draft:
        return (
            f"Not run: plan v{plan_state.draft.version} is waiting for the person's decision, "
            "and nothing may change until then."
        )
    if _changes_files_or_tasks(effect) and plan_state.undrafted:
        return (
            f"Not run: nothing may change until the person approves {plan_state.undrafted.name}. "
            "Make a draft of it with plan_write."
        )
    return None


def should_offer_agent_mode(effect: Effect, mode: Mode) -> bool:
    return _changes_files_or_tasks(effect) and mode == "ask"


def mode_gate(effect: Effect, mode: Mode) -> str | None:
    if _changes_files_or_tasks(effect) and mode != "agent":
        return (
            f"Not run: {mode} mode is read-only, and this may change things. Explore, then call "
            "plan_write, or ask for agent mode with switch_mode."
        )
    return None


def task_gate(effect: Effect, plan_state: PlanState) -> str | None:
    if effect == "change" and workers_have_the_tree(plan_state):
        return f"Not run. {WORKERS_HAVE_IT}"
    if effect != "change" or plan_state.current or not plan_state.open_tasks:
        return None
    return (
        f"Not run: no task is in progress. Start {plan_state.open_tasks[0].task.id} first: "
        "set it to in_progress with task_update."
    )


def _changes_files_or_tasks(effect: Effect) -> bool:
    return effect in ("progress", "change")
