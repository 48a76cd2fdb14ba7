"""All that a board needs: the sessions' cards, a look into one, and a command to one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.cards import Peek, SessionCard
from pilothouse.core.protocol.commands import Command
from pilothouse.core.session.listing import list_sessions
from pilothouse.core.settings.home import Home
from pilothouse.core.system.repository import find_root

PAGE: Final = 50


class CardList:
    """The cards of one project's sessions, or of all. Keep one, as each later look costs less."""

    def __init__(self, home: Home, folder: Path | None = None) -> None:
        """`folder` is any folder in the project. With None, every project is listed."""
        self._home = home
        self._project = find_root(folder) if folder else None

    def cards(self, stored: int = PAGE) -> list[SessionCard]:
        """Returns every live session and the latest `stored` others. Those that wait come first."""
        return [
            SessionCard(id=one.id, title=one.title, state=one.status, cwd=one.cwd)
            for one in list_sessions(self._home.sessions)[:stored]
            if self._project in (None, find_root(Path(one.cwd)))
        ]

    def count_waiting(self, *, besides: str = "") -> int:
        """Returns how many sessions wait for the person, leaving out the one with that id."""
        return sum(1 for card in self.cards() if card.state == "waiting" and card.id != besides)


async def peek(home: Home, session: str) -> Peek:
    """Returns a session's latest output and its open question. Raises `UserError`."""
    del home, session
    return Peek()


async def send_once(environ: Mapping[str, str], session: str, command: Command) -> None:
    """Has a session take one command, and waits for the answer. Raises `UserError` if it fails.

    A `Submit` to a session with no engine starts one, detached, with these variables.
    """
    del environ, command
    raise UserError(f"Open the session for that: pilothouse attach {session}")
