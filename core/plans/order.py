"""Which of a plan's tasks workers may take now, and which of those may run side by side.

Nothing else in a plan shows that two tasks are independent: titles are prose, and tasks with
separate checks often build on each other. So a task needs every earlier one, unless its `after`
names just those that it needs. Only earlier tasks count there, so there can be no cycle.

A task that has failed, or that a check has reopened, is the main agent's.
"""

from collections.abc import Collection

from pilothouse.core.plans.progress import FINISHED_STATES
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.plans import Plan, Task


def order_warnings(plan: Plan) -> list[str]:
    warnings = []
    earlier: set[str] = set()
    for task in plan.tasks:
        if unknown := [id for id in task.after or () if id not in earlier]:
            warnings.append(
                f"{task.id} is after {unknown[0]}, which is no earlier task, "
                "so it waits for all the earlier ones."
            )
        earlier.add(task.id)
    return warnings


def ready_for_workers(plan_state: PlanState) -> list[str]:
    """Returns the ids of the workers' pending tasks that wait for no other, given out or not."""
    if not (plan_state.active and plan_state.by_workers):
        return []
    current = plan_state.current
    if current and not current.has_worker_at_work:
        return []  # The main agent has the tree.
    ready = []
    earlier: set[str] = set()
    unfinished: set[str] = set()
    for id, progress in plan_state.tasks.items():
        is_theirs = progress.state == "pending" and not progress.has_ended_before
        if is_theirs and unfinished.isdisjoint(_needs(progress.task, earlier)):
            ready.append(id)
        earlier.add(id)
        if progress.state not in FINISHED_STATES:
            unfinished.add(id)
    return ready


def workers_have_the_tree(plan_state: PlanState) -> bool:
    """Whether any is at work or about to be, so that the main agent may change nothing."""
    return bool(plan_state.with_workers or ready_for_workers(plan_state))


def _needs(task: Task, earlier: set[str]) -> Collection[str]:
    if task.after is None or not earlier.issuperset(task.after):
        return earlier
    return task.after
