"""Applies a sub-agent's changes to its parent's tree: all of them, or none."""

from typing import Final

from pilothouse.core.protocol.safety import FileStep
from pilothouse.core.system.checkpoint_store import UNKEPT, Change
from pilothouse.core.undo.file_states import (
    current_state,
    exact_path,
    make_step,
    merge_states,
    store_current_state,
)
from pilothouse.core.undo.transaction import Transaction
from pilothouse.core.workspace.guard import Guard
from pilothouse.core.workspace.workspace import Workspace

_MOST_CONFLICTS_NAMED: Final = 20


class MergeConflict(Exception):
    """The changes cannot be applied. No file has been touched."""


class Merge:
    """One merge into a tree. It is taken back unless it is kept, even after a crash."""

    def __init__(self, workspace: Workspace, guard: Guard) -> None:
        self._recorder = workspace.recorder
        self._store = workspace.checkpoints.store
        self._guard = guard
        self._transaction: Transaction | None = None

    async def apply(self, changes: list[Change]) -> None:
        """Raises `MergeConflict` or `TransactionFailed`."""
        steps = []
        conflicts = []
        for change in changes:
            self._require_writable(change.path)
            step = await self._step_for(change, changes)
            if step is None:
                conflicts.append(change.path)
            elif step.before != step.after:
                steps.append(step)
        if conflicts:
            names = ", ".join(conflicts[:_MOST_CONFLICTS_NAMED])
            raise MergeConflict(f"Its changes conflict with others in {names}.")
        if steps:
            contents = await self._store.contents(step.after for step in steps)
            self._transaction = self._recorder.write_all("merge", steps, contents)
            # The check runs in this tree, and should not find them.
            self._transaction.drop_old_files()

    def keep(self) -> None:
        """Raises `OSError`."""
        if self._transaction:
            self._transaction.keep()

    def take_back(self) -> list[str]:
        """Returns the files that stay as they are, because someone has changed them since."""
        if self._transaction is None:
            return []
        self._recorder.take_back(self._transaction)
        return [
            step.path
            for step in self._transaction.intent.steps
            if current_state(self._store, exact_path(step)) not in (step.before, UNKEPT)
        ]

    def _require_writable(self, path: str) -> None:
        verdict = self._guard.judge_write(str(self._store.root / path))
        if verdict.effect == "deny":
            raise MergeConflict(f"{path} may not be changed. {verdict.reason}")

    async def _step_for(self, change: Change, changes: list[Change]) -> FileStep | None:
        """Returns None if both sides changed the file, and their changes conflict."""
        ours = store_current_state(self._store, change.path)
        # A folder that the merge empties makes way for a file.
        if ours == UNKEPT and any(other.path.startswith(f"{change.path}/") for other in changes):
            ours = ""
        merged = await merge_states(self._store, base=change.before, ours=ours, theirs=change.after)
        return None if merged is None else make_step(change.path, ours, merged)
