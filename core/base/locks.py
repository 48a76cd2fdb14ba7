"""Lets processes take turns at a file that each of them reads, changes and writes."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(lock_path: Path) -> Iterator[None]:
    """Waits for the lock, and holds it. Raises `OSError`."""
    lock_path.touch(0o600)
    with lock_path.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
