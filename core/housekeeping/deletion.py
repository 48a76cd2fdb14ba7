"""Deletes one session. Only the person's own word leads here.

What always holds:
- A session that is running or scheduled stays, and so does one with work that has not landed.
- The log's lock is held throughout, so no engine can open the session halfway.
- What it spent is recorded first, so `pilothouse usage` does not change.
- The files that a fork still names stay. `pilothouse clean` frees them once the fork has gone.

The order is: its worktree, the record of spend, the log, and then the rest. So a deletion that is
cut off leaves either a whole session, or files with no log, which the next `clean` removes.
"""

import asyncio
import fcntl
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.housekeeping import disk
from pilothouse.core.housekeeping.charges import (
    family_of,
    read_log_spend,
    save_spend_record,
    spend_record_path,
)
from pilothouse.core.housekeeping.forks import Families
from pilothouse.core.session.log import has_writer
from pilothouse.core.session.store import LOG_NAME, require_known_format
from pilothouse.core.session.worktree_record import has_worktree_record
from pilothouse.core.settings.home import Home


async def delete_session(
    home: Home, session_id: str, environ: Mapping[str, str] = os.environ
) -> None:
    """Deletes the session with this whole id. Raises `UserError` if it must stay, or cannot go."""
    folder = home.sessions / session_id
    log = folder / LOG_NAME
    if folder.parent != home.sessions or not log.exists():
        raise UserError(f"{session_id!r} is not a session. List them with: pilothouse sessions")
    require_known_format(log)
    if has_writer(log) or (home.schedules / f"{session_id}.json").exists():
        raise UserError(f"Session {session_id} is running or scheduled. Stop it first.")
    if has_worktree_record(folder):
        raise UserError(f"Session {session_id} has a worktree. Land its work first.")
    with _holding(log):
        await asyncio.to_thread(_remove_files, home, folder)


@contextmanager
def _holding(log: Path) -> Iterator[None]:
    try:
        with log.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield
    except OSError as error:
        raise UserError(f"Cannot delete {log.parent}: {error.strerror}.") from None


def _remove_files(home: Home, folder: Path) -> None:
    log = folder / LOG_NAME
    needed = Families(home.sessions).files_needed(folder, family_of(log))
    with suppress(OSError):  # A full disk must not stand in the way of freeing it.
        save_spend_record(spend_record_path(home, folder.name), read_log_spend(log))
    if disk.is_real_folder(folder):
        log.unlink()
    disk.remove(folder, needed)
