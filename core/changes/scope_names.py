"""Scopes as a person types them. Clients use this too, so it imports little."""

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.plans.state import PlanState
from pilothouse.core.protocol.changes import Scope


def parse_scope(name: str, plan_state: PlanState, reviewed_tree: str) -> Scope:
    """Reads a kind, `branch BASE` or a task's id. `since` counts from `reviewed_tree`."""
    word, _, base = name.strip().partition(" ")
    if word in ("", "session", "turn", "uncommitted") and not base:
        return Scope.model_validate({"kind": word or "session"})
    if word == "branch":
        return Scope(kind="branch", base=base.strip())
    if word == "since" and not base:
        if not reviewed_tree:
            raise UserError(
                "No comments have been sent yet. Choose another scope, such as session."
            )
        return Scope(kind="since", checkpoint=reviewed_tree)
    task = plan_state.id_for(name.strip())
    if task in plan_state.tasks:
        return Scope(kind="task", task=task)
    raise UserError(
        f"{one_line(name, 60)!r} is no scope. "
        "Use session, turn, uncommitted, branch, since or a task's id."
    )
