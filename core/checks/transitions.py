"""Moves a task from state to state.

The `task_update` tool, the markers in a reply and the user's waiver all come through here. A task
that the model sets to `done` is `validating` while its checks run. It is `done` only if they all
pass; after a failure or an interruption it is `in_progress` again.
"""

from typing import TYPE_CHECKING, Final, Literal

from pilothouse.core.base.errors import ToolError, ToolRefusal
from pilothouse.core.plans.markers import find_markers
from pilothouse.core.plans.outline import detail_at_start, next_move
from pilothouse.core.plans.rules import move_refusal
from pilothouse.core.protocol.plans import CheckMarked, TaskMoved, TaskState
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.state import State
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.git import GitError

if TYPE_CHECKING:
    from pilothouse.core.checks.runner import CheckRunner

RequestedState = Literal["in_progress", "done", "failed", "skipped"]
"""The states that the model may ask for."""

_MOST_FILES_RECORDED: Final = 500


async def move_task(
    check_runner: "CheckRunner",
    task_id: str,
    state: RequestedState,
    note: str = "",
    next_id: str | None = None,
) -> str:
    """Moves a task as the model asks, starts `next_id` if that closed it, and says how it went.

    Raises `ToolRefusal` if the rules forbid the move, and `ToolError` if a check fails.
    """
    journal = check_runner.journal
    plan_state = journal.state.plan_state
    task_id = plan_state.id_for(task_id)
    note = note.strip()

    current = plan_state.current
    is_current = current and current.task.id == task_id and not current.has_worker_at_work
    if state == "in_progress" and is_current:
        sentences = [f"{task_id} is in progress.", *_claim_marked_checks(journal, note)]
        return " ".join(sentences) + detail_at_start(plan_state)
    next_state: TaskState = "validating" if state == "done" else state
    if refusal := move_refusal(plan_state, task_id, next_state):
        raise ToolRefusal(refusal)
    if state in ("failed", "skipped") and not note:
        raise ToolRefusal(f"To set {task_id} to {state}, give a note that tells the person why.")

    passed: list[str] = []
    if state == "done":
        passed = await _validate_and_close(check_runner, task_id, note)
    else:
        await record_move(check_runner, task_id, state, note)

    sentences = [f"{task_id} is {state.replace('_', ' ')}."]
    sentences += _claim_marked_checks(journal, note)
    if passed:
        sentences.append(f"Passed: {', '.join(passed)}.")
    if state != "in_progress":
        if next_id:
            sentences.append(await _start_next(check_runner, plan_state.id_for(next_id)))
        sentences.append(next_move(plan_state))
    return " ".join(sentence for sentence in sentences if sentence) + detail_at_start(plan_state)


async def _start_next(check_runner: "CheckRunner", task_id: str) -> str:
    """Returns why the task cannot start, or else an empty string. The last one stays closed."""
    if refusal := move_refusal(check_runner.journal.state.plan_state, task_id, "in_progress"):
        return refusal
    await record_move(check_runner, task_id, "in_progress")
    return ""


async def _validate_and_close(check_runner: "CheckRunner", task_id: str, note: str) -> list[str]:
    """Sets a task to done if the checks that are due pass, and returns their ids."""
    journal = check_runner.journal
    plan_state = journal.state.plan_state
    journal.record(TaskMoved(task=task_id, state="validating"))
    try:
        due = plan_state.checks_due(task_id)
        if failures := await check_runner.run(due):
            advice = f"{task_id} is still in progress. Fix the cause, then set it to done again."
            raise ToolError(f"{check_runner.describe(failures)}\n{advice}")
        await record_move(check_runner, task_id, "done", note)
    finally:
        if plan_state.tasks[task_id].state == "validating":
            journal.record(TaskMoved(task=task_id, state="in_progress"))
    return [check.id for check in due]


async def record_move(
    check_runner: "CheckRunner", task_id: str, state: TaskState, note: str = ""
) -> None:
    """Records a move, with a checkpoint and the task's changes so far. It applies no rules."""
    journal = check_runner.journal
    recorder = check_runner.workspace.recorder
    await recorder.flush()
    checkpoint = recorder.log.last_checkpoint
    files = None
    if checkpoint and journal.state.plan_state.tasks[task_id].tree:
        files = await _files_changed_for(task_id, journal.state, recorder.store)
    tree = checkpoint.tree if checkpoint else None
    journal.record(TaskMoved(task=task_id, state=state, note=note, tree=tree, files=files))


async def _files_changed_for(
    task_id: str, state: State, store: CheckpointStore
) -> dict[str, tuple[int, int]] | None:
    """Returns the lines added and removed in each file that is surely this attempt's work."""
    from pilothouse.core.checks.change import counted_changes  # Late, for a quick start.
    from pilothouse.core.undo.changes import as_diffs
    from pilothouse.core.undo.restorations import work_of_task

    _, all_work = work_of_task(state, task_id)
    work = [piece for piece in all_work if piece.id > state.plan_state.tasks[task_id].began]
    try:
        changes = await counted_changes(store, work, state.file_changes.reverts)
        sure = [change for change in changes if not change.is_doubtful]
        diffs = await as_diffs(store, sure[:_MOST_FILES_RECORDED], finds_renames=True)
    except GitError:
        return None
    return {diff.path: (diff.added, diff.removed) for diff in diffs}


def _claim_marked_checks(journal: Journal, note: str) -> list[str]:
    """Claims each check that a note marks as done, and returns the answer to each claim."""
    return [claim(journal, marker.id) for marker in find_markers(note) if marker.word == "done"]


def claim(journal: Journal, check_id: str) -> str:
    """Takes the model's word that a check holds. Returns why it cannot, or else an empty string."""
    plan_state = journal.state.plan_state
    check_id = plan_state.id_for(check_id)
    progress = plan_state.checks.get(check_id)
    if progress is None:
        return f"There is no check {check_id}."
    if progress.check.run and progress.status != "verified":
        return (
            f"{check_id} has a command, so only a run of it counts. It runs when its tasks close."
        )
    if not progress.check.run and progress.mark is None:
        journal.record(CheckMarked(check=check_id, mark="claimed"))
    return ""
