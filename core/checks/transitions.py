"""Moves a task. The tool, the markers and the person's waiver all come through here."""

from typing import Final, Literal

from pilothouse.core.base.errors import ToolError, ToolRefusal
from pilothouse.core.base.text import clean
from pilothouse.core.checks.runner import Checker
from pilothouse.core.plans.markers import markers_in
from pilothouse.core.plans.outline import next_move
from pilothouse.core.plans.rules import move_refusal
from pilothouse.core.protocol.plans import CheckMarked, TaskMoved, TaskState
from pilothouse.core.session.journal import Journal

Wanted = Literal["in_progress", "done", "failed", "skipped"]
_FILES_KEPT: Final = 500


async def move_task(checker: Checker, id: str, state: Wanted, note: str = "") -> str:
    """Does what the model asks, if the rules allow. Returns or raises what to tell it."""
    journal, board = checker.journal, checker.journal.state.board
    id, note = board.id_for(id), note.strip()
    claims = [marker.id for marker in markers_in(note) if marker.word == "done"]
    if state == "in_progress" and board.current and board.current.task.id == id:
        return " ".join([f"{id} is in progress.", *(claim(journal, check) for check in claims)])
    if refusal := move_refusal(board, id, "validating" if state == "done" else state):
        raise ToolRefusal(refusal)
    if state in ("failed", "skipped") and not note:
        raise ToolRefusal(f"To set {id} to {state}, give a note that tells the person why.")
    due = [check.id for check in board.checks_due(id)] if state == "done" else []
    if state == "done":
        await _close(checker, id, note)
    else:
        await record_move(checker, id, state, note)
    said = [f"{id} is {state.replace('_', ' ')}.", *(claim(journal, check) for check in claims)]
    said += [f"Passed: {', '.join(due)}."] if due else []
    return " ".join(filter(None, [*said, "" if state == "in_progress" else next_move(board)]))


async def _close(checker: Checker, id: str, note: str) -> None:
    journal, board = checker.journal, checker.journal.state.board
    journal.record(TaskMoved(task=id, state="validating"))
    try:
        if failures := await checker.run(board.checks_due(id)):
            advice = f"{id} is still in progress. Fix the cause, then set it to done again."
            raise ToolError(f"{checker.describe(failures)}\n{advice}")
        await record_move(checker, id, "done", note)
    finally:
        if board.tasks[id].state == "validating":
            journal.record(TaskMoved(task=id, state="in_progress"))


async def record_move(checker: Checker, id: str, state: TaskState, note: str = "") -> None:
    checkpoints, began = checker.workspace.checkpoints, checker.journal.state.board.tasks[id].tree
    tree, files = await checkpoints.take(), None
    if began and tree:
        changes = (await checkpoints.changes(began, tree))[:_FILES_KEPT]
        files = {clean(change.path): (change.added, change.removed) for change in changes}
        await checker.flag_changed_files(tree)
    checker.journal.record(TaskMoved(task=id, state=state, note=note, tree=tree, files=files))


def claim(journal: Journal, id: str) -> str:
    """Takes the model's word that a check holds. Returns why not, if not."""
    board = journal.state.board
    if (progress := board.checks.get(id := board.id_for(id))) is None:
        return f"There is no check {id}."
    if progress.check.run and progress.standing != "verified":
        return f"{id} has a command, so only a run of it counts. It runs when its tasks close."
    if not progress.check.run and progress.mark is None:
        journal.record(CheckMarked(check=id, mark="claimed"))
    return ""
