"""Tells whether a session's engine would be started again if it died, or is being so now.

Each reviver (`host/reviver.py`) holds a shared lock on an empty file beside the log. The lock ends
with the process, so it is never stale. This module is loaded before the engine is spawned, so it
imports little.
"""

import fcntl
import os
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.locks import try_lock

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
        return not try_lock(file.fileno(), _ATTEMPTS, _RETRY_SECONDS)
    return False
