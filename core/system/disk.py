"""Measures and removes files and folders. Nothing here follows a link."""

import os
import stat
from collections.abc import Iterator, Set
from contextlib import suppress
from pathlib import Path


def entries_in(folder: Path) -> list[Path]:
    """Returns what a folder holds, by name. One that is missing, or is a link, holds nothing."""
    try:
        return [] if folder.is_symlink() else sorted(folder.iterdir())
    except OSError:
        return []


def is_real_folder(path: Path) -> bool:
    try:
        return stat.S_ISDIR(path.lstat().st_mode)
    except OSError:
        return False


def size_of(path: Path, keeping: Set[Path] = frozenset()) -> int:
    """Returns the bytes in the files that `remove` would remove."""
    statuses = _statuses(path, keeping)
    return sum(status.st_size for status in statuses if not stat.S_ISDIR(status.st_mode))


def last_change(path: Path) -> float:
    """Returns when a file, or any file in a folder, was last written."""
    statuses = list(_statuses(path, frozenset()))
    # A folder's own time moves whenever a lock is made in it, so it counts only if it is empty.
    files = [status for status in statuses if not stat.S_ISDIR(status.st_mode)]
    return max((status.st_mtime for status in files or statuses), default=0.0)


def remove(path: Path, keeping: Set[Path] = frozenset()) -> None:
    """Removes a file, a link or a folder, but for the paths in `keeping`. Raises `OSError`."""
    if path in keeping:
        return
    with suppress(FileNotFoundError):
        if not is_real_folder(path):
            path.unlink()
            return
        if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
            path.chmod(stat.S_IRWXU)  # Go's caches are read-only, and overlayfs leaves mode 000.
        for entry in list(path.iterdir()):
            remove(entry, keeping)
        if not keeping or not entries_in(path):
            path.rmdir()


def _statuses(top: Path, keeping: Set[Path]) -> Iterator[os.stat_result]:
    waiting = [top]
    while waiting:
        path = waiting.pop()
        if path in keeping:
            continue
        with suppress(OSError):
            status = path.lstat()
            yield status
            if stat.S_ISDIR(status.st_mode):
                waiting += path.iterdir()
