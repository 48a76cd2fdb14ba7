"""Finds sessions in the user's folder of them."""

import secrets
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Final

from pilothouse.core.errors import UserError
from pilothouse.core.protocol.entries import LogEntry
from pilothouse.core.session.log import Log, header_of
from pilothouse.core.session.past import standing_entries

LOG_NAME: Final = "log.jsonl"


def new_log(sessions: Path) -> Path:
    return sessions / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}" / LOG_NAME


def newest_first(sessions: Path) -> list[Path]:
    return sorted(sessions.glob(f"*/{LOG_NAME}"), key=lambda log: -log.stat().st_mtime_ns)


def latest_log(sessions: Path, cwd: Path) -> Path:
    for log in newest_first(sessions):
        if header_of(log).get("cwd") == str(cwd):
            return log
    raise UserError(f"There is no earlier session in {cwd}. Start one with: pilothouse")


def named_log(sessions: Path, session: str) -> Path:
    """Takes a whole id, or any part of one that no other id has."""
    logs = newest_first(sessions)
    matches = [log for log in logs if log.parent.name == session] or [
        log for log in logs if session and session in log.parent.name
    ]
    if len(matches) == 1:
        return matches[0]
    problem = "matches several sessions" if matches else "is not a session"
    raise UserError(f"{session!r} {problem}. List them with: pilothouse sessions")


def chosen_log(sessions: Path, session: str | None, cwd: Path) -> Path:
    return latest_log(sessions, cwd.resolve()) if session is None else named_log(sessions, session)


def stored_entries(path: Path) -> Iterator[LogEntry]:
    """Reads a session without becoming its writer."""
    (log := Log(path)).require_known_format()
    try:
        yield from standing_entries(log)
    except OSError as error:
        raise UserError(f"Cannot open {path}: {error.strerror}. Check its permissions.") from None
