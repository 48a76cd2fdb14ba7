"""Gives a session its own worktree, finds that again on a resume, and clears it away at the end.

The launch, the log's first line and the settings stay those of the origin. So the session is
listed, trusted and configured as part of that project. Only its working folder moves.
"""

import asyncio
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.entries import FolderMoved
from pilothouse.core.protocol.folders import folder_fields
from pilothouse.core.protocol.worktrees import MAKING_WORKTREE, WorktreeQuestion
from pilothouse.core.session import store
from pilothouse.core.session.journal import Journal, is_only_preamble
from pilothouse.core.session.listing import title_of
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.working_folder import WorkingFolder
from pilothouse.core.session.worktree_record import (
    RECORD_NAME,
    WorktreeRecord,
    read_worktree_record,
)
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.worktrees.making import (
    WorktreeMaker,
    find_origin,
    plan_worktree,
    require_commit,
)
from pilothouse.core.worktrees.removal import clear_away_if_untouched


def in_origin(launch: Launch, session_folder: Path) -> Launch:
    """Returns the launch as if it were made in the origin of that session's worktree."""
    record = _require_record(session_folder)
    origin = find_origin(record, launch.cwd.resolve(), launch.environ)
    cwd = origin / record.folder
    return replace(launch, cwd=cwd if cwd.is_dir() else origin)


def enter_new_worktree(journal: Journal, launch: Launch, also_copied: Sequence[str]) -> None:
    """Moves a session that has done nothing yet. After a `UserError`, it is where it was."""
    planned = _plan(journal, launch)
    _arrive(journal, *_make(journal.folder, planned, launch, also_copied))


async def accept_worktree(journal: Journal, launch: Launch, also_copied: Sequence[str]) -> None:
    """As `enter_new_worktree`, for a session that has clients to serve meanwhile."""
    planned = _plan(journal, launch)
    journal.notify(MAKING_WORKTREE)

    async def make_and_arrive() -> None:
        made = await asyncio.to_thread(_make, journal.folder, planned, launch, also_copied)
        _arrive(journal, *made)

    await uncancellable(make_and_arrive())


def enter_worktree_of(
    session_folder: Path, journal: Journal, launch: Launch, also_copied: Sequence[str]
) -> None:
    """Moves a session into the worktree of the one in `session_folder`, which may be itself."""
    record = _require_record(session_folder)
    origin = find_origin(record, launch.cwd.resolve(), launch.environ)
    sessions = tuple(dict.fromkeys([*record.sessions, journal.session]))
    journal.keep()
    moved = replace(record, origin=origin, sessions=sessions)
    warn = partial(journal.notify, level="warning")
    maker = WorktreeMaker(journal.folder, launch.environ, also_copied, warn)
    record, what_was_done = maker.reopen(moved)
    _move_in(journal, record)
    store.note_move(journal.folder / store.LOG_NAME, record.origin_cwd)
    if what_was_done and launch.resumes:
        journal.notify(what_was_done, "warning")
        journal.queue_note(what_was_done)


def leave_worktree(journal: Journal, environ: Mapping[str, str]) -> None:
    """Clears away the worktree of a closed session, if it never got any work."""
    record = read_worktree_record(journal.folder)
    is_needed = bool(journal.state.file_changes.changes)  # An undo or a redo may follow.
    if record is None or (not is_needed and clear_away_if_untouched(record, environ)):
        forget_if_empty(journal.folder)


def forget_if_empty(session_folder: Path) -> None:
    """Removes a session that was saved only for its worktree's sake."""
    with suppress(OSError, UserError):
        if is_only_preamble(stored_entries(session_folder / store.LOG_NAME)):
            shutil.rmtree(session_folder)


def busy_tree_question(launch: Launch, others: Sequence[str]) -> WorktreeQuestion | None:
    """Returns the offer of a worktree, or None if none could be made."""
    try:
        require_commit(launch.cwd.resolve(), launch.environ)
    except UserError:
        return None
    sessions = Home.find(launch.environ).sessions
    titles = (title_of(sessions, id) or "A session with no message yet" for id in others)
    return WorktreeQuestion(others=tuple(titles))


def _require_record(session_folder: Path) -> WorktreeRecord:
    record = read_worktree_record(session_folder)
    if record is None:
        raise UserError(
            f"The record of this session's worktree, in {session_folder}, is damaged or was "
            "written by a newer Pilothouse. Upgrade, or find its files with: git worktree list"
        )
    return record


def _plan(journal: Journal, launch: Launch) -> WorktreeRecord:
    record = plan_worktree(launch.cwd.resolve(), journal.session, launch.environ)
    journal.keep()  # The log's lock shows that the worktree is in use.
    return record


def _make(
    session_folder: Path, planned: WorktreeRecord, launch: Launch, also_copied: Sequence[str]
) -> tuple[WorktreeRecord, list[str]]:
    """Also returns warnings. It leaves the journal alone, so it can run in a thread."""
    warnings: list[str] = []
    maker = WorktreeMaker(session_folder, launch.environ, also_copied, warnings.append)
    try:
        return maker.make(planned), warnings
    except BaseException:
        (session_folder / RECORD_NAME).unlink(missing_ok=True)
        raise


def _arrive(journal: Journal, record: WorktreeRecord, warnings: Sequence[str]) -> None:
    _move_in(journal, record)
    journal.notify(f"This session works in its own worktree, {record.path}, on {record.branch}.")
    for warning in warnings:
        journal.notify(warning, "warning")


def _move_in(journal: Journal, record: WorktreeRecord) -> None:
    folder = WorkingFolder(record.cwd, journal.folder / store.LOG_NAME)
    if journal.working_folder:
        journal.working_folder.close()
    journal.working_folder = folder
    journal.worktree = record
    fields = folder_fields(record.cwd)
    if journal.state.cwd != fields["cwd"]:
        journal.record(FolderMoved(**fields))
