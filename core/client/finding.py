"""Finds the sessions in which something was said, for `/resume` and `sessions --search`."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.text import clean
from pilothouse.core.client.board import project_of
from pilothouse.core.protocol.cards import SessionCard
from pilothouse.core.session.cards import read_card
from pilothouse.core.session.search import Passage, SessionQuery, find_passage
from pilothouse.core.session.store import recent_logs
from pilothouse.core.settings.home import Home

_SHORTEST_ID_PART: Final = 6
"""A shorter query would be a part of many ids by chance."""


class Found(NamedTuple):
    """A session that matches, with the latest passage that does."""

    card: SessionCard
    passage: Passage | None
    """None if the query is empty, or is a part of the session's id."""


def find_sessions(
    home: Home,
    text: str,
    folder: Path | None = None,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> Iterator[Found]:
    """Yields the matches, newest first, and reads no further than its caller takes.

    Every session matches an empty text. With `folder`, only its project's sessions are searched.
    """
    query = SessionQuery(text)
    project = project_of(home, folder) if folder else None
    for log in recent_logs(home.sessions, project):
        if is_cancelled():
            return
        passage = None
        if query.words and not _is_part_of_id(text.strip(), log.parent.name):
            passage = find_passage(log, query, is_cancelled)
            if passage is None:
                continue
        card = read_card(log)
        if card and (project is None or card.project == clean(str(project))):
            yield Found(card, passage)


def _is_part_of_id(text: str, session_id: str) -> bool:
    return len(text) >= _SHORTEST_ID_PART and text in session_id
