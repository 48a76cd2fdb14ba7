"""A session's card, which is stored as `card.json` beside its log.

The rules:

- The file is a cache. Only the session's engine writes it, and never waits for the disk to do so.
- It says how long the log was. If it is missing, damaged, of a later version or behind the log,
  the card is made up from the log's two ends. So reading one never loads a whole log.
- Whether a session is live comes from its engine's lock or its reviver's, which end with them.
  A session that is not live is never running or waiting, whatever its file says.
- Its folder, project, worktree and landing are looked up on reading, as they change with no engine.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import replace_cache
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.protocol.base import Frozen
from pilothouse.core.protocol.cards import IN_TURN_STATES, CardState, SessionCard
from pilothouse.core.protocol.codec import encode
from pilothouse.core.session.log import is_live
from pilothouse.core.session.log_ends import Ending, read_ending, read_given_title, read_request
from pilothouse.core.session.store import folder_of, read_header
from pilothouse.core.session.titles import short_title
from pilothouse.core.session.worktree_record import read_worktree_record
from pilothouse.core.system.repository import find_root

VERSION: Final = 1
CARD_NAME: Final = "card.json"
LONGEST_LINE: Final = 200
"""Of each text on a card."""
_LONGEST_LAG: Final = 5.0
"""An engine that keeps a card writes it within so many seconds of each entry."""
_NOT_IN_A_TURN: Final = {"question": None, "question_kind": "", "retry_at": None, "reason": ""}


class StoredCard(Frozen):
    """What the file holds."""

    version: int = VERSION
    log_bytes: int
    counted_to: int = 0
    """The id of the last change to files that the card's counts of lines include."""
    card: SessionCard


def read_card(log: Path) -> SessionCard | None:
    """Returns the card of the session with this log, or None if the log cannot be read."""
    try:
        has_engine = is_live(log)
        status = log.stat()
        stored = load_card(log)
        card = stored.card if stored else _blank_card(log)
        if not (stored and _is_current(stored, log, status, has_engine=has_engine)):
            # What the card has missed may have changed files.
            card = _with_ending(card, log).model_copy(update={"changed": status.st_mtime})
        facts = {"id": log.parent.name, "live": has_engine, "updated": status.st_mtime}
        card = card.model_copy(update=facts | _place_of(log, card))
    except (OSError, ValueError):  # A damaged header may name a path that cannot be.
        return None
    if card.state in IN_TURN_STATES and not has_engine:
        return card.model_copy(update={**_NOT_IN_A_TURN, "state": "interrupted"})
    return card


def load_card(log: Path) -> StoredCard | None:
    """Returns the file as it was written, or None if it is of no use."""
    with suppress(OSError, ValueError):
        stored = StoredCard.model_validate_json(log.with_name(CARD_NAME).read_bytes())
        if stored.version == VERSION:
            return stored
    return None


def save_card(log: Path, stored: StoredCard) -> None:
    """If it cannot be written, the old one is removed, so that readers turn to the log."""
    path = log.with_name(CARD_NAME)
    try:
        replace_cache(path, encode(stored))
    except OSError:
        with suppress(OSError):
            path.unlink()


def has_later_card(log: Path) -> bool:
    """Whether a later release wrote the file, which must then be left alone."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        return bool(json.loads(log.with_name(CARD_NAME).read_bytes())["version"] > VERSION)
    return False


def started_at(log: Path) -> float:
    started = read_header(log).get("at")
    return float(started) if isinstance(started, int | float) else 0.0


def _blank_card(log: Path) -> SessionCard:
    return SessionCard(id=log.parent.name, started=started_at(log))


def _is_current(stored: StoredCard, log: Path, status: os.stat_result, *, has_engine: bool) -> bool:
    if stored.log_bytes == status.st_size:
        return True
    with suppress(OSError):
        lag = status.st_mtime - log.with_name(CARD_NAME).stat().st_mtime
        return has_engine and lag < _LONGEST_LAG
    return False


def _with_ending(card: SessionCard, log: Path) -> SessionCard:
    """Brings a card up to date, as far as the ends of the log allow."""
    ending = read_ending(log)
    title = read_given_title(log) or card.title or short_title(read_request(log))
    update: dict[str, object] = {
        **_NOT_IN_A_TURN,
        "title": one_line(title, LONGEST_LINE),
        "state": _state_at(ending),
        "cost_usd": card.cost_usd if ending.cost_usd is None else ending.cost_usd,
    }
    if result := ending.result:
        update["reason"] = one_line(result.reason, LONGEST_LINE)
        update["verdict"] = result.proof.verdict if result.proof else card.verdict
    elif ending.question:
        update["question"] = ending.question.id
        update["question_kind"] = ending.question.question.kind
    return card.model_copy(update=update)


def _state_at(ending: Ending) -> CardState:
    if ending.result:
        return ending.result.status
    if ending.question:
        return "waiting"
    return "running" if ending.in_turn else "idle"


def _place_of(log: Path, card: SessionCard) -> dict[str, object]:
    folder = folder_of(log)
    place: dict[str, object] = {"cwd": clean(str(folder or "")), "project": "", "worktree": None}
    if record := read_worktree_record(log.parent):
        place["project"] = clean(str(record.origin))
        place["branch"] = card.branch or clean(str(record.branch))
        if os.path.isdir(record.path):  # noqa: PTH112  `Path.is_dir` can raise.
            place["worktree"] = clean(str(record.path))
        if card.changed > record.landed_at:
            place["landing"] = "to_land" if place["worktree"] else None
        elif record.landings:
            place["landing"] = "landed"
    elif folder:
        place["project"] = clean(str(folder))
        with suppress(OSError):  # It may lie where we cannot look.
            place["project"] = clean(str(find_root(folder)))
    return place
