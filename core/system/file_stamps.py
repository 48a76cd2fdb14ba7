"""Tells, without reading a file, whether it has changed and whether git can store it."""

import os
import stat
from pathlib import Path
from typing import Final, NamedTuple

_NS_PER_SECOND: Final = 1_000_000_000
_FINE_TICK_NS: Final = 20_000_000
"""File times come from a coarser clock than ours."""
_COARSE_TICK_NS: Final = 2 * _NS_PER_SECOND
"""Some disks keep only whole seconds, and FAT only every other one."""


class Stamp(NamedTuple):
    """What changes whenever a file does, unless it changes twice in one tick of the clock."""

    size: int
    mode: int
    inode: int
    modified_ns: int
    changed_ns: int

    @property
    def tick_ns(self) -> int:
        """How far the times on the file's disk may lag behind our clock."""
        return _FINE_TICK_NS if self.changed_ns % _NS_PER_SECOND else _COARSE_TICK_NS

    def is_older_than(self, moment_ns: int) -> bool:
        """Whether the file's last change was surely before that moment."""
        return self.changed_ns < moment_ns - self.tick_ns


def stamp_of(status: os.stat_result) -> Stamp:
    """Returns the stamp in a file's status."""
    return Stamp(
        status.st_size, status.st_mode, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
    )


def stamp_if_file(path: str) -> Stamp | None:
    """Returns the stamp of a regular file or a link, and None for anything else."""
    try:
        status = os.lstat(path)
    except OSError:
        return None
    if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
        return stamp_of(status)
    return None


def is_readable(path: str, stamp: Stamp) -> bool:
    """Whether git can read a file, or a link itself."""
    return stat.S_ISLNK(stamp.mode) or os.access(path, os.R_OK)


class StorableFiles:
    """One look at the files under a root. It resolves each of their folders only once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._is_direct = {"": True}

    def stamp(self, name: str) -> Stamp | None:
        """Returns None if the file is gone, special, unreadable or behind a link."""
        path = f"{self._root}/{name}"
        stamp = stamp_if_file(path)
        if stamp is None or not is_readable(path, stamp):
            return None
        folder = name.rpartition("/")[0]
        if folder not in self._is_direct:
            whole = str(self._root / folder)
            self._is_direct[folder] = os.path.realpath(whole) == whole
        return stamp if self._is_direct[folder] else None
