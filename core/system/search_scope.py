"""Works out which files a search of a folder covers, and what it passes over.

- A walk heeds git's ignore rules, and follows no link.
- A file that git tracks is covered, whatever the rules say.
- A folder that is itself ignored was named on purpose, so no rule applies inside it.
- A link to a file is covered. A link to a folder is not, since it can lead anywhere or in a circle.
- What is passed over is kept by name, so that "no matches" never hides it.
"""

import asyncio
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from pilothouse.core.base.text import first_few
from pilothouse.core.system import plain_search
from pilothouse.core.system.file_index import folders_of
from pilothouse.core.system.generated import is_generated_file
from pilothouse.core.system.search import tracked_besides, walk_files
from pilothouse.core.system.shell import Shell

_MAX_NAMED: Final = 8
_CACHE_SUFFIXES: Final = ("cache", "cache__")


@dataclass
class SearchScope:
    """What is under one folder. Names are relative to it."""

    folder: Path
    unfiltered: bool
    """The ignore rules are lifted."""
    walked: list[str]
    tracked: list[str]
    """Those that the walk missed."""
    file_links: list[str] = field(default_factory=list)
    folder_links: list[str] = field(default_factory=list)
    ignored_files: list[str] = field(default_factory=list)
    ignored_folders: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[str]:
        return [*self.walked, *self.tracked, *self.file_links]

    def skipped_note(
        self, is_wanted: Callable[[str], bool], shown: Callable[[Path], str], *, found_any: bool
    ) -> str:
        """Names what was passed over. After a match, that is only what nobody would expect."""

        def listed(names: Iterable[str]) -> str:
            in_order = sorted(names, key=lambda name: (name.rstrip("/").count("/"), name))
            # Only those that are named are worth the cost of `shown`.
            named = [shown(self.folder / name) for name in in_order[:_MAX_NAMED]]
            return first_few(named + in_order[_MAX_NAMED:], _MAX_NAMED)

        kinds = []
        links = [name for name in self.folder_links if not found_any or self._leads_out(name)]
        if links:
            kinds.append(f"links to folders: {listed(links)}")
        ignored = [*self.ignored_folders, *filter(is_wanted, self.ignored_files)]
        if ignored and not found_any:
            kinds.append(f"ignored by git: {listed(ignored)}")
        if not kinds:
            return ""
        return f"[Skipped unless you name them; {'; '.join(kinds)}]"

    def _leads_out(self, link: str) -> bool:
        return not Path(os.path.realpath(self.folder / link)).is_relative_to(self.folder)


async def find_scope(shell: Shell, folder: Path) -> SearchScope:
    unfiltered = await asyncio.to_thread(plain_search.is_ignored_folder, folder)
    walked = await walk_files(shell, folder, unfiltered=unfiltered)
    tracked = [] if unfiltered else await tracked_besides(shell, folder, walked)
    scope = SearchScope(folder, unfiltered, walked, tracked)
    await asyncio.to_thread(_Survey(scope).run)
    return scope


class _Survey:
    """Fills in a scope's links and ignored names, of which a walk says nothing."""

    def __init__(self, scope: SearchScope) -> None:
        self._scope = scope
        self._files = {*scope.walked, *scope.tracked}
        self._folders = folders_of(scope.walked)
        self._rules: dict[Path, plain_search.IgnoreRules] = {}

    def run(self) -> None:
        prefixes = ["", *self._folders]
        while prefixes:
            prefix = prefixes.pop()
            for entry in _entries(f"{self._scope.folder}/{prefix}"):
                name = prefix + entry.name
                if name in self._files or f"{name}/" in self._folders or entry.name == ".git":
                    continue
                with suppress(OSError):
                    prefixes += self._classify(name, entry)

    def _classify(self, name: str, entry: os.DirEntry[str]) -> list[str]:
        """Returns the folder, if the entry is one that may still hold links."""
        scope = self._scope
        if entry.is_file():
            if entry.is_symlink() and not self._is_ignored(name, is_folder=False):
                scope.file_links.append(name)
            elif not is_generated_file(entry.name):
                scope.ignored_files.append(name)
        elif entry.is_dir() and not entry.name.endswith(_CACHE_SUFFIXES):
            if self._is_ignored(name, is_folder=True):
                scope.ignored_folders.append(name)
            elif entry.is_symlink():
                scope.folder_links.append(name)
            elif any(child.is_file(follow_symlinks=False) for child in _entries(entry.path)):
                scope.ignored_folders.append(name)  # The walk took none of its files.
            else:
                return [f"{name}/"]
        return []

    def _is_ignored(self, name: str, *, is_folder: bool) -> bool:
        if self._scope.unfiltered:
            return False
        path = self._scope.folder / name
        return plain_search.is_ignored(path, self._rules_in(path.parent), is_folder=is_folder)

    def _rules_in(self, folder: Path) -> plain_search.IgnoreRules:
        if folder not in self._rules:
            if folder == self._scope.folder:
                inherited = plain_search.inherited_ignore_rules(folder)
            else:
                inherited = self._rules_in(folder.parent)
            self._rules[folder] = inherited + plain_search.read_ignore_rules(folder)
        return self._rules[folder]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return list(entries)
    return []
