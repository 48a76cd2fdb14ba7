"""Locks on files, by which processes take turns. A lock ends with its process."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(lock_path: Path) -> Iterator[None]:
    """Waits for the lock, and holds it. Raises `OSError`."""
    lock_path.touch(0o600)
    with lock_path.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def try_lock(descriptor: int, attempts: int, pause_seconds: float) -> bool:
    """Takes an exclusive lock, unless another process keeps it. Raises `OSError`.

    One that only asks who has the lock holds it for an instant, so one failure proves nothing.
    """
    for _ in range(attempts):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(pause_seconds)
    return False
