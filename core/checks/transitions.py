"""Moves a task. The tool, the markers and the person's waiver all come through here."""

from typing import Final, Literal

from pilothouse.core.base.errors import ToolError, ToolRefusal
from pilothouse.core.base.text import clean
from pilothouse.core.checks.runner import CheckRunner
from pilothouse.core.plans.markers import markers_in
from pilothouse.core.plans.outline import next_move
from pilothouse.core.plans.rules import move_refusal
from pilothouse.core.protocol.plans import CheckMarked, TaskMoved, TaskState
from pilothouse.core.session.journal import Journal

Wanted = Literal["in_progress", "done", "failed", "skipped"]
_FILES_KEPT: Final = 500


async def move_task(check_runner: CheckRunner, id: str, state: Wanted, note: str = "") -> str:
    """Does what the model asks, if the rules allow. Returns or raises what to tell it."""
    journal, plan_state = check_runner.journal, check_runner.journal.state.plan_state
    id, note = plan_state.id_for(id), note.strip()
    claims = [marker.id for marker in markers_in(note) if marker.word == "done"]
    if state == "in_progress" and plan_state.current and plan_state.current.task.id == id:
        return " ".join([f"{id} is in progress.", *(claim(journal, check) for check in claims)])
    if refusal := move_refusal(plan_state, id, "validating" if state == "done" else state):
        raise ToolRefusal(refusal)
    if state in ("failed", "skipped") and not note:
        raise ToolRefusal(f"To set {id} to {state}, give a note that tells the person why.")
    due = [check.id for check in plan_state.checks_due(id)] if state == "done" else []
    if state == "done":
        await _close(check_runner, id, note)
    else:
        await record_move(check_runner, id, state, note)
    said = [f"{id} is {state.replace('_', ' ')}.", *(claim(journal, check) for check in claims)]
    said += [f"Passed: {', '.join(due)}."] if due else []
    return " ".join(filter(None, [*said, "" if state == "in_progress" else next_move(plan_state)]))


async def _close(check_runner: CheckRunner, id: str, note: str) -> None:
    journal, plan_state = check_runner.journal, check_runner.journal.state.plan_state
    journal.record(TaskMoved(task=id, state="validating"))
    try:
        if failures := await check_runner.run(plan_state.checks_due(id)):
            advice = f"{id} is still in progress. Fix the cause, then set it to done again."
            raise ToolError(f"{check_runner.describe(failures)}\n{advice}")
        await record_move(check_runner, id, "done", note)
    finally:
        if plan_state.tasks[id].state == "validating":
            journal.record(TaskMoved(task=id, state="in_progress"))


async def record_move(check_runner: CheckRunner, id: str, state: TaskState, note: str = "") -> None:
    checkpoints, began = (
        check_runner.workspace.checkpoints,
        check_runner.journal.state.plan_state.tasks[id].tree,
    )
    tree, files = await checkpoints.take(), None
    if began and tree:
        changes = (await checkpoints.changes(began, tree))[:_FILES_KEPT]
        files = {clean(change.path): (change.added, change.removed) for change in changes}
        await check_runner.flag_changed_files(tree)
    check_runner.journal.record(TaskMoved(task=id, state=state, note=note, tree=tree, files=files))


def claim(journal: Journal, id: str) -> str:
    """Takes the model's word that a check holds. Returns why not, if not."""
    plan_state = journal.state.plan_state
    if (progress := plan_state.checks.get(id := plan_state.id_for(id))) is None:
        return f"There is no check {id}."
    if progress.check.run and progress.status != "verified":
        return f"{id} has a command, so only a run of it counts. It runs when its tasks close."
    if not progress.check.run and progress.mark is None:
        journal.record(CheckMarked(check=id, mark="claimed"))
    return ""
