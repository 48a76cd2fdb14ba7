"""The working folder's files by name, for completing a mention."""

import asyncio
import time
from contextlib import suppress
from typing import Final

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.fuzzy import FuzzyFinder
from pilothouse.core.base.text import clean
from pilothouse.core.system.search import list_files
from pilothouse.core.system.shell import Shell

REFRESH_AFTER_IDLE_SECONDS: Final = 5.0
MAX_RESULTS: Final = 30


class FileIndex:
    """A cached list of the files and folders under the working folder, with a fuzzy search."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._paths: list[str] = []
        self._finder = FuzzyFinder([])
        self._last_used = -REFRESH_AFTER_IDLE_SECONDS
        self._lock = asyncio.Lock()

    async def find(self, query: str) -> list[str]:
        """Returns the paths that match best. A folder's ends in a slash."""
        async with self._lock:
            # The files are listed again after a pause, so never between two keys of one name.
            if time.monotonic() - self._last_used >= REFRESH_AFTER_IDLE_SECONDS:
                await self._refresh()
            self._last_used = time.monotonic()
        return [clean(self._paths[index]) for index in self._finder.find(query, MAX_RESULTS)]

    async def _refresh(self) -> None:
        """Keeps the old list if the files cannot be listed."""
        with suppress(ToolError):
            files = await list_files(self._shell, self._shell.cwd)
            self._paths, self._finder = await asyncio.to_thread(_build_index, files)


def _build_index(files: list[str]) -> tuple[list[str], FuzzyFinder]:
    # Shortest first, because of two equal matches the finder prefers the earlier.
    paths = sorted([*files, *folders_of(files)], key=lambda path: (len(path), path))
    return paths, FuzzyFinder(paths, paths=True)


def folders_of(files: list[str]) -> set[str]:
    """Returns every folder above these files, each ending in a slash."""
    folders: set[str] = set()
    for file in files:
        parent, _, _ = file.rpartition("/")
        while parent and f"{parent}/" not in folders:
            folders.add(f"{parent}/")
            parent, _, _ = parent.rpartition("/")
    return folders
