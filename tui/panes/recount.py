"""Keeps the checklist's counts of lines the same as the diff's.

The log has true counts at a task's end and in a verdict. In between, the view adds up the edits.
That sum is wrong once a file is edited again, or put back, so then the engine is asked. Asking
takes a checkpoint, so it is done only then, and only once at a time for each scope.
"""

from collections.abc import Callable
from functools import partial

from pilothouse.core.plans.progress import LineCounts
from pilothouse.core.protocol.changes import ChangesListed, ListChanges, Scope
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.entries import ToolFinished
from pilothouse.tui.panes.base import Requester
from pilothouse.tui.state.view import SessionView


class Recount:
    """The counts that the engine has given, which stand in for the view's own."""

    def __init__(self, request: Requester, on_change: Callable[[], None]) -> None:
        self._request = request
        self._on_change = on_change
        self._counts: dict[Scope, LineCounts] = {}
        self._is_due_again: dict[Scope, bool] = {}
        """Has each scope whose reply is awaited."""

    def of_task(self, task_id: str) -> LineCounts | None:
        return self._counts.get(Scope(kind="task", task=task_id))

    def of_request(self, view: SessionView) -> LineCounts | None:
        """Returns the counts of the work that the latest verdict is about, or the next will be."""
        scope = _scope_of_request(view)
        return self._counts.get(scope) if scope else None

    def handle_event(self, event: Event, view: SessionView) -> None:
        if view.clock or view.ready is None or view.ready.checkpoint_problem:
            return
        match event.type:
            case "tool_finished" if event.change:
                self._follow_edit(event, view)
            case "files_restored" if event.steps:
                self._follow_restore(view)
            case "ready" if view.proof.is_stale and not (self._counts or view.working):
                self._follow_restore(view)
            case "task_moved" if event.files is not None:
                scope = Scope(kind="task", task=event.task)
                if scope in self._counts or scope in self._is_due_again:
                    self._ask(scope)
            case "plan_approved":
                self._counts.clear()
                self._is_due_again.clear()
            case "verified" | "result" if event.proof:
                self._forget_turns()

    def _follow_edit(self, edit: ToolFinished, view: SessionView) -> None:
        if task := view.plan_state.current:
            scope = Scope(kind="task", task=task.task.id)
            sums = task.files
        elif turn_scope := _scope_of_request(view):
            scope = turn_scope
            sums = view.proof.files
        else:
            return
        is_sum = any(sums.get(one.path) != (one.added, one.removed) for one in edit.changes)
        if is_sum or scope in self._counts or scope in self._is_due_again:
            self._ask(scope)

    def _follow_restore(self, view: SessionView) -> None:
        for task_id, progress in view.plan_state.tasks.items():
            if progress.files:
                self._ask(Scope(kind="task", task=task_id))
        if scope := _scope_of_request(view):
            self._ask(scope)

    def _forget_turns(self) -> None:
        for known in (self._counts, self._is_due_again):
            for scope in [scope for scope in known if scope.kind == "turn"]:
                del known[scope]

    def _ask(self, scope: Scope) -> None:
        if scope in self._is_due_again:
            self._is_due_again[scope] = True
            return
        self._is_due_again[scope] = False
        give_up = partial(self._give_up, scope)
        self._request(ListChanges(scope=scope), self._take, give_up)

    def _give_up(self, scope: Scope, _problem: str) -> None:
        self._is_due_again.pop(scope, None)

    def _take(self, listed: ChangesListed) -> None:
        scope = listed.scope
        if scope not in self._is_due_again:
            return  # The log has given true counts since.
        self._counts[scope] = {file.path: (file.added, file.removed) for file in listed.files}
        if self._is_due_again.pop(scope):
            self._ask(scope)
        self._on_change()


def _scope_of_request(view: SessionView) -> Scope | None:
    """Returns None for work that took several turns, since no scope holds just that."""
    turns = view.proof.turns_of_files
    return Scope(kind="turn", turn=min(turns)) if len(turns) == 1 else None
