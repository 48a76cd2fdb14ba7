"""Deletes one session. Only the person's own word leads here.

What always holds:
- A session stays if `keeping.py` has a reason, such as that it runs or has work to land.
- The log's lock is held while its files go, so no engine can open the session halfway.
- What it spent is recorded first, so `pilothouse usage` does not change.
- The files that a fork still names stay. `pilothouse clean` frees them once the fork has gone.

The order is: its worktree, the record of spend, the log, and then the rest. So a deletion that is
cut off leaves either a whole session, or files with no log, which the next `clean` removes.
"""

import asyncio
import fcntl
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.housekeeping.charges import (
    family_of,
    read_log_spend,
    read_spend_record,
    save_spend_record,
    spend_record_path,
)
from pilothouse.core.housekeeping.forks import Families
from pilothouse.core.housekeeping.keeping import is_ours_to_remove, reason_to_keep
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.session.worktree_record import WorktreeRecord, read_worktree_record
from pilothouse.core.settings.home import Home
from pilothouse.core.system import disk
from pilothouse.core.worktrees.removal import remove_session_worktree

_LOCK_ATTEMPTS: Final = 10
_LOCK_RETRY_SECONDS: Final = 0.02


async def delete_session(
    home: Home, session_id: str, environ: Mapping[str, str] = os.environ
) -> None:
    """Deletes the session with this whole id. Raises `UserError` if it must stay, or cannot go."""
    await asyncio.to_thread(lambda: SessionRemover(home, environ).delete(session_id))


class SessionRemover:
    """Deletes sessions, and knows which of their files others need. It waits for the disk."""

    def __init__(self, home: Home, environ: Mapping[str, str]) -> None:
        self._home = home
        self._environ = environ
        self._families = Families(home.sessions)

    def require_deletable(self, session: str) -> None:
        is_plain_name = session not in ("", ".", "..") and os.sep not in session
        if not is_plain_name or not (self._home.sessions / session / LOG_NAME).exists():
            raise UserError(f"{session!r} is not a session. List them with: pilothouse sessions")
        if reason := reason_to_keep(self._home, session, self._environ):
            raise UserError(f"Session {session} {reason}")

    def delete(self, session: str) -> None:
        """Raises `UserError`."""
        self.require_deletable(session)
        folder = self._home.sessions / session
        if record := self.own_worktree(session):
            remove_session_worktree(record, self._environ)
        try:
            with _holding(folder / LOG_NAME):
                self._remove_files(folder)
        except OSError as error:
            raise UserError(
                f"Cannot delete {folder}: {error.strerror}. Check its permissions."
            ) from None

    def own_worktree(self, session: str) -> WorktreeRecord | None:
        """Returns the worktree that would go with the session, since no fork shares it."""
        record = read_worktree_record(self._home.sessions / session)
        if record is None or not is_ours_to_remove(record, self._environ):
            return None
        others = set(record.sessions) - {session}
        if any((self._home.sessions / other / LOG_NAME).exists() for other in others):
            return None
        return record

    def files_needed(self, session: str, going: frozenset[str] = frozenset()) -> set[Path]:
        """Returns the session's files that forks name, but for the forks that are `going`."""
        folder = self._home.sessions / session
        family = family_of(folder / LOG_NAME)
        if not family and (spend := read_spend_record(spend_record_path(self._home, session))):
            family = spend.family
        return self._families.files_needed(folder, family, going)

    def _remove_files(self, folder: Path) -> None:
        log = folder / LOG_NAME
        needed = self.files_needed(folder.name)
        with suppress(OSError):  # A full disk must not stand in the way of freeing it.
            save_spend_record(spend_record_path(self._home, folder.name), read_log_spend(log))
        if disk.is_real_folder(folder):
            log.unlink()
        disk.remove(folder, needed)


@contextmanager
def _holding(log: Path) -> Iterator[None]:
    with log.open("rb") as file:
        # Listing the sessions holds each lock for an instant, so one failure proves nothing.
        for _ in range(_LOCK_ATTEMPTS):
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(_LOCK_RETRY_SECONDS)
            else:
                yield
                return
    raise UserError(f"Session {log.parent.name} has just been opened. Close it, and try again.")
