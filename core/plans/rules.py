"""What makes a plan sound, how its tasks may move, and when it counts as done."""

from collections import Counter
from typing import Final

from pilothouse.core.plans.revisions import items_of
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.plans import Plan, TaskState

MOST_ITEMS: Final = 2000
NEXT_STATES: Final[dict[TaskState, set[TaskState]]] = {
    "pending": {"in_progress", "skipped", "waived"},
    "in_progress": {"validating", "failed", "skipped", "waived"},
    "validating": {"done", "in_progress"},
    "done": {"pending"},  # Reopened by a check that broke later.
    "failed": {"in_progress", "skipped", "waived"},
    "skipped": {"in_progress", "waived"},
    "waived": set(),
}


def plan_faults(plan: Plan) -> list[tuple[str, str]]:
    """Each fault, after the id that it is about."""
    tasks, ids = {task.id for task in plan.tasks}, [item.id for item in items_of(plan)]
    if not tasks:
        return [("", "A plan needs at least one task, listed under Implementation Items.")]
    if len(ids) > MOST_ITEMS:
        return [("", f"A plan can have {MOST_ITEMS:,} tasks and checks at most. Split it.")]
    uses = Counter(map(str.casefold, ids))
    faults = [
        (id, f"The id {id} is used {uses[id.casefold()]} times. Give each item its own.")
        for id in dict.fromkeys(ids)
        if uses[id.casefold()] > 1
    ]
    for check in plan.checks:
        if not check.covers:
            faults.append((check.id, f"{check.id} covers no task. Name one."))
        faults += [
            (check.id, f"{check.id} covers {id}, which is not a task. Correct the id.")
            for id in check.covers
            if id not in tasks
        ]
    return faults


def plan_warnings(plan: Plan) -> list[str]:
    covered = {id for check in plan.checks for id in check.covers}
    bare = [task.id for task in plan.tasks if task.id not in covered]
    warnings = [f"No check covers {', '.join(bare)}."] if bare else []
    if not any(check.run for check in plan.checks):
        warnings.append("No check has a command, so only a person can confirm this plan.")
    return warnings


def move_refusal(plan_state: PlanState, task_id: str, state: TaskState) -> str | None:
    if not plan_state.active:
        return "There is no approved plan, so there is no task to update. Just do the work."
    if task_id not in plan_state.tasks:
        return f"There is no task {task_id}. The plan has: {', '.join(plan_state.tasks)}."
    now, current = plan_state.tasks[task_id].state, plan_state.current
    if state not in NEXT_STATES[now]:
        if state in ("validating", "failed") and now not in ("done", "waived"):
            return f"{task_id} is {now}, not in progress. Set it to in_progress first."
        return f"{task_id} is already {now}."
    if state == "in_progress" and current and current.task.id != task_id:
        return f"{current.task.id} is still in progress. Set it to done, failed or skipped first."
    return None


def unmet_condition(plan_state: PlanState) -> str | None:
    """What keeps the plan from counting as done, as its checks last ran."""
    tasks, checks = plan_state.tasks.items(), plan_state.checks.items()
    if left := [f"{id} is {t.state}" for id, t in tasks if t.state not in ("done", "waived")]:
        return f"{', '.join(left).replace('in_progress', 'in progress')}."
    unproved = [id for id, c in checks if c.check.run and c.status not in ("verified", "waived")]
    if unproved:
        return f"{', '.join(unproved)} did not pass."
    if not any(check.status in ("verified", "confirmed") for _, check in checks):
        return "Every task is closed, but no check was verified or confirmed."
    return None
