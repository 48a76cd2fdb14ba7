"""Finds sessions in the user's folder of them."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError

FORMAT: Final = 1
LOG_NAME: Final = "log.jsonl"
TITLE_NAME: Final = "title.txt"
"""A copy of the last title in the log, so that a listing need not read it all."""


def new_log(sessions: Path) -> Path:
    return sessions / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}" / LOG_NAME


def newest_first(sessions: Path) -> list[Path]:
    return sorted(sessions.glob(f"*/{LOG_NAME}"), key=lambda log: -log.stat().st_mtime_ns)


def latest_log(sessions: Path, cwd: Path) -> Path:
    """A schedule's session is written to all the time, and comes last."""
    scheduled = {path.stem for path in sessions.with_name("schedules").glob("*.json")}
    for log in sorted(newest_first(sessions), key=lambda log: log.parent.name in scheduled):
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


def header_of(path: Path) -> dict[str, object]:
    """The first line, read loosely, because it may be of a format that is newer than ours."""
    with suppress(OSError, ValueError), path.open("rb") as file:
        if isinstance(header := json.loads(file.readline(65536)), dict):
            return header
    return {}


def require_known_format(log: Path) -> None:
    if isinstance(found := header_of(log).get("format"), int) and found > FORMAT:
        raise UserError(
            f"{log} was written by a newer Pilothouse (format {found}). "
            "Upgrade Pilothouse to open it."
        )


def folder_of(log: Path) -> Path:
    """Where the session began."""
    require_known_format(log)
    if not (folder := Path(str(header_of(log).get("cwd") or "."))).is_dir():
        raise UserError(f"That session's folder, {folder}, is gone. Move it back first.")
    return folder.resolve()
