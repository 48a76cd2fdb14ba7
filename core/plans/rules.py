"""What makes a plan sound, how its tasks may move, and when it counts as done."""

from collections import Counter
from typing import Final

from pilothouse.core.plans.order import order_warnings, workers_have_the_tree
from pilothouse.core.plans.progress import DONE_STATES, WORKING_STATES
from pilothouse.core.plans.revisions import items_of
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.plans import Plan, TaskState

_MAX_ITEMS: Final = 2000
NOTHING_CONFIRMED: Final = "Every task is closed, but no check was verified or confirmed."
WORKERS_HAVE_IT: Final = (
    "Workers are carrying out the plan, so change nothing. End your reply: you will hear when they "
    "end or need you."
)
NEXT_STATES: Final[dict[TaskState, set[TaskState]]] = {
    "pending": {"in_progress", "failed", "skipped", "waived"},
    # It is pending again when its worker has failed or is cut off.
    "in_progress": {"validating", "failed", "skipped", "waived", "pending"},
    "validating": {"done", "in_progress"},
    "done": {"pending"},  # Reopened by a check that broke later.
    "failed": {"in_progress", "skipped", "waived"},
    "skipped": {"in_progress", "waived"},
    "waived": set(),
}


def plan_faults(plan: Plan) -> list[tuple[str, str]]:
    """Returns what makes a plan unusable, as pairs of an item's id, or "", and a message."""
    ids = [item.id for item in items_of(plan)]
    if not plan.tasks:
        return [("", "A plan needs at least one task, listed under Implementation Items.")]
    if len(ids) > _MAX_ITEMS:
        return [("", f"A plan can have {_MAX_ITEMS:,} tasks and checks at most. Split it.")]
    return _duplicate_id_faults(ids) + _coverage_faults(plan)


def plan_warnings(plan: Plan) -> list[str]:
    """Returns what makes a usable plan hard to prove."""
    warnings = []
    covered = {id for check in plan.checks for id in check.covers}
    if uncovered := [task.id for task in plan.tasks if task.id not in covered]:
        warnings.append(f"No check covers {', '.join(uncovered)}.")
    if not any(check.run for check in plan.checks):
        warnings.append("No check has a command, so only a person can confirm this plan.")
    return warnings + order_warnings(plan)


def move_refusal(plan_state: PlanState, task_id: str, new_state: TaskState) -> str | None:
    """Returns why the task may not move to `new_state`, or None if it may."""
    if not plan_state.active:
        return "There is no approved plan, so there is no task to update. Just do the work."
    if task_id not in plan_state.tasks:
        return f"There is no task {task_id}. The plan has: {', '.join(plan_state.tasks)}."
    if plan_state.tasks[task_id].has_worker_at_work:
        return f"A worker has {task_id}. To take it over, stop that worker with agent_control."
    if new_state in WORKING_STATES and workers_have_the_tree(plan_state):
        return WORKERS_HAVE_IT
    old_state = plan_state.tasks[task_id].state
    if new_state not in NEXT_STATES[old_state]:
        if new_state == "validating" and old_state not in DONE_STATES:
            return f"{task_id} is {old_state}, not in progress. Set it to in_progress first."
        return f"{task_id} is already {old_state}."
    current = plan_state.current
    if new_state == "in_progress" and current and current.task.id != task_id:
        return f"{current.task.id} is still in progress. Set it to done, failed or skipped first."
    return None


def unmet_condition(plan_state: PlanState) -> str | None:
    """Returns what keeps the plan from counting as done, going by its checks' last runs."""
    unfinished = [
        f"{id} is {progress.state}"
        for id, progress in plan_state.tasks.items()
        if progress.state not in DONE_STATES
    ]
    if unfinished:
        return ", ".join(unfinished).replace("in_progress", "in progress") + "."

    unproved = [
        id
        for id, progress in plan_state.checks.items()
        if progress.check.run and progress.status not in ("verified", "waived")
    ]
    if unproved:
        return f"{', '.join(unproved)} did not pass."

    statuses = [progress.status for progress in plan_state.checks.values()]
    if "verified" not in statuses and "confirmed" not in statuses:
        return NOTHING_CONFIRMED
    return None


def _duplicate_id_faults(ids: list[str]) -> list[tuple[str, str]]:
    counts = Counter(map(str.casefold, ids))
    faults = []
    for id in dict.fromkeys(ids):
        count = counts[id.casefold()]
        if count > 1:
            faults.append((id, f"The id {id} is used {count} times. Give each item its own."))
    return faults


def _coverage_faults(plan: Plan) -> list[tuple[str, str]]:
    task_ids = {task.id for task in plan.tasks}
    faults = []
    for check in plan.checks:
        if not check.covers:
            faults.append((check.id, f"{check.id} covers no task. Name one."))
        for id in check.covers:
            if id not in task_ids:
                message = f"{check.id} covers {id}, which is not a task. Correct the id."
                faults.append((check.id, message))
    return faults
