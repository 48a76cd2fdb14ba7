"""Says why a session or its worktree must stay. Each reason gives the person a next step."""

import os
from collections.abc import Mapping
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.session.log import is_live
from pilothouse.core.session.store import LOG_NAME, require_known_format
from pilothouse.core.session.worktree_record import (
    WorktreeRecord,
    has_worktree_record,
    read_worktree_record,
)
from pilothouse.core.settings.home import Home
from pilothouse.core.worktrees import places
from pilothouse.core.worktrees.removal import has_unlanded_work


def reason_to_keep(home: Home, session: str, environ: Mapping[str, str]) -> str | None:
    """Returns None if the session may be deleted. It may wait for git."""
    if reason := reason_in_use(home, session):
        return reason
    folder = home.sessions / session
    try:
        require_known_format(folder / LOG_NAME)
    except UserError:
        return "was written by a newer Pilothouse. Delete it with that one."
    if any((home.worktrees / session).glob("*/ready")):
        return (
            "has a sub-agent's worktree, whose changes are not saved yet. "
            f"To save them: pilothouse --resume {session}"
        )
    if record := read_worktree_record(folder):
        return reason_in_worktree(record, session, environ)
    if has_worktree_record(folder):
        return f"has a worktree whose record cannot be read. Look at worktree.json in {folder}"
    return None


def reason_in_use(home: Home, session: str) -> str | None:
    if os.path.lexists(home.schedules / f"{session}.json"):
        return f"is scheduled. Cancel that first: pilothouse schedules cancel {session}"
    log = home.sessions / session / LOG_NAME
    # A session that has been given no work yet has no log to lock.
    marks = [log] if log.exists() else list(home.live.glob(f"*.{session}"))
    if any(map(is_live, marks)):
        return f"is running. Stop it first: pilothouse stop {session}"
    return None


def reason_in_worktree(
    record: WorktreeRecord, session: str, environ: Mapping[str, str]
) -> str | None:
    if not record.origin.exists():
        if not record.path.exists():
            return None
        return (
            f"has a worktree whose project, {record.origin}, is gone. "
            f"Save what you need from {record.path}, and delete that folder."
        )
    if has_unlanded_work(record, environ):
        return (
            f"has work on {record.branch} that has not landed. Land it with: pilothouse land "
            f"{session}. To give it up, use /worktree remove in that session."
        )
    return None


def is_ours_to_remove(record: WorktreeRecord, environ: Mapping[str, str]) -> bool:
    """Whether the worktree lies where this home puts them, with no link on the way.

    In a copy of the data folder, the records still name the worktrees of the original.
    """
    folder: Path = record.path.parent
    if not folder.exists() or folder.resolve() != folder:
        return False
    return places.new_path(folder.name, record.origin, environ).parent == folder
