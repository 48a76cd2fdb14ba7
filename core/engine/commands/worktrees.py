"""Handles the command that removes the session's own worktree."""

import asyncio

from pilothouse.core.base.errors import UserError
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.worktrees import RemoveWorktree, WorktreeRemoved
from pilothouse.core.session.worktree_record import read_worktree_record


async def remove_worktree(runtime: Runtime, command: RemoveWorktree) -> None:
    from pilothouse.core.worktrees.removal import remove_session_worktree  # Late: it is rare.

    journal = runtime.journal
    record = read_worktree_record(journal.folder)
    if record is None:
        raise UserError("This session has no worktree. /worktree new starts one that has.")
    if journal.state.in_turn:
        raise UserError("A turn is running. Wait for its end, or press Esc first.")
    env = runtime.workspace.shell.env
    await asyncio.to_thread(
        remove_session_worktree, record, env, force=command.force, asked_by=journal.session
    )
    journal.publish(WorktreeRemoved(ticket=command.ticket))
