"""Finds sessions' logs. Each is `ID/log.jsonl` in the user's folder of sessions."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError

FORMAT: Final = 1
"""The format of the logs that this release writes, and the newest that it opens."""
LOG_NAME: Final = "log.jsonl"
TITLE_NAME: Final = "title.txt"
"""A copy of the last title in the log, so that a listing need not read it all."""
_MAX_HEADER_BYTES: Final = 65536


def new_log_path(sessions: Path) -> Path:
    """Returns the path of a new session's log. Nothing is created yet."""
    session = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"
    return sessions / session / LOG_NAME


def list_logs(sessions: Path) -> list[Path]:
    """Returns every session's log, starting with the one that was written to last."""
    return sorted(sessions.glob(f"*/{LOG_NAME}"), key=lambda log: -log.stat().st_mtime_ns)


def choose_log(sessions: Path, session: str | None, cwd: Path) -> Path:
    """Returns the log of `session`, or with None that of the latest session in `cwd`."""
    if session is None:
        return find_latest_log(sessions, cwd.resolve())
    return find_log(sessions, session)


def find_latest_log(sessions: Path, cwd: Path) -> Path:
    """Returns the log of the latest session that began in `cwd`. Raises `UserError`."""
    scheduled = {path.stem for path in sessions.with_name("schedules").glob("*.json")}
    # A schedule's session is written to all the time, so it comes after all the others.
    logs = sorted(list_logs(sessions), key=lambda log: log.parent.name in scheduled)
    for log in logs:
        if read_header(log).get("cwd") == str(cwd):
            return log
    raise UserError(f"There is no earlier session in {cwd}. Start one with: pilothouse")


def find_log(sessions: Path, session: str) -> Path:
    """Returns the log for a whole id, or for any part of one that no other id has."""
    logs = list_logs(sessions)
    matches = [log for log in logs if log.parent.name == session]
    if session and not matches:
        matches = [log for log in logs if session in log.parent.name]
    if len(matches) == 1:
        return matches[0]
    problem = "matches several sessions" if matches else "is not a session"
    raise UserError(f"{session!r} {problem}. List them with: pilothouse sessions")


def read_header(log: Path) -> dict[str, object]:
    """Returns a log's first line. It is not validated, because its format may be a newer one."""
    with suppress(OSError, ValueError), log.open("rb") as file:
        header = json.loads(file.readline(_MAX_HEADER_BYTES))
        if isinstance(header, dict):
            return header
    return {}


def require_known_format(log: Path) -> None:
    """Raises `UserError` for a log in a newer format than this release's."""
    log_format = read_header(log).get("format")
    if isinstance(log_format, int) and log_format > FORMAT:
        raise UserError(
            f"{log} was written by a newer Pilothouse (format {log_format}). "
            "Upgrade Pilothouse to open it."
        )


def starting_folder(log: Path) -> Path:
    """Returns the folder in which a session began. Raises `UserError` if it is gone."""
    require_known_format(log)
    folder = Path(str(read_header(log).get("cwd") or "."))
    if not folder.is_dir():
        raise UserError(f"That session's folder, {folder}, is gone. Move it back first.")
    return folder.resolve()
