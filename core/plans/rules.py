"""What makes a plan sound, how its tasks may move, and when it counts as done."""

from collections import Counter
from typing import Final

from pilothouse.core.plans.board import Board
from pilothouse.core.protocol.plans import Plan, TaskState

NEXT_STATES: Final[dict[TaskState, set[TaskState]]] = {
    "pending": {"in_progress", "skipped"},
    "in_progress": {"validating", "failed", "skipped"},
    "validating": {"done", "in_progress"},
    "done": set(),
    "failed": {"in_progress", "skipped"},
    "skipped": {"in_progress"},
}


def plan_faults(plan: Plan) -> list[str]:
    tasks = [task.id for task in plan.tasks]
    uses = Counter([*tasks, *(check.id for check in plan.checks)])
    faults = [] if tasks else ["A plan needs at least one task."]
    faults += [f"The id {id} is used {count} times." for id, count in uses.items() if count > 1]
    for check in plan.checks:
        if not check.covers:
            faults.append(f"{check.id} covers no task.")
        faults += [
            f"{check.id} covers {id}, which is not a task."
            for id in check.covers
            if id not in tasks
        ]
    return faults


def move_refusal(board: Board, task_id: str, state: TaskState) -> str | None:
    if not board.active:
        return "There is no approved plan, so there is no task to update. Just do the work."
    if task_id not in board.tasks:
        return f"There is no task {task_id}. The plan has: {', '.join(board.tasks)}."
    now, current = board.tasks[task_id].state, board.current
    if state not in NEXT_STATES[now]:
        if now == "done":
            return f"{task_id} is already done."
        if state in ("validating", "failed"):
            return f"{task_id} is {now}, not in progress. Set it to in_progress first."
        return f"{task_id} is already {now}."
    if state == "in_progress" and current and current.task.id != task_id:
        return f"{current.task.id} is still in progress. Set it to done, failed or skipped first."
    return None


def shortfall(board: Board) -> str | None:
    """What keeps the active plan from counting as done."""
    if left := [f"{id} is {t.state}" for id, t in board.tasks.items() if t.state != "done"]:
        return f"{', '.join(left).replace('in_progress', 'in progress')}."
    if unproved := [id for id, c in board.checks.items() if c.check.run and not c.verified]:
        return f"{', '.join(unproved)} did not pass."
    if not any(check.verified for check in board.checks.values()):
        return "Every task is marked done, but no check with a command proves it."
    return None
