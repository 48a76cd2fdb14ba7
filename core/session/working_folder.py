"""Notices that the folder in which a session works has been moved, deleted or replaced.

The root is held open. That tells it from another folder at the same path, since its inode cannot be
used again, and lets the system say where it has gone. A working folder below the root need only
exist, because switching branches may remove it and make it again.
"""

import fcntl
import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import HaltError, UserError
from pilothouse.core.base.text import clean
from pilothouse.core.session.store import note_move
from pilothouse.core.system.repository import find_root

_LONGEST_MACOS_PATH: Final = 1024


class WorkingFolder:
    """The folder of the session whose log is at `log`, as it was when the session opened."""

    def __init__(self, cwd: Path, log: Path) -> None:
        self._cwd = cwd
        self._root = find_root(cwd)
        self._log = log
        # Linux can hold a folder that we may enter but not list.
        flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY
        try:
            self._descriptors = {path: os.open(path, flags) for path in {self._root, cwd}}
        except OSError as error:
            raise UserError(f"Cannot open {cwd}: {error.strerror}. Change to another.") from None
        self._root_status = os.fstat(self._descriptors[self._root])

    @property
    def is_in_place(self) -> bool:
        with suppress(OSError):
            return os.path.samestat(self._root.stat(), self._root_status) and self._cwd.is_dir()
        return False

    def require_in_place(self) -> None:
        """Raises `HaltError`, with how to go on."""
        if self.is_in_place:
            return
        resume = f"pilothouse --resume {self._log.parent.name}"
        if new_place := self._new_place():
            note_move(self._log, new_place)
            change = f"moved to {new_place}"
            next_step = (
                f"Move it back, or quit and run: cd {shlex.quote(str(new_place))} && {resume}"
            )
        else:
            is_replaced = os.path.lexists(self._cwd)
            change = "replaced by another" if is_replaced else "deleted, or moved to another disk"
            next_step = f"Quit, change to the folder that you want, and run: {resume}"
        raise HaltError(clean(f"The working folder {self._cwd} was {change}. {next_step}"))

    def close(self) -> None:
        while self._descriptors:
            _, descriptor = self._descriptors.popitem()
            os.close(descriptor)

    def _new_place(self) -> Path | None:
        with suppress(OSError, KeyError):
            descriptor = self._descriptors[self._cwd]
            path = _path_of(descriptor)
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return path
        return None


def _path_of(descriptor: int) -> Path:
    if sys.platform == "darwin":
        path = fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(_LONGEST_MACOS_PATH))
        return Path(os.fsdecode(path.rstrip(b"\0")))
    return Path(f"/proc/self/fd/{descriptor}").readlink()
