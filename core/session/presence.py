"""Says which sessions are live in a working tree, even those that have no log yet.

Each holds a lock on a file that is named after that tree. The lock ends with the process,
however that ends. A failure to take it never stops a session.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.path_key import path_key
from pilothouse.core.session.log import has_writer
from pilothouse.core.settings.home import Home


class LiveMark:
    """One session's mark in the tree at `root`, until it is closed."""

    def __init__(self, home: Home, root: Path, session: str) -> None:
        self._file = home.live / f"{path_key(root)}.{session}"
        self._descriptor: int | None = None
        with suppress(OSError):
            make_private(home.live)
            # It gets its name only once it is locked, so nobody takes it for a dead session's.
            unlocked = home.live / f"new.{session}"
            self._descriptor = os.open(unlocked, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            unlocked.replace(self._file)

    def close(self) -> None:
        if self._descriptor is not None:
            with suppress(OSError):
                self._file.unlink()
            os.close(self._descriptor)
            self._descriptor = None


def live_sessions(home: Home, root: Path) -> list[str]:
    """Returns the ids of the sessions that work in the tree at `root`, oldest first."""
    sessions = []
    with suppress(OSError):
        for file in sorted(home.live.glob(f"{path_key(root)}.*")):
            if has_writer(file):
                sessions.append(file.name.partition(".")[2])
            else:
                file.unlink(missing_ok=True)
    return sessions
