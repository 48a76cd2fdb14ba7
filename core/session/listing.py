"""Summarises each stored session, from its card and the two ends of its log."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Final, Literal

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.base import Status
from pilothouse.core.protocol.cards import SessionCard
from pilothouse.core.protocol.proof import ProofVerdict
from pilothouse.core.session.cards import read_card
from pilothouse.core.session.log_ends import read_ending, read_given_title, read_request
from pilothouse.core.session.store import LOG_NAME, list_logs, logs_in

SessionStatus = Status | Literal["running", "waiting"]

_MOST_LOGS_SEARCHED: Final = 500
_MAX_TITLE_LENGTH: Final = 80


@dataclass(frozen=True)
class SessionSummary:
    """One row in the list of sessions. `pilothouse sessions --json` prints these fields."""

    id: str
    status: SessionStatus
    title: str
    """The person's name for it, or else the start of its first message."""
    cwd: str
    updated: float
    branch: str | None = None
    worktree: str | None = None
    cost_usd: float | None = None
    verdict: ProofVerdict | None = None
    reason: str = ""
    """Why its last turn failed."""


def list_sessions(sessions: Path) -> list[SessionSummary]:
    """Returns a summary of each readable session in the folder, newest first."""
    return list(summarise(list_logs(sessions)))


def recent_sessions(sessions: Path, cwd: Path, count: int) -> list[SessionSummary]:
    """Returns the latest sessions in one folder that were given any work, newest first."""
    summaries = summarise(islice(logs_in(sessions, cwd), _MOST_LOGS_SEARCHED))
    return list(islice((summary for summary in summaries if summary.title), count))


def summarise(logs: Iterable[Path]) -> Iterator[SessionSummary]:
    """Yields a summary of each of these sessions that is still there, and can be read."""
    for log in logs:
        card = read_card(log)
        if card is None:
            continue
        try:
            title = read_given_title(log) or read_request(log)
            status = _status_of(card, log)
        except OSError:
            continue
        yield SessionSummary(
            id=card.id,
            status=status,
            title=one_line(title, _MAX_TITLE_LENGTH),
            cwd=card.cwd,
            updated=card.updated,
            branch=card.branch,
            worktree=card.worktree,
            cost_usd=card.cost_usd,
            verdict=card.verdict,
            reason=card.reason if status == card.state == "failed" else "",
        )


def title_of(sessions: Path, session: str) -> str:
    """Returns nothing for a session that has had no message."""
    summary = next(summarise([sessions / session / LOG_NAME]), None)
    return summary.title if summary else ""


def _status_of(card: SessionCard, log: Path) -> SessionStatus:
    if card.live:  # Scripts act on the status, and a live card may be a moment behind its log.
        ending = read_ending(log)
        if ending.result:
            return ending.result.status
        return "waiting" if ending.question else "running"
    match card.state:
        case "idle" | "waiting" | "running" | "retrying":
            return "interrupted"
        case _:
            return card.state
