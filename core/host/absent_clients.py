"""The clients whose person is looking at another session, and how long they keep an engine.

- An absent client is not a person who is present. It may still get events, or only hold on.
- While there is one, an idle engine stays for its jobs, and for what it has yet to save.
- One that gets events also keeps an idle engine for `LINGER_SECONDS`, so that going back is quick.
"""

import asyncio
from collections.abc import Callable
from typing import Final

from pilothouse.core.session.journal import Journal

LINGER_SECONDS: Final = 300.0


class AbsentClients:
    """Says whether an idle engine should stay for the sake of its absent clients."""

    def __init__(self, journal: Journal, on_lapse: Callable[[], object]) -> None:
        """`on_lapse` is called when the time to linger is over."""
        self.watchers: set[object] = set()
        """The feeds of those that get events."""
        self.holder_count = 0
        self._journal = journal
        self._on_lapse = on_lapse
        self._linger_timer: asyncio.TimerHandle | None = None

    @property
    def exist(self) -> bool:
        return bool(self.watchers or self.holder_count)

    @property
    def keep_engine(self) -> bool:
        if self.watchers and self._linger_timer:
            return True
        return self.exist and bool(self._journal.state.running_jobs or self._journal.unsaved)

    def linger(self) -> None:
        """Starts the time to linger, or starts it afresh."""
        self.close()
        self._linger_timer = asyncio.get_running_loop().call_later(LINGER_SECONDS, self._lapse)

    def close(self) -> None:
        if self._linger_timer:
            self._linger_timer.cancel()
            self._linger_timer = None

    def _lapse(self) -> None:
        self._linger_timer = None
        self._on_lapse()
