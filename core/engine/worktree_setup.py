"""Runs the `worktree_setup` command in a session's own worktree, before its first turn there."""

import asyncio
from contextlib import closing, suppress
from dataclasses import replace
from typing import Final

from pilothouse.core.agents.isolation import SETUP_TIMEOUT
from pilothouse.core.base.errors import ToolError
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.session.worktree_record import read_worktree_record, save_worktree_record
from pilothouse.core.system.git import GitError
from pilothouse.core.workspace.guard import CallRef
from pilothouse.core.worktrees import places
from pilothouse.core.worktrees.git import Git
from pilothouse.core.worktrees.removal import has_unlanded_work
from pilothouse.core.worktrees.uncommitted import commit_files

_SHOWN_OUTPUT: Final = 800


async def set_up_worktree(runtime: Runtime, command: str) -> None:
    """A failure is only reported, since the model may not need it or may put it right."""
    journal = runtime.journal
    workspace = runtime.workspace
    record = read_worktree_record(journal.folder)
    if record is None or places.set_up_mark(record).exists():
        return
    had_work = await asyncio.to_thread(has_unlanded_work, record, workspace.shell.env)
    if problem := await _run(runtime, command):
        journal.notify(problem, "warning")
        journal.queue_note(problem)
    with suppress(GitError, OSError):
        places.set_up_mark(record).touch()
        if not had_work:  # Then what the command wrote can be told from work, and need not land.
            tree = Git.at(record.path, workspace.shell.env)
            base = await asyncio.to_thread(commit_files, tree)
            await asyncio.to_thread(tree.run, "update-ref", record.base_ref, base)
            save_worktree_record(journal.folder, replace(record, base=base))
            places.ready_mark(record).write_text(base)


async def _run(runtime: Runtime, command: str) -> str:
    """Returns what went wrong, if anything."""
    workspace = runtime.workspace
    try:
        # It comes from settings that the person wrote or trusts, and may need to download.
        confinement = await runtime.guard.permit_command(
            CallRef("worktree_setup", "bash"), command, "network", approved="person"
        )
    except ToolError as error:
        return f"worktree_setup did not run. {error}"
    with closing(workspace.shell.capture()) as capture:
        status = await workspace.run(command, confinement, capture.feed, SETUP_TIMEOUT)
    if status.code == 0:
        return ""
    return f"worktree_setup {status.description}.\n{capture.text()[-_SHOWN_OUTPUT:]}"
