"""Reads what the two ends of a log say, at a cost that does not grow with its length."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Final

from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.protocol.entries import LogEntry, Result
from pilothouse.core.protocol.questions import QuestionAsked
from pilothouse.core.protocol.replies import Spent
from pilothouse.core.session.store import TITLE_NAME

_HEAD_LINES: Final = 30
_TAIL_BYTES: Final = 1 << 20
_FIRST_CHUNK_BYTES: Final = 1 << 13


@dataclass
class Ending:
    """How a log ends."""

    result: Result | None = None
    """Of the last turn, if that has ended."""
    in_turn: bool = False
    """A turn has begun since, or the end of the log is too long to show where it began."""
    question: QuestionAsked | None = None
    """What that turn waits on. A question after a turn's end is only an offer, and is left out."""
    cost_usd: float | None = None
    """Of the whole session. None if a price is not known, or if the end does not tell."""


def read_request(log: Path) -> str:
    """Returns the first thing that the session was asked to do. Raises `OSError`."""
    with log.open("rb") as file:
        for line in islice(file, _HEAD_LINES):
            entry = parse_entry(line)
            if entry and (request := _request_in(entry)):
                return request
    return ""


def read_given_title(log: Path) -> str:
    """Returns the title that the person gave the session, if they did."""
    with suppress(OSError):
        return log.with_name(TITLE_NAME).read_text("utf-8", "replace")
    return ""


def read_ending(log: Path) -> Ending:
    """Raises `OSError`."""
    ending = Ending()
    later_costs: list[float | None] = []
    questions: list[LogEntry] = []
    for entry in entries_backwards(log):
        if isinstance(entry, Spent):
            later_costs.append(entry.cost_usd)
        elif entry.type in ("question_asked", "question_closed") and not ending.in_turn:
            questions.append(entry)
        elif entry.type == "turn_started":
            ending.in_turn = True
        elif entry.type == "result":
            ending.result = None if ending.in_turn else entry
            ending.cost_usd = _total([entry.cost_usd, *later_costs])
            break
        elif entry.type == "session_started":
            ending.cost_usd = _total(later_costs)
            break
    else:
        ending.in_turn = True
    if not ending.result and questions and isinstance(questions[0], QuestionAsked):
        ending.question = questions[0]
    return ending


def entries_backwards(log: Path) -> Iterator[LogEntry]:
    """Yields the entries in a log's last megabyte, the latest first. Raises `OSError`."""
    with log.open("rb") as file:
        for line in _lines_backwards(file):
            if entry := parse_entry(line):
                yield entry


def current_entries_backwards(log: Path) -> Iterator[LogEntry]:
    """Like `entries_backwards`, less what rewinds set aside."""
    rewinds: list[range] = []
    for entry in entries_backwards(log):
        if not any(entry.id in set_aside for set_aside in rewinds):
            yield entry
        if entry.type == "rewound":
            rewinds.append(range(entry.to, entry.id))


def latest_entries(log: Path, count: int) -> list[LogEntry]:
    """Returns a log's last entries in order, less what rewinds set aside. Raises `OSError`."""
    return list(islice(current_entries_backwards(log), count))[::-1]


def _lines_backwards(file: BinaryIO) -> Iterator[bytes]:
    position = os.fstat(file.fileno()).st_size
    earliest = max(0, position - _TAIL_BYTES)
    chunk_bytes = _FIRST_CHUNK_BYTES
    partial_line = b""
    while position > earliest:
        start = max(earliest, position - chunk_bytes)
        chunk = os.pread(file.fileno(), position - start, start)
        partial_line, *lines = (chunk + partial_line).split(b"\n")
        yield from filter(None, reversed(lines))
        position = start
        chunk_bytes *= 2
    if earliest == 0:
        yield partial_line


def _total(costs: list[float | None]) -> float | None:
    return None if None in costs else float(sum(cost or 0 for cost in costs))


def _request_in(entry: LogEntry) -> str | None:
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
