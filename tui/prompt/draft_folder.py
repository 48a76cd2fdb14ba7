"""The folder in which one open session keeps its typed text: `drafts/ID` in Pilothouse's home.

- It holds `typed.json`, a file `lock`, and under `editor` what is open in the person's editor.
- Only whoever has the lock changes the folder. The lock ends with its process, however that ends,
  so a folder that can be locked belongs to no running workbench.
- `typed.json` is replaced by a rename. It is always whole, and can be read without the lock.
- A draft may hold a secret, so the folder and its files are for the user alone.
"""

import fcntl
import json
import os
import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Final

from pilothouse.tui.prompt.typed_text import VERSION, TypedText

_ID_BYTES: Final = 8


class NewerFormat(Exception):
    """The file was written by a later release, and must be left as it is."""


class DraftFolder:
    """Reads, writes and locks one folder of typed text."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = path / "typed.json"
        self.editor_folder = path / "editor"
        self._lock: int | None = None

    @classmethod
    def create(cls, drafts: Path) -> "DraftFolder":
        """Returns a new folder, locked. Raises `OSError`."""
        from pilothouse.core.base.atomic import make_private

        folder = cls(drafts / os.urandom(_ID_BYTES).hex())
        make_private(folder.path)
        try:
            folder._take_lock()
        except OSError:
            folder.remove()
            raise
        return folder

    def try_lock(self) -> bool:
        """Returns False if a running workbench has the folder, or if it is gone."""
        try:
            self._take_lock()
        except OSError:
            return False
        return True

    def is_in_use(self) -> bool:
        if not self.try_lock():
            return True
        self.unlock()
        return False

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def read(self) -> TypedText:
        """Raises `OSError`, `NewerFormat`, or `ValueError` if the file is damaged."""
        from pydantic import TypeAdapter

        fields = json.loads(self.file.read_bytes())
        version = fields.get("version") if isinstance(fields, dict) else None
        if isinstance(version, int) and version > VERSION:
            raise NewerFormat
        return TypeAdapter(TypedText).validate_python(fields)

    def stage(self, typed: TypedText, *, sync: bool) -> Path:
        """Writes a file that is ready to be renamed to `file`. Raises `OSError`."""
        data = json.dumps({"version": VERSION, **asdict(typed)}).encode()
        staged = self.path / f"{os.urandom(_ID_BYTES).hex()}.new"
        try:
            with open(staged, "xb", opener=_open_privately) as file:
                file.write(data)
                file.flush()
                if sync:
                    os.fsync(file.fileno())
        except OSError:
            staged.unlink(missing_ok=True)
            raise
        return staged

    def remove(self) -> None:
        # The text goes first, so that a crash in between cannot bring it back twice.
        with suppress(OSError):
            self.file.unlink()
        shutil.rmtree(self.path, ignore_errors=True)
        self.unlock()

    def _take_lock(self) -> None:
        descriptor = _open_privately(self.path / "lock", os.O_RDWR | os.O_CREAT)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            os.close(descriptor)
            raise
        self._lock = descriptor


def _open_privately(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)
