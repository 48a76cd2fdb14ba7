"""Counts the other sessions that wait for the person, for the status bar of the one that is shown.

A count reads only the cards of the live sessions that have changed, and it does so in a thread.
Nothing is counted before the first session is ready, or while no session is shown.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.settings.home import Home
from pilothouse.tui.session.open_session import OpenSession

if TYPE_CHECKING:
    from pilothouse.core.client.board import CardList

INTERVAL_SECONDS: Final = 2.0


class WaitingCount:
    """Keeps the count up to date, in all projects."""

    def __init__(self, home: Home, get_shown: Callable[[], OpenSession | None]) -> None:
        self._home = home
        self._get_shown = get_shown
        self._cards: CardList | None = None
        self._is_due = asyncio.Event()
        self._last_count = 0

    def recount_soon(self) -> None:
        self._is_due.set()

    def includes_any_outside(self, project: Path) -> bool:
        """Whether the status bar counts a session that belongs to another project."""
        session = self._get_shown()
        if not (self._last_count and session):
            return False
        from pilothouse.core.client.board import CardList

        inside = CardList(self._home, project).count_waiting(besides=session.id or "")
        return inside < self._last_count

    async def run(self) -> None:
        """Counts until it is cancelled."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(INTERVAL_SECONDS if self._get_shown() else None):
                    await self._is_due.wait()
            self._is_due.clear()
            await self._recount()

    async def _recount(self) -> None:
        session = self._get_shown()
        if session and session.view and session.view.ready:
            count = await asyncio.to_thread(self._count, session.view.ready.session)
            self._last_count = count
            session.screen.status_bar.set_others_waiting(count)

    def _count(self, besides: str) -> int:
        if self._cards is None:
            if not self._has_other_sockets(besides):
                return 0  # Someone with one session at a time never loads the cards.
            from pilothouse.core.client.board import CardList

            self._cards = CardList(self._home)
        return self._cards.count_waiting(besides=besides)

    def _has_other_sockets(self, besides: str) -> bool:
        try:
            return any(path.name != besides for path in self._home.sockets.iterdir())
        except OSError:
            return False
