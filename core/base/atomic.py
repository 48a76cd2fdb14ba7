"""Replaces a file so that a crash or a full disk leaves either the old one or the new one."""

import errno
import glob
import os
import secrets
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import Final

_NEW: Final = ".pilothouse-new"
_OLD: Final = ".pilothouse-old"
_SAME_MOMENT: Final = 5.0


def replace_file(path: Path, data: bytes, *, new_mode: int = 0o666) -> None:
    path = Path(os.path.realpath(path))
    if blocker := next((folder for folder in path.parents if folder.is_file()), None):
        raise NotADirectoryError(errno.ENOTDIR, "A file is in the way of a folder", str(blocker))
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    if old and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    draft = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}{_NEW}")
    try:
        _write_new(draft, data, 0o600 if old else new_mode)
        if not _renamed(draft, path, old):
            draft.unlink()
            _write_in_place(path, data, draft)
    finally:
        draft.unlink(missing_ok=True)


def _renamed(draft: Path, path: Path, old: os.stat_result | None) -> bool:
    """False where that would part the file from its other names, its owner or its mount."""
    if old and old.st_nlink > 1:
        return False
    try:
        if old:
            os.chown(draft, old.st_uid, old.st_gid)
            with suppress(OSError):
                shutil.copystat(path, draft)  # For its extended attributes.
            draft.chmod(stat.S_IMODE(old.st_mode))
            os.utime(draft)
        draft.replace(path)
    except OSError as error:
        if old and error.errno in (errno.EPERM, errno.EBUSY, errno.EXDEV, errno.EINVAL):
            return False
        raise
    return True


def _write_new(path: Path, data: bytes, mode: int) -> None:
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _write_in_place(path: Path, data: bytes, draft: Path) -> None:
    before, copy = path.read_bytes(), draft.with_suffix(_OLD)
    _write_new(draft, before, 0o600)
    draft.replace(copy)  # So that a copy by this name is always a whole one.
    try:
        _overwrite(path, data)
    except OSError:
        _overwrite(path, before)
        copy.unlink()
        raise
    copy.unlink()


def _overwrite(path: Path, data: bytes) -> None:
    # Not emptied first, so that the old contents still have room if the disk fills.
    with path.open("r+b", buffering=0) as file:
        rest = memoryview(data)
        while rest:
            rest = rest[file.write(rest) :]
        file.truncate()
        os.fsync(file.fileno())


def recover(path: Path) -> str | None:
    """Clears up after a crash in `replace_file`. Returns what the person should know."""
    stem = f".{glob.escape(path.name[:40])}.????????"
    for draft in path.parent.glob(stem + _NEW):
        draft.unlink()
    for copy in path.parent.glob(stem + _OLD):
        if not path.exists() or path.stat().st_mtime > copy.stat().st_mtime + _SAME_MOMENT:
            return f"A write to {path} was cut off, and it has changed since. It used to be {copy}."
        _overwrite(path, copy.read_bytes())
        copy.unlink()
        return f"A write to {path} was cut off. Its earlier contents are put back."
    return None


def make_private(folder: Path) -> None:
    """Makes a folder, and each missing one above it, for the user alone."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(mode=0o700, exist_ok=True)
