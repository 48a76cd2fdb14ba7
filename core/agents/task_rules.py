"""What a set of tasks must satisfy before any starts, and which of them may overlap."""

import graphlib
from collections.abc import Collection, Mapping, Sequence
from typing import Final

from pilothouse.core.agents.placeholders import dependencies
from pilothouse.core.agents.replies import require_valid_schema
from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.agents import Assignment
from pilothouse.core.session.agents_state import AgentsState

MOST_TASKS: Final = 1000
_MOST_IDS_NAMED: Final = 30


def validate_tasks(
    new: Sequence[Assignment], existing: Mapping[str, Assignment], agents: AgentsState
) -> None:
    """Raises `UserError` unless `new` can join `existing`."""
    tasks = dict(existing)
    for task in new:
        if task.id in tasks:
            raise UserError(f"The id {task.id} is used twice. Give each task its own.")
        tasks[task.id] = task
        _validate_task(task, agents)
    if len(tasks) > MOST_TASKS:
        raise UserError(f"There are over {MOST_TASKS:,} tasks. Give fewer at a time.")
    for task in new:
        if unknown := sorted(dependencies(task) - tasks.keys()):
            ids = ", ".join(list(tasks)[:_MOST_IDS_NAMED])
            raise UserError(f"{task.id} needs {unknown[0]}, which is no task. Use one of: {ids}.")
    try:
        graphlib.TopologicalSorter(_dependencies_by_id(tasks)).prepare()
    except graphlib.CycleError as error:
        cycle = " → ".join(error.args[1])
        raise UserError(f"These wait for each other: {cycle}. Break the cycle.") from None


def may_overlap(ids: Collection[str], tasks: Mapping[str, Assignment]) -> set[str]:
    """Returns those of `ids` that are neither before nor after some other one of them."""
    direct = _dependencies_by_id(tasks)
    earlier: dict[str, set[str]] = {}
    for id in graphlib.TopologicalSorter(direct).static_order():
        earlier[id] = direct[id].union(*(earlier[dependency] for dependency in direct[id]))

    def are_unordered(one: str, other: str) -> bool:
        return one != other and one not in earlier[other] and other not in earlier[one]

    return {id for id in ids if any(are_unordered(id, other) for other in ids)}


def _validate_task(task: Assignment, agents: AgentsState) -> None:
    if task.output_schema is not None:
        require_valid_schema(task.output_schema, task.id)
    if "{outputs." in (task.check or ""):
        raise UserError(f"{task.id}: a check cannot use {{outputs}}. Have it read a file.")
    if task.resume and (task.resume not in agents.by_name or task.resume in agents.unfinished):
        raise UserError(f"No sub-agent called {task.resume} has ended. Name one that has.")


def _dependencies_by_id(tasks: Mapping[str, Assignment]) -> dict[str, set[str]]:
    return {id: dependencies(task) for id, task in tasks.items()}
