"""Replaces a file so that a crash or a full disk leaves either the old one or the new one.

The new contents go to a temporary file beside the target, which is then renamed over it. Where a
rename would part the file from its hard links, its owner or its mount, it is written in place:

1. The old contents are copied to a backup beside it.
2. The file is overwritten. If that fails, the old contents are written back.
3. The backup is removed.

So a backup that is still there means that a write was cut off, and `recover` puts it back.
"""

import errno
import glob
import os
import secrets
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

_TEMPORARY_SUFFIX: Final = ".pilothouse-new"
_BACKUP_SUFFIX: Final = ".pilothouse-old"
_NAME_PREFIX_LENGTH: Final = 40
"""Only so much of a file's name goes into its temporary name, which must not be too long."""
_RANDOM_BYTES: Final = 4
_SAME_WRITE_SECONDS: Final = 5.0
"""A file that was changed this soon after its backup was made was changed by the same write."""
_CANNOT_RENAME: Final = (errno.EPERM, errno.EBUSY, errno.EXDEV, errno.EINVAL)


def replace_file(
    path: Path, data: bytes, *, new_mode: int = 0o666, keep_old_as: Path | None = None
) -> None:
    """Writes `data` to `path`, following links. `new_mode` is for a file that does not exist.

    Where it can, it leaves the old file at `keep_old_as`, so that a rename can bring it back.
    """
    path = Path(os.path.realpath(path))
    _make_parent_folders(path)
    old_status = path.stat() if path.exists() else None
    if old_status and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    temporary = _temporary_beside(path)
    try:
        _create_file(temporary, data, 0o600 if old_status else new_mode)
        if keep_old_as and old_status:
            with suppress(OSError):
                keep_old_as.hardlink_to(path)
        if not _try_rename(temporary, path, old_status):
            temporary.unlink()
            if keep_old_as:
                keep_old_as.unlink(missing_ok=True)  # It would be overwritten too.
            _write_in_place(path, data, temporary)
    finally:
        temporary.unlink(missing_ok=True)


def require_creatable(path: Path) -> None:
    """Raises the `OSError` that `create_whole` would, as far as that can be told beforehand."""
    with suppress(FileNotFoundError):
        path.lstat()
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
    temporary = _temporary_beside(path)
    temporary.touch(exist_ok=False)
    temporary.unlink()


def create_whole(path: Path, pieces: Iterable[str]) -> None:
    """Writes a new text file, which appears only once it is whole. It never replaces one."""
    temporary = _temporary_beside(path)
    try:
        with temporary.open("x", encoding="utf-8") as file:
            file.writelines(pieces)
            file.flush()
            os.fsync(file.fileno())
        try:
            path.hardlink_to(temporary)  # Unlike a rename, this fails if the name is taken.
        except OSError:
            path.touch(exist_ok=False)  # On a disk with no links, an empty file claims the name.
            temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def replace_cache(path: Path, data: bytes) -> None:
    """Writes a private file that can be made again. It makes no folder, and waits for no disk."""
    temporary = _temporary_beside(path)
    try:
        descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def replace_with_link(path: Path, target: str) -> None:
    """Makes `path` a symbolic link, in one step."""
    _make_parent_folders(path)
    temporary = _temporary_beside(path)
    try:
        temporary.symlink_to(target)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def recover(path: Path) -> str | None:
    """Clears up after a crash in `replace_file`. Returns what the person should know."""
    prefix = glob.escape(path.name[:_NAME_PREFIX_LENGTH])
    random_part = "??" * _RANDOM_BYTES
    stem = f".{prefix}.{random_part}"
    for temporary in path.parent.glob(stem + _TEMPORARY_SUFFIX):
        temporary.unlink()
    backup = next(path.parent.glob(stem + _BACKUP_SUFFIX), None)
    if backup is None:
        return None
    if not path.exists() or path.stat().st_mtime > backup.stat().st_mtime + _SAME_WRITE_SECONDS:
        return f"A write to {path} was cut off, and it has changed since. It used to be {backup}."
    backup.touch()  # If this is cut off too, it must not pass for someone's later change.
    _overwrite(path, backup.read_bytes())
    backup.unlink()
    return f"A write to {path} was cut off. Its earlier contents are put back."


def make_private(folder: Path) -> None:
    """Makes a folder, and each missing one above it, for the user alone."""
    missing = [path for path in (folder, *folder.parents) if not path.exists()]
    for path in reversed(missing):
        path.mkdir(mode=0o700, exist_ok=True)


def _temporary_beside(path: Path) -> Path:
    prefix = path.name[:_NAME_PREFIX_LENGTH]
    return path.with_name(f".{prefix}.{secrets.token_hex(_RANDOM_BYTES)}{_TEMPORARY_SUFFIX}")


def _make_parent_folders(path: Path) -> None:
    for parent in path.parents:
        if parent.is_file():
            raise NotADirectoryError(errno.ENOTDIR, "A file is in the way of a folder", str(parent))
    path.parent.mkdir(parents=True, exist_ok=True)


def _try_rename(temporary: Path, path: Path, old_status: os.stat_result | None) -> bool:
    """Returns False where a rename would part the file from its hard links, owner or mount."""
    if old_status and old_status.st_nlink > 1:
        return False
    try:
        if old_status:
            _copy_metadata(path, old_status, temporary)
        temporary.replace(path)
    except OSError as error:
        if old_status and error.errno in _CANNOT_RENAME:
            return False
        raise
    return True


def _copy_metadata(source: Path, status: os.stat_result, target: Path) -> None:
    os.chown(target, status.st_uid, status.st_gid)
    with suppress(OSError):
        shutil.copystat(source, target)  # For its extended attributes.
    target.chmod(stat.S_IMODE(status.st_mode))
    os.utime(target)  # `copystat` also copied the old times.


def _create_file(path: Path, data: bytes, mode: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _write_in_place(path: Path, data: bytes, temporary: Path) -> None:
    old_data = path.read_bytes()
    backup = temporary.with_suffix(_BACKUP_SUFFIX)
    _create_file(temporary, old_data, 0o600)
    temporary.replace(backup)  # So that a file with a backup's name is always a whole one.
    try:
        _overwrite(path, data)
    except OSError:
        _overwrite(path, old_data)
        backup.unlink()
        raise
    backup.unlink()


def _overwrite(path: Path, data: bytes) -> None:
    # Not emptied first, so that the old contents still have room if the disk fills.
    with path.open("r+b", buffering=0) as file:
        unwritten = memoryview(data)
        while unwritten:
            written = file.write(unwritten)
            unwritten = unwritten[written:]
        file.truncate()
        os.fsync(file.fileno())
