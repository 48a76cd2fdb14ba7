"""The user's files as the tools see them."""

import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.base.encoding import Encoding, decode_text
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.lookalikes import name_lookalikes
from pilothouse.core.base.paths import expand_tilde
from pilothouse.core.base.text import clean
from pilothouse.core.system.near_paths import near_paths, with_real_spaces

MAX_FILE_BYTES: Final = 32 << 20
"""Bytes of the largest file that is loaded whole."""
_MAX_UNSIZED_READ: Final = 1 << 20
"""Bytes that are read from a file that claims to be empty."""


class TextFile(NamedTuple):
    """A file's text as it was loaded, and what is needed to write it back."""

    text: str
    encoding: Encoding
    digest: str
    """A hash of its bytes, which tells whether it has changed since."""


@dataclass(frozen=True)
class Files:
    """Resolves the paths that the model gives, and loads files with errors that it can act on."""

    cwd: Path
    root: Path
    home: Path
    """What `~` means in the session, which need not be this process's home."""
    project: Path | None = None
    """For a worktree: the tree that it stands in for, whose paths mean the same ones in it."""

    def absolute(self, path: str) -> Path:
        """Returns the absolute path without following links."""
        return Path(os.path.normpath(self._from_cwd(path)))

    def resolve(self, path: str) -> Path:
        """Returns the absolute path with every link followed."""
        return Path(os.path.realpath(self._from_cwd(path)))

    def display_path(self, path: Path) -> str:
        """Returns a path for a message: relative if it is under the working folder."""
        if path.is_relative_to(self.cwd):
            path = path.relative_to(self.cwd)
        return clean(str(path))

    def require(self, path: Path) -> None:
        """Raises `ToolError`, with any paths that are like it, unless the path exists."""
        if path.exists():
            return
        near = " or ".join(map(self.display_path, near_paths(path, self.root)))
        hint = f"Did you mean {near}?" if near else "Try glob."
        if names := name_lookalikes(near, missing_from=str(path)):
            hint += f" That name has {names}."
        raise ToolError(f"{self.display_path(path)} does not exist. {hint}")

    def size_of(self, path: Path) -> int:
        """Returns a file's size in bytes. Raises `ToolError` unless it is a regular file."""
        self.require(path)
        name = self.display_path(path)
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{name} is a folder. Name a file in it.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{name} is a device, a pipe or a socket, not a file.")
        return status.st_size

    def load(self, path: Path) -> TextFile:
        """Reads a whole text file. Raises `ToolError` if it is binary or too large."""
        name = self.display_path(path)
        size = self.size_of(path)
        if size > MAX_FILE_BYTES:
            raise ToolError(
                f"{name} is {size >> 20} MB, over the limit of {MAX_FILE_BYTES >> 20} MB for a "
                "change. Work on it with bash."
            )
        data = _read_without_blocking(path, size)
        decoded = decode_text(data)
        if decoded is None:
            raise ToolError(f"{name} is a binary file of {size:,} bytes. Use bash for it.")
        text, encoding = decoded
        return TextFile(text, encoding, digest_of(data))

    def _from_cwd(self, path: str) -> Path:
        full = self.cwd / expand_tilde(path, self.home)
        normal = Path(os.path.normpath(full))
        if self.project and normal.is_relative_to(self.project):
            full = self.root / normal.relative_to(self.project)
        return with_real_spaces(full)


def names_in(folder: Path) -> list[str]:
    """Returns a folder's names in order, each on one line. A folder's ends in a slash."""
    with os.scandir(folder) as entries:
        # Not `entry.is_dir`, which raises for a link that loops.
        names = [entry.name + ("/" if os.path.isdir(entry) else "") for entry in entries]  # noqa: PTH112
    return sorted(clean(name).replace("\n", "\\n") for name in names)


def digest_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def _read_without_blocking(path: Path, size: int) -> bytes:
    # Some files of the kernel's claim to be empty, and then block or never end.
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    with os.fdopen(descriptor, "rb") as file:
        data = file.read() if size else file.read(_MAX_UNSIZED_READ)
    return data or b""  # A read that would have blocked gives None.
