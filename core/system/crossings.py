"""Remembers the files that entered or left a checkpoint without being made or deleted.

A file crosses the edge of a tree when an ignore rule changes, or when a cap lets it in or pushes it
out. To git that looks like a new file or a deleted one, and undo would then delete what the agent
never made. So a tree may have a note that names those files, and `CheckpointStore.changes` leaves
out their coming and going.

A note is handed on to the trees that follow for a while, because another session may take a
checkpoint between the two that one session compares.
"""

import os
import time
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private, replace_file
from pilothouse.core.system.git import join_with_nuls, split_at_nuls

_HANDED_ON_SECONDS: Final = 3600


class Crossings:
    """The notes of one store: a file for each tree that has any, named by the tree's id."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def of(self, tree: str) -> set[str]:
        """Returns the paths whose latest coming or going, up to this tree, was only a crossing."""
        try:
            return set(split_at_nuls((self._folder / tree).read_bytes()))
        except OSError:
            return set()

    def record(self, previous: str | None, tree: str, crossed: Set[str], real: Set[str]) -> None:
        """`real` are the paths that were really made or deleted since the `previous` tree."""
        began = self._start_of_recent_note(previous) if previous else None
        handed_on = self.of(previous) if previous and began else set()
        known = self.of(tree)  # The same tree can come about twice.
        paths = (known | handed_on | crossed) - real
        if paths == known:
            return
        make_private(self._folder)
        note = self._folder / tree
        replace_file(note, join_with_nuls(sorted(paths)), new_mode=0o600)
        if began and not crossed:
            os.utime(note, (began, began))

    def drop_older_than(self, seconds: float) -> None:
        for note in self._folder.glob("*"):
            with suppress(OSError):
                if time.time() - note.stat().st_mtime > seconds + _HANDED_ON_SECONDS:
                    note.unlink()

    def _start_of_recent_note(self, tree: str) -> float | None:
        try:
            began = (self._folder / tree).stat().st_mtime
        except OSError:
            return None
        return began if time.time() - began < _HANDED_ON_SECONDS else None
