"""Separates the agent's lines in an uncommitted file from other people's, and task from task.

Versions are states of the checkpoint store, so they hold a file's bytes as they are on disk.

1. The agent's edits that the last commit already has are dropped. The rest are *pending*.
2. Merging the pending edits, or one task's, into the committed version gives their *portion*.
3. What has been reverted is taken out again. A revert in the log counts as an edit of every task,
   and one by other means is found by comparing with the file as it is now.

If any merge conflicts, the lines cannot be told apart, and the file can only be committed whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from pilothouse.core.session.file_changes import FileChangeLog
from pilothouse.core.ship.programs import Repository
from pilothouse.core.system.checkpoint_store import LINK_MODE, CheckpointStore
from pilothouse.core.undo.changes import edits_in
from pilothouse.core.undo.file_states import exact_path, merge_states, mode_of

_MOST_EDITS_PASSED: Final = 40
"""How far back the end of the committed edits is looked for, since each try costs a merge."""


class TaskEdit(NamedTuple):
    """One change of the agent's to a file, with the present plan's task that it was for."""

    before: str
    after: str
    task: str | None
    order: int
    is_doubtful: bool = False
    is_revert: bool = False
    """The person reverted some lines, or brought them back. It bears on every task."""


async def edits_by_path(
    store: CheckpointStore, log: FileChangeLog, plan_start: int
) -> dict[str, list[TaskEdit]]:
    """Tasks before the turn `plan_start` were another plan's. Raises `GitError`."""
    edits: dict[str, list[TaskEdit]] = {}
    for piece in log.not_undone:
        task = piece.task if piece.turn >= plan_start else None
        for edit in await edits_in(store, piece):
            task_edit = TaskEdit(edit.before, edit.after, task, piece.id, edit.is_doubtful)
            edits.setdefault(edit.path, []).append(task_edit)
    for revert in log.reverts:
        for step in revert.steps:
            if of_file := edits.get(exact_path(step)):
                of_file.append(TaskEdit(step.before, step.after, None, revert.id, is_revert=True))
                of_file.sort(key=lambda edit: edit.order)
    return edits


@dataclass(frozen=True)
class FileHistory:
    """One file's committed and present versions, and the agent's edits in between."""

    store: CheckpointStore
    committed: str
    present: str
    pending: Sequence[TaskEdit]

    @classmethod
    async def of(
        cls, store: CheckpointStore, committed: str, present: str, edits: Sequence[TaskEdit]
    ) -> "FileHistory":
        count = await _count_committed(store, committed, present, edits)
        return cls(store, committed, present, edits[count:])

    async def open_tasks(self) -> list[str]:
        """Returns the tasks that still have something to commit in this file."""
        tasks = dict.fromkeys(edit.task for edit in self.pending if edit.task)
        return [task for task in tasks if await self.portion(task) != self.committed]

    async def portion(self, task: str = "") -> str | None:
        """Returns the committed version with the agent's lines, or only a task's, or None."""
        store = self.store
        everything = await _applied(store, self.pending, self.committed)
        if everything is None:
            return None
        unreverted = await merge_states(
            store, base=self.committed, ours=self.present, theirs=everything
        )
        wanted: str | None = everything
        if task:
            of_task = [edit for edit in self.pending if edit.task == task or edit.is_revert]
            wanted = await _applied(store, of_task, self.committed)
        if unreverted is None or wanted is None:
            return None
        return await merge_states(store, base=unreverted, ours=wanted, theirs=self.present)


async def _count_committed(
    store: CheckpointStore, committed: str, present: str, edits: Sequence[TaskEdit]
) -> int:
    """Returns how many of the first edits the last commit has, but for what has been reverted."""
    for count in range(len(edits), 0, -1):
        if edits[count - 1].after == committed:
            return count
    original = edits[0].before
    if original == committed:
        return 0
    everything = await _applied(store, edits, original)
    unreverted = None
    if everything:
        unreverted = await merge_states(store, base=original, ours=present, theirs=everything)
    for count in range(len(edits), max(0, len(edits) - _MOST_EDITS_PASSED), -1):
        state = await _applied(store, edits[:count], committed)
        if state and state != committed:
            state = await _applied(store, [edit for edit in edits[count:] if edit.is_revert], state)
        if state and state != committed and unreverted:
            state = await merge_states(store, base=unreverted, ours=state, theirs=present)
        if state == committed:
            return count
    return 0


async def _applied(store: CheckpointStore, edits: Sequence[TaskEdit], state: str) -> str | None:
    runs: list[TaskEdit] = []
    for edit in edits:
        if runs and runs[-1].after == edit.before:
            runs[-1] = runs[-1]._replace(after=edit.after)
        else:
            runs.append(edit)
    for run in runs:
        merged = await merge_states(store, base=run.before, ours=state, theirs=run.after)
        if merged is None:
            return None
        state = merged
    return state


async def from_git(repository: Repository, store: CheckpointStore, path: str, version: str) -> str:
    """Returns the state of one of git's `MODE BLOB`, with line endings and filters as on disk."""
    if not version:
        return ""
    mode, blob = version.split()
    options = ("blob",) if mode == LINK_MODE else ("--filters", f"--path={path}")
    return store.store_bytes(mode, await repository.git("cat-file", *options, blob))


async def to_git(
    repository: Repository, store: CheckpointStore, path: str, state: str, *, write: bool = True
) -> str:
    """Returns git's `MODE BLOB` for a state, and with `write` adds it to the repository."""
    if not state:
        return ""
    mode = mode_of(state)
    options = ["--no-filters" if mode == LINK_MODE else f"--path={path}"]
    if write:
        options.append("-w")
    contents = await store.contents([state])
    blob = await repository.git("hash-object", "--stdin", *options, stdin=contents[state])
    return f"{mode} {blob.decode().strip()}"
