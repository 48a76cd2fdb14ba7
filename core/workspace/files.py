"""The user's files as the tools see them."""

import difflib
import hashlib
import os
import stat
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from pilothouse.core.errors import ToolError
from pilothouse.core.text import clean
from pilothouse.core.workspace.atomic import replace_file
from pilothouse.core.workspace.encoding import Encoding, decode_text

LARGEST_FILE: Final = 32 << 20


@dataclass(frozen=True)
class TextFile:
    text: str
    encoding: Encoding
    digest: bytes


@dataclass
class Files:
    cwd: Path
    root: Path
    _seen: dict[Path, bytes] = field(default_factory=dict)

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

    def load(self, path: Path) -> TextFile:
        self.require(path)
        name, status = self.shown(path), path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise ToolError(f"{name} is a folder. List its files with glob.")
        if not stat.S_ISREG(status.st_mode):
            raise ToolError(f"{name} is a device, a pipe or a socket, not a file.")
        if status.st_size > LARGEST_FILE:
            raise ToolError(
                f"{name} is {status.st_size >> 20} MB, over the limit of {LARGEST_FILE >> 20} MB. "
                "Search it with grep, or work on it with bash."
            )
        data = path.read_bytes()
        if (decoded := decode_text(data)) is None:
            raise ToolError(f"{name} is a binary file of {len(data):,} bytes. Use bash for it.")
        return TextFile(*decoded, _digest(data))

    def mark_seen(self, path: Path, file: TextFile) -> None:
        self._seen[path] = file.digest

    def changed_since_seen(self, path: Path, file: TextFile) -> bool:
        return self._seen.get(path, file.digest) != file.digest

    def save(self, path: Path, data: bytes, *, seen: bool = True) -> None:
        """`seen` says that the model knows all that the file now holds."""
        replace_file(path, data)
        if seen:
            self._seen[path] = _digest(data)


def _digest(data: bytes) -> bytes:
    return hashlib.blake2b(data, digest_size=16).digest()
