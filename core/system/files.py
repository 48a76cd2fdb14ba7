"""The user's files as the tools see them."""

import difflib
import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.encoding import Encoding, decode_text
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import clean

LARGEST_FILE: Final = 32 << 20


@dataclass(frozen=True)
class TextFile:
    text: str
    encoding: Encoding
    digest: str


@dataclass(frozen=True)
class Files:
    cwd: Path
    root: Path

    def as_written(self, path: str) -> Path:
        return Path(os.path.normpath(self.cwd / os.path.expanduser(path)))  # noqa: PTH111

    def resolve(self, path: str) -> Path:
        return Path(os.path.realpath(self.cwd / os.path.expanduser(path)))  # noqa: PTH111

    def shown(self, path: Path) -> str:
        return clean(str(path.relative_to(self.cwd) if path.is_relative_to(self.cwd) else path))

    def require(self, path: Path) -> None:
        if not path.exists():
            names = [child.name for child in path.parent.iterdir()] if path.parent.is_dir() else []
            near = difflib.get_close_matches(path.name, names[:5000], n=1)
            hint = f"Did you mean {self.shown(path.parent / near[0])}?" if near else "Try glob."
            raise ToolError(f"{self.shown(path)} does not exist. {hint}")

    def size_of(self, path: Path) -> int:
        """Raises unless it is a regular file."""
        self.require(path)
        name, status = self.shown(path), path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{name} is a folder. List its files with glob.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{name} is a device, a pipe or a socket, not a file.")
        return status.st_size

    def load(self, path: Path) -> TextFile:
        name = self.shown(path)
        if (size := self.size_of(path)) > LARGEST_FILE:
            raise ToolError(
                f"{name} is {size >> 20} MB, over the limit of {LARGEST_FILE >> 20} MB for a "
                "change. Work on it with bash."
            )
        # Some files of the kernel's claim to be empty, and then block or never end.
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:  # noqa: PTH123
            data = (file.read() if size else file.read(1 << 20)) or b""
        if (decoded := decode_text(data)) is None:
            raise ToolError(f"{name} is a binary file of {size:,} bytes. Use bash for it.")
        return TextFile(*decoded, digest_of(data))


def digest_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=12).hexdigest()
