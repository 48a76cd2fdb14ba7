"""Finds sessions in the user's folder of them."""

import secrets
import time
from pathlib import Path
from typing import Final

from pilothouse.core.errors import UserError
from pilothouse.core.session.log import header_of

LOG_NAME: Final = "log.jsonl"


def new_log(sessions: Path) -> Path:
    return sessions / f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}" / LOG_NAME


def newest_first(sessions: Path) -> list[Path]:
    return sorted(sessions.glob(f"*/{LOG_NAME}"), key=lambda log: -log.stat().st_mtime_ns)


def latest_log(sessions: Path, cwd: Path) -> Path:
    for log in newest_first(sessions):
        if header_of(log).get("cwd") == str(cwd):
            return log
    raise UserError(f"There is no session to continue in {cwd}. Start one without --continue.")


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
