"""Folders that are thrown away after use, even if Pilothouse is killed first.

A folder in use is locked with `flock`, which ends with the process that holds it. So a folder that
can be locked was left behind, and whoever next makes one beside it sweeps it away.

Removing a large tree takes seconds, and neither Esc nor an exit may wait for that. So a process of
its own does it, and inherits the lock until it is done.
"""

import fcntl
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Final

_PREFIX: Final = "tmp-"
# `find` opens up each folder before it enters it, since overlayfs leaves one with mode 000 and Go's
# are read-only. It follows no link, and leaves the modes of files, which may be hard links.
_REMOVE_SCRIPT: Final = r"""
{ rm -rf "$1" || { find "$1" -type d ! -perm -700 -exec chmod u+rwx {} \; ; rm -rf "$1"; }; } &
"""


@contextmanager
def throwaway_folder(parent: Path) -> Iterator[Path]:
    """Gives a new, private folder in `parent`, and starts to remove it when the block ends."""
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _opened(parent) as parent_lock:
        # Or another process could sweep the new folder away before it is locked.
        fcntl.flock(parent_lock, fcntl.LOCK_EX)
        _sweep(parent)
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent))
        lock = os.open(folder, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
    try:
        yield folder
    finally:
        _start_removing(folder, lock)
        os.close(lock)


def _sweep(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), _opened(folder) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _start_removing(folder, lock)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _start_removing(folder: Path, lock: int) -> None:
    """Returns at once. If the removal fails, the next sweep tries again."""
    with suppress(OSError):
        subprocess.run(
            ["/bin/sh", "-c", _REMOVE_SCRIPT, "pilothouse-remove", folder],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": f"{os.defpath}{os.pathsep}/run/current-system/sw/bin"},  # Also NixOS's.
            cwd="/",
            pass_fds=(lock,),
            start_new_session=True,
            check=False,
        )
