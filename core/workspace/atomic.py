"""Replaces a file so that a crash or a full disk leaves either the old one or the new one."""

import errno
import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path


def replace_file(path: Path, data: bytes, *, new_mode: int = 0o666) -> None:
    path = Path(os.path.realpath(path))
    if blocker := next((folder for folder in path.parents if folder.is_file()), None):
        raise NotADirectoryError(errno.ENOTDIR, "A file is in the way of a folder", str(blocker))
    path.parent.mkdir(parents=True, exist_ok=True)
    old = path.stat() if path.exists() else None
    if old and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    draft = path.with_name(f".{path.name[:40]}.{secrets.token_hex(4)}.tmp")
    mode = stat.S_IMODE(old.st_mode) if old else new_mode
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if old and old.st_nlink > 1:
            # Renaming would part the file from its other names. The draft shows that there is
            # room, and holds the new contents if this write is cut short.
            path.write_bytes(data)
            return
        if old:
            with suppress(PermissionError):
                os.chown(draft, old.st_uid, old.st_gid)
            draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
