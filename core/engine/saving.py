"""Goes on trying to save a session whose log could not be written."""

import asyncio
from collections.abc import Callable
from typing import Final

from pilothouse.core.session.journal import Journal

RETRY_SECONDS: Final = 1.0


class SaveRetries:
    """Saves an idle session soon after its disk has room again, without anybody asking."""

    def __init__(self, journal: Journal, on_change: Callable[[], None]) -> None:
        """`on_change` is called when the session becomes unsaved, and when it is saved again."""
        self._journal = journal
        self._on_change = on_change
        self._timer: asyncio.TimerHandle | None = None
        journal.on_unsaved_changed = self._handle_change
        self._schedule()

    def close(self) -> None:
        self._journal.on_unsaved_changed = lambda: None
        if self._timer:
            self._timer.cancel()

    def _handle_change(self) -> None:
        self._on_change()
        self._schedule()

    def _schedule(self) -> None:
        if self._journal.unsaved and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(RETRY_SECONDS, self._retry)

    def _retry(self) -> None:
        self._timer = None
        if not self._journal.save_problem():
            self._journal.notify("The session is saved again, with nothing missing.")
        self._schedule()
