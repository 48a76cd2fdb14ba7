"""What the person can ask while reviewing changes: to list them, to see one, or to revert some."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.changes import (
    ChangesListed,
    ListChanges,
    RevertChanges,
    ShowFileChange,
    UndoRevert,
)
from pilothouse.core.session.journal import Journal
from pilothouse.core.workspace.workspace import Workspace

if TYPE_CHECKING:
    from pilothouse.core.changes.reverting import Reverter
    from pilothouse.core.changes.scopes import Scopes

MOST_FILES_LISTED: Final = 20_000


class ChangeCommands:
    """Serves a client's view of the changes. `core.changes` is imported on first use."""

    def __init__(self, journal: Journal, workspace: Workspace) -> None:
        self._journal = journal
        self._workspace = workspace

    @cached_property
    def _scopes(self) -> "Scopes":
        from pilothouse.core.changes.scopes import Scopes

        return Scopes(self._workspace)

    async def list_changes(self, command: ListChanges) -> None:
        state = self._journal.state
        first = command.first if command.first > 0 else None
        resolved = await self._scopes.resolve(state, command.scope, first)
        files = tuple(resolved.files[:MOST_FILES_LISTED])
        self._journal.publish(
            ChangesListed(
                ticket=command.ticket,
                scope=command.scope,
                title=resolved.title,
                files=files,
                root=os.path.relpath(self._workspace.files.root, self._workspace.files.cwd),
                left_out=len(resolved.files) - len(files),
                pending=resolved.pending,
                checkpoint=resolved.checkpoint,
                caveat=resolved.caveat,
                choices=tuple(self._scopes.choices(state)),
            )
        )

    async def show_file(self, command: ShowFileChange) -> None:
        from pilothouse.core.changes.showing import show_file

        store = self._workspace.checkpoints.store
        shown = await show_file(
            store, self._journal.redactor, command.file, first_page=command.first_page
        )
        self._journal.publish(shown.model_copy(update={"ticket": command.ticket}))

    async def revert(self, command: RevertChanges) -> None:
        if bool(command.task) == bool(command.files):
            raise UserError("Say what to revert: either some files, or a task.")
        if command.hunks and len(command.files) != 1:
            raise UserError("Hunks are reverted in one file at a time. Give just that file.")
        reverter = await self._prepare()
        if command.task:
            await reverter.revert_task(command.task)
        elif command.hunks:
            await reverter.revert_hunks(command.files[0], command.hunks)
        else:
            await reverter.revert_files(command.files)

    async def undo_revert(self, _command: UndoRevert) -> None:
        reverter = await self._prepare()
        await reverter.undo_last()

    async def _prepare(self) -> "Reverter":
        from pilothouse.core.changes.reverting import Reverter

        # In a turn, a command could be blamed for the write, or a check vouch for the old files.
        if self._journal.state.in_turn:
            raise UserError(
                "The agent is at work on these files. Wait for the turn's end or stop it first, "
                "or leave it a comment."
            )
        self._journal.require_go_ahead()
        recorder = self._workspace.recorder
        recorder.require_recovered()
        await recorder.flush()
        return Reverter(self._journal, recorder, self._scopes.agent_work)
