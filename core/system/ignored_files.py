"""Chooses which of the files that git ignores are worth a checkpoint.

They are all those that no tool can make again, as far as the caps allow. A cap never fails the
choice. The files are put in groups: one for each ignored folder, and one for the ignored files
that lie loose in each other folder. The groups take turns, both in the search and under the caps,
and within a group shallow and small files come first. So a folder of 100,000 pictures crowds out
neither `.env` nor the notes in the folder beside it.
"""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from pilothouse.core.system.file_stamps import Stamp, is_readable, stamp_if_file
from pilothouse.core.system.generated import is_generated_file, is_generated_folder

MAX_IGNORED_FILES: Final = 5000
MAX_IGNORED_BYTES: Final = 200 << 20
MAX_NAMES_SEARCHED: Final = 10_000
SEARCH_SECONDS: Final = 1.0

_Group = dict[str, Stamp]


@dataclass
class ChosenFiles:
    """The outcome of one search. Paths are relative to the root."""

    began_ns: int
    kept: dict[str, Stamp] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)
    """Files that were found, but are unreadable or beyond a cap."""
    is_complete: bool = True
    """False if the search stopped at a cap, so that there may be files in neither set."""
    groups: list[_Group] | None = None
    """All that the search found, if finding the same again should lead to the same choice."""

    def has_seen(self, path: str) -> bool:
        return path in self.kept or path in self.left_out


class IgnoredFiles:
    """What git ignores in a working tree at one moment."""

    def __init__(self, root: Path, entries: Iterable[str], own_folders: Iterable[str]) -> None:
        """`entries` are as git lists them: a folder ends in `/`, and stands for all within it.

        `own_folders` are Pilothouse's, in the same form.
        """
        self._root = root
        self.entries = frozenset(entries)
        self._own_folders = frozenset(own_folders)
        self._generated_parents: dict[str, bool] = {}

    def contains(self, path: str) -> bool:
        return any(step in self.entries for step in _steps_to(path))

    def can_be_regenerated(self, path: str) -> bool:
        """Whether a file, or a folder that ends in `/`, is ignored and is a tool's product."""
        is_ignored = False
        for step in _steps_to(path):
            if step in self._own_folders:
                return False
            if step in self.entries:
                is_ignored = True
                if self._is_loose_product(step):
                    return True
            if is_ignored and self._is_product(step):
                return True
        return False

    def choose(self, max_file_bytes: int, earlier: ChosenFiles) -> ChosenFiles:
        """Searches the disk, so it belongs in a thread."""
        choice = ChosenFiles(time.time_ns())
        groups, choice.is_complete = self._search()
        choice.groups = groups
        if groups == earlier.groups:
            choice.kept = earlier.kept
            choice.left_out = earlier.left_out
            return choice
        room = MAX_IGNORED_BYTES
        for path, stamp in _in_order_of_claim(groups, max_file_bytes):
            fits = stamp.size <= min(room, max_file_bytes) and len(choice.kept) < MAX_IGNORED_FILES
            if fits and is_readable(f"{self._root}/{path}", stamp):
                choice.kept[path] = stamp
                room -= stamp.size
            else:
                choice.left_out.add(path)
        return choice

    def _search(self) -> tuple[list[_Group], bool]:
        """Returns the groups, and whether the search came to its end."""
        deadline = time.monotonic() + SEARCH_SECONDS
        walks: deque[tuple[_Group, Iterator[str]]] = deque(
            ({}, self._walk(entries)) for entries in self._entries_by_group()
        )
        groups = [group for group, _ in walks]
        prefix = f"{self._root}/"
        names_left = MAX_NAMES_SEARCHED
        while walks and names_left and time.monotonic() < deadline:
            group, walk = walks.popleft()
            if path := next(walk, None):
                names_left -= 1
                walks.append((group, walk))
                if not path.endswith("/") and (stamp := stamp_if_file(prefix + path)):
                    group[path] = stamp
        return groups, not walks

    def _entries_by_group(self) -> list[list[str]]:
        by_folder: dict[str, list[str]] = {}
        for entry in sorted(self.entries):
            by_folder.setdefault(entry.rpartition("/")[0], []).append(entry)
        shallow_first = sorted(by_folder, key=lambda folder: folder.count("/"))
        return [by_folder[folder] for folder in shallow_first]

    def _walk(self, entries: list[str]) -> Iterator[str]:
        """Yields the files and folders that matter, level by level."""
        queue = deque(entry for entry in entries if not self._is_loose_product(entry))
        while queue:
            path = queue.popleft()
            if path in self._own_folders or self._is_product(path):
                continue
            yield path
            if path.endswith("/"):
                queue.extend(self._children(path))

    def _children(self, folder: str) -> list[str]:
        """Returns the files first. It reads no more names than a search could use."""
        files: list[str] = []
        folders: list[str] = []
        with suppress(OSError), os.scandir(f"{self._root}/{folder}") as children:
            for child in children:
                if child.name.lower() == ".git":  # No git tree can hold that name.
                    continue
                if child.is_dir(follow_symlinks=False):
                    folders.append(f"{folder}{child.name}/")
                else:
                    files.append(folder + child.name)
                if len(files) + len(folders) > MAX_NAMES_SEARCHED:
                    break
        return sorted(files) + sorted(folders)

    def _is_product(self, path: str) -> bool:
        if path.endswith("/"):
            return is_generated_folder(self._root / path)
        return is_generated_file(path.rpartition("/")[2])

    def _is_loose_product(self, entry: str) -> bool:
        """Under a rule such as `build/*`, git lists what is in the folder and not the folder."""
        parent, _, name = entry.removesuffix("/").rpartition("/")
        # The parent is not ignored, so it may be a package that is called `build`, with a `.env`.
        if not parent or name.startswith(".env"):
            return False
        if parent not in self._generated_parents:
            self._generated_parents[parent] = is_generated_folder(self._root / parent)
        return self._generated_parents[parent]


def _steps_to(path: str) -> Iterator[str]:
    """For `a/b/c`, yields `a/`, `a/b/` and `a/b/c`."""
    end = 0
    while end < len(path):
        end = path.find("/", end) + 1 or len(path)
        yield path[:end]


def _in_order_of_claim(groups: list[_Group], max_file_bytes: int) -> Iterator[tuple[str, Stamp]]:
    """Orders the files by the share of the caps that their group has taken, with them."""
    claims = []
    for group in groups:
        total_bytes = 0
        in_order = sorted((path.count("/"), stamp.size, path) for path, stamp in group.items())
        for count, (depth, size, path) in enumerate(in_order, 1):
            if size <= max_file_bytes:
                total_bytes += size
            share = max(count / MAX_IGNORED_FILES, total_bytes / MAX_IGNORED_BYTES)
            claims.append((share, depth, size, path, group[path]))
    return ((path, stamp) for *_, path, stamp in sorted(claims))
