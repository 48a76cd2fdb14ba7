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

FRESH_FOR: Final = 5.0
MOST_FOUND: Final = 30


class FileIndex:
    def __init__(self, shell: Shell) -> None:
        self._shell, self._names, self._finder = shell, list[str](), FuzzyFinder([])
        self._last_used = -FRESH_FOR
        self._one_at_a_time = asyncio.Lock()

    async def find(self, query: str) -> list[str]:
        """The files are listed again after a pause, so never between two keys of one name."""
        async with self._one_at_a_time:
            if time.monotonic() - self._last_used >= FRESH_FOR:
                with suppress(ToolError):
                    names = await list_files(self._shell, self._shell.cwd)
                    self._names, self._finder = await asyncio.to_thread(_with_folders, names)
            self._last_used = time.monotonic()
        return [clean(self._names[index]) for index in self._finder.find(query, MOST_FOUND)]


def _with_folders(names: list[str]) -> tuple[list[str], FuzzyFinder]:
    folders: set[str] = set()
    for name in names:
        while (name := name.rpartition("/")[0]) and f"{name}/" not in folders:
            folders.add(f"{name}/")
    names = sorted([*names, *folders], key=lambda name: (len(name), name))
    return names, FuzzyFinder(names, paths=True)
