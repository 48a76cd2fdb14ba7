"""Tells whether a session's engine would be started again if it died, or is being so now.

Each reviver (`host/reviver.py`) holds a shared lock on an empty file beside the log. The lock ends
with the process, so it is never stale. This module is loaded before the engine is spawned, so it
imports little.
"""

import fcntl
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Final

_LOCK_NAME: Final = "reviver.lock"
_ATTEMPTS: Final = 3
_RETRY_SECONDS: Final = 0.001


def take_reviver_lock(session_folder: Path) -> int:
    """Returns a descriptor that holds the lock until it is closed. Raises `OSError`."""
    descriptor = os.open(session_folder / _LOCK_NAME, os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH)  # `has_reviver` holds it up for an instant only.
    except OSError:
        os.close(descriptor)
        raise
    return descriptor


def has_reviver(session_folder: Path) -> bool:
    with suppress(OSError), (session_folder / _LOCK_NAME).open("rb") as file:
        # Another process that asks holds the lock for an instant, so one failure proves nothing.
        for _ in range(_ATTEMPTS):
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return False
            time.sleep(_RETRY_SECONDS)
        return True
    return False
