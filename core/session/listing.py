"""A line about each stored session, from the two ends of its log."""

import fcntl
import os
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Final, Literal

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.base import Status
from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.protocol.entries import LogEntry, Result, TurnStarted, UserMessage
from pilothouse.core.protocol.questions import QuestionAsked, QuestionClosed
from pilothouse.core.session.store import TITLE_NAME, header_of, newest_first

_TAIL: Final = 1 << 20


@dataclass(frozen=True)
class SessionSummary:
    id: str
    status: Status | Literal["running", "waiting"]
    title: str
    cwd: str
    updated: float


def list_sessions(sessions: Path) -> list[SessionSummary]:
    return [_listed(log) for log in newest_first(sessions) if os.access(log, os.R_OK)]


def _listed(log: Path) -> SessionSummary:
    with log.open("rb") as file:
        opening = (parse_entry(line) for line in islice(file, 30))
        title = next(filter(None, map(_title_in, opening)), "")
        last = _last_turning_point(file)
        status: Status | Literal["running", "waiting"]
        if isinstance(last, Result):
            status = last.status
        elif not _has_writer(file):
            status = "interrupted"
        else:
            status = "waiting" if isinstance(last, QuestionAsked) else "running"
    with suppress(OSError):
        title = log.with_name(TITLE_NAME).read_text("utf-8", "replace")
    cwd = str(header_of(log).get("cwd", ""))
    return SessionSummary(log.parent.name, status, one_line(title, 80), cwd, log.stat().st_mtime)


def _title_in(entry: LogEntry | None) -> str | None:
    if isinstance(entry, UserMessage):
        return entry.text
    if entry and entry.type == "goal_set":
        return f"Goal: {entry.goal.text}"
    return f"Workflow: {entry.file}" if entry and entry.type == "steps_added" else None


def _last_turning_point(file: BinaryIO) -> LogEntry | None:
    file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
    latest = None
    for entry in map(parse_entry, reversed(file.readlines())):
        if isinstance(entry, Result):
            return entry  # A question after a turn's end is only an offer.
        if isinstance(entry, TurnStarted | QuestionAsked | QuestionClosed):
            latest = latest or entry
        if isinstance(entry, TurnStarted):
            break
    return latest


def _has_writer(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def is_open(log: Path) -> bool:
    with suppress(OSError), log.open("rb") as file:
        return _has_writer(file)
    return False
