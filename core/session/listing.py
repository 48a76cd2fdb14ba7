"""Summarises each stored session. Only the two ends of its log are read, however long it is."""

import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Final, Literal

from pilothouse.core.base.text import clean, one_line
from pilothouse.core.protocol.base import Status
from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.protocol.entries import LogEntry, Result, TurnStarted
from pilothouse.core.protocol.questions import QuestionAsked, QuestionClosed
from pilothouse.core.session.log import has_writer
from pilothouse.core.session.store import TITLE_NAME, belongs_to, folder_of, list_logs

SessionStatus = Status | Literal["running", "waiting"]

_HEAD_LINES: Final = 30
_MOST_LOGS_SEARCHED: Final = 500
_TAIL_BYTES: Final = 1 << 20
_MAX_TITLE_LENGTH: Final = 80


@dataclass(frozen=True)
class SessionSummary:
    """One row in the list of sessions."""

    id: str
    status: SessionStatus
    title: str
    cwd: str
    updated: float


def list_sessions(sessions: Path) -> list[SessionSummary]:
    """Returns a summary of each readable session in the folder, newest first."""
    return [_summarise(log) for log in list_logs(sessions) if os.access(log, os.R_OK)]


def recent_sessions(sessions: Path, cwd: Path, count: int) -> list[SessionSummary]:
    """Returns the latest sessions in one folder that were given any work, newest first."""
    found: list[SessionSummary] = []
    with suppress(OSError):  # A session may be removed meanwhile.
        for log in list_logs(sessions)[:_MOST_LOGS_SEARCHED]:
            if not (os.access(log, os.R_OK) and belongs_to(log, cwd)):
                continue
            summary = _summarise(log)
            if summary.title:
                found.append(summary)
            if len(found) == count:
                break
    return found


def is_open(log: Path) -> bool:
    """Whether an engine has this log open for writing."""
    return has_writer(log)


def _summarise(log: Path) -> SessionSummary:
    with log.open("rb") as file:
        title = _read_default_title(file)
        status = _read_status(log, file)
    with suppress(OSError):  # Only a session that was renamed has this file.
        title = log.with_name(TITLE_NAME).read_text("utf-8", "replace")
    return SessionSummary(
        id=log.parent.name,
        status=status,
        title=one_line(title, _MAX_TITLE_LENGTH),
        cwd=clean(str(folder_of(log) or "")),
        updated=log.stat().st_mtime,
    )


def _read_default_title(file: BinaryIO) -> str:
    """Returns the first thing that the session was asked to do."""
    for line in islice(file, _HEAD_LINES):
        entry = parse_entry(line)
        if entry and (title := _title_from(entry)):
            return title
    return ""


def _title_from(entry: LogEntry) -> str | None:
    match entry.type:
        case "user_message":
            return entry.text
        case "goal_set":
            return f"Goal: {entry.goal.text}"
        case "review_started":
            return f"Review of {entry.title}"
        case "steps_added":
            return f"Workflow: {entry.file}"
        case _:
            return None


def _read_status(log: Path, file: BinaryIO) -> SessionStatus:
    entry = _read_last_status_entry(file)
    if isinstance(entry, Result):
        return entry.status
    if not has_writer(log):
        return "interrupted"
    return "waiting" if isinstance(entry, QuestionAsked) else "running"


def _read_last_status_entry(file: BinaryIO) -> LogEntry | None:
    """Returns the last turn's result, or else the last entry that made it run or wait."""
    size = os.fstat(file.fileno()).st_size
    file.seek(max(0, size - _TAIL_BYTES))
    last_question_entry = None
    for line in reversed(file.readlines()):
        entry = parse_entry(line)
        match entry:
            case Result():
                return entry  # A question after a turn's end is only an offer.
            case TurnStarted():
                return last_question_entry or entry
            case QuestionAsked() | QuestionClosed() if last_question_entry is None:
                last_question_entry = entry
    return last_question_entry
