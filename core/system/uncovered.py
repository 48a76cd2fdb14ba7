"""Finds examples of files that no checkpoint holds and no tool can make again."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.system.file_stamps import stamp_if_file
from pilothouse.core.system.ignored_files import IgnoredFiles
from pilothouse.core.system.letter_case import Spellings

MAX_EXAMPLES: Final = 5
SEARCH_SECONDS: Final = 3.0


class Coverage(NamedTuple):
    """What the latest checkpoint holds of a working tree."""

    root: Path
    holds: Callable[[str], bool]
    """Takes a path that is relative to the root."""
    ignored: IgnoredFiles

    def examples_beyond(self, paths: Iterable[Path]) -> list[Path]:
        """Searches at and below the paths, shallow files first. It belongs in a thread."""
        return list(map(Path, islice(self._search(paths), MAX_EXAMPLES)))

    def _search(self, paths: Iterable[Path]) -> Iterator[str]:
        deadline = time.monotonic() + SEARCH_SECONDS
        folders: deque[str] = deque()
        for path in dict.fromkeys(map(str, paths)):
            if Path(path).is_dir() and not Path(path).is_symlink():
                folders.append(path)
            elif self._is_at_risk(path):
                yield path
        seen = set()
        while folders:
            folder = folders.popleft()
            if folder in seen or self._can_be_regenerated(f"{folder}/"):
                continue
            seen.add(folder)
            for child in _children(folder):
                if time.monotonic() > deadline:
                    yield folder  # What was not searched cannot be vouched for.
                    return
                if child.is_dir(follow_symlinks=False):
                    folders.append(child.path)
                elif self._is_at_risk(child.path):
                    yield child.path

    def _is_at_risk(self, path: str) -> bool:
        name = self._relative(path)
        if name and self.holds(name):
            return False
        # A device, a socket or a pipe has no contents to lose.
        return stamp_if_file(path) is not None and not self._can_be_regenerated(path)

    def _can_be_regenerated(self, path: str) -> bool:
        return self.ignored.can_be_regenerated(self._relative(path))

    def _relative(self, path: str) -> str:
        """Returns an empty text for a path that is not below the root."""
        prefix = str(self.root).removesuffix("/") + "/"
        return path.removeprefix(prefix) if path.startswith(prefix) else ""


def locate(paths: Iterable[Path], root: Path) -> list[Path]:
    """Returns the paths that exist, each by its real folder and spelling. A last link stays one."""
    spellings = Spellings()
    real_root = spellings.of(root)
    located = []
    for path in filter(os.path.lexists, paths):
        folder = Path(os.path.realpath(path.parent))
        real = spellings.of(Path(os.path.normpath(folder / path.name)))
        if real.is_relative_to(real_root):
            real = root / real.relative_to(real_root)
        located.append(real)
    return located


def _children(folder: str) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as children:
        yield from children
