"""What the workbench remembers of the sessions that it has closed to save memory.

A draft is not here: it is on the disk, and comes back as it does after a crash.
"""

import asyncio
import socket
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.client import sockets
from pilothouse.tui.session.scroll_marks import ScrollMark

_ECHO_TIMEOUT: Final = 5.0


class Bookmark(NamedTuple):
    """How the person left a session."""

    scroll: ScrollMark | None
    is_expanded: bool


class Shelf:
    """Keeps a bookmark for each closed session, and a hold on its engine if it needs one."""

    def __init__(self, sockets_folder: Path) -> None:
        self.bookmarks: dict[str, Bookmark] = {}
        """By the session's id."""
        self._sockets_folder = sockets_folder
        self._holds: dict[str, socket.socket] = {}

    async def hold(self, session_id: str) -> None:
        """Keeps the session's engine, if it runs, for as long as it has jobs."""
        for ended in [held for held, hold in self._holds.items() if _has_ended(hold)]:
            self.release(ended)
        self.release(session_id)
        if hold := sockets.connect(self._sockets_folder, session_id):
            self._holds[session_id] = hold
            hold.settimeout(0)
            with suppress(OSError):
                hold.sendall(sockets.HOLD)
                # Until the engine knows of the hold, it must not see its last client leave.
                async with asyncio.timeout(_ECHO_TIMEOUT):
                    await asyncio.get_running_loop().sock_recv(hold, len(sockets.HOLD))

    def release(self, session_id: str) -> None:
        if hold := self._holds.pop(session_id, None):
            hold.close()

    def release_all(self) -> None:
        for session_id in list(self._holds):
            self.release(session_id)


def _has_ended(hold: socket.socket) -> bool:
    """After its echo an engine sends nothing on a hold, so what can be read is its end."""
    try:
        return not hold.recv(len(sockets.HOLD))
    except BlockingIOError:
        return False
    except OSError:
        return True
