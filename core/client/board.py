"""All that a board needs: the sessions' cards, a look into one, and a command to one.

Listing reads files only. It reaches no engine, so no engine can tell that it is being listed.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.text import clean
from pilothouse.core.protocol.cards import Peek, SessionCard
from pilothouse.core.protocol.commands import Command
from pilothouse.core.session.activity import INDEX_NAME
from pilothouse.core.session.cards import CARD_NAME, read_card
from pilothouse.core.session.log import is_live
from pilothouse.core.session.store import LOG_NAME, recent_logs, sessions_with_sockets
from pilothouse.core.session.worktree_record import read_worktree_record
from pilothouse.core.settings.home import Home
from pilothouse.core.system.repository import find_root

PAGE: Final = 50

_Stamp = tuple[int, int, int] | None
"""Changes whenever a file does. None if there is no file."""


class _Known(NamedTuple):
    """A card that has been read, and the stamps that its files had just before."""

    log: Path
    stamps: tuple[_Stamp, ...]
    card: SessionCard | None


class CardList:
    """The cards of one project's sessions, or of all. Keep one, as each later look costs less.

    A card that has not changed is the same object as before, and no file is parsed for it.
    """

    def __init__(self, home: Home, folder: Path | None = None) -> None:
        """`folder` is any folder in the project. With None, every project is listed."""
        self._home = home
        self._sessions = home.sessions
        self._project = project_of(home, folder) if folder else None
        self._project_name = clean(str(self._project))
        self._known: dict[str, _Known] = {}
        self._page: list[str] = []
        self._page_stamps: object = None

    def cards(self, stored: int = PAGE) -> list[SessionCard]:
        """Returns every live session and the latest `stored` others.

        Those that wait come first, the longest wait at the top. The other live ones follow, by
        when they were started, so that they keep their places while they work. Of the rest, those
        with work to land come first.
        """
        cards = {card.id: card for card in self._live_cards()}
        stamps = (
            _stamp(f"{self._sessions}"),
            _stamp(f"{self._home.data}/{INDEX_NAME}"),
            stored,
            set(cards),
        )
        if stamps != self._page_stamps:
            self._page_stamps = stamps
            self._page = self._find_page(stored, besides=set(cards))
        cards |= {card.id: card for card in map(self._card, self._page) if card}
        return sorted(cards.values(), key=_place_in_list)

    def stamp(self) -> object:
        """Returns a value that changes with each start, end, card and landing of a session.

        It costs far less than `cards`, but misses an engine that is killed.
        """
        running = sessions_with_sockets(self._sessions)
        folders = {session: _stamp(f"{self._sessions}/{session}") for session in running}
        return folders, _stamp(f"{self._home.data}/{INDEX_NAME}")

    def count_waiting(self, *, besides: str = "") -> int:
        """Returns how many sessions wait for the person, leaving out the one with that id."""
        cards = self._live_cards(besides)
        return sum(1 for card in cards if card.state == "waiting")

    def _live_cards(self, besides: str = "") -> Iterator[SessionCard]:
        for session in sessions_with_sockets(self._sessions):
            card = self._card(session) if session != besides else None
            if card and card.live and self._is_wanted(card):
                yield card

    def _find_page(self, count: int, besides: set[str]) -> list[str]:
        page: list[str] = []
        for log in recent_logs(self._sessions, self._project):
            if len(page) >= count:
                break
            session = log.parent.name
            card = self._card(session) if session not in besides else None
            if card and self._is_wanted(card):
                page.append(session)
        return page

    def _is_wanted(self, card: SessionCard) -> bool:
        return self._project is None or card.project == self._project_name

    def _card(self, session: str) -> SessionCard | None:
        folder = f"{self._sessions}/{session}"
        # The folder's own stamp stands for the title, the worktree's record and the moves.
        stamps = (_stamp(folder), _stamp(f"{folder}/{LOG_NAME}"), _stamp(f"{folder}/{CARD_NAME}"))
        known = self._known.get(session)
        if known is None or known.stamps != stamps or _has_lost_something(known):
            log = Path(folder, LOG_NAME)
            known = _Known(log, stamps, read_card(log))
            self._known[session] = known
        return known.card


async def peek(home: Home, session: str) -> Peek:
    """Returns a session's latest output and its open question. Raises `UserError`."""
    from pilothouse.core.client import visiting  # Late: a status bar needs only the cards.

    return await visiting.peek(home, session)


async def send_once(environ: Mapping[str, str], session: str, command: Command) -> None:
    """Has a session take one command, and waits for the answer. Raises `UserError` if it fails.

    A `Submit` to a session with no engine starts one, detached, with these variables.
    """
    from pilothouse.core.client import visiting

    await visiting.send_once(environ, session, command)


def project_of(home: Home, folder: Path) -> Path:
    """A session's worktree belongs to the project that it came from."""
    root = find_root(folder.resolve())
    if root.is_relative_to(home.trees.resolve()):
        for log in recent_logs(home.sessions, root):
            record = read_worktree_record(log.parent)
            if record and record.path == root:
                return record.origin
    return root


def _has_lost_something(known: _Known) -> bool:
    """Whether its engine has died or its worktree has gone, which changes none of its files."""
    if known.card is None:
        return False
    if known.card.live and not is_live(known.log):
        return True
    return known.card.worktree is not None and _stamp(known.card.worktree) is None


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116  Making a `Path` would cost more than the call.
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _place_in_list(card: SessionCard) -> tuple[int, float]:
    if card.state == "waiting":
        return 0, card.updated
    if card.live:
        return 1, -card.started
    return (2 if card.landing == "to_land" else 3), -card.updated
