"""One of a store's git indexes, and the tree that it was last written out as.

The tree's id is in a file beside the index. That file is removed before the index changes and
written after, so a crash cannot leave it stale. Callers hold the store's lock.
"""

import asyncio
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.file_stamps import stamp_of
from pilothouse.core.system.git import GitError, join_with_nuls, split_at_nuls

_PACK_THRESHOLD: Final = 1000
"""So many new files go into packs, which is quicker than a file for each."""
_MOST_FILES_IN_A_PACK: Final = 10_000
"""Git compares each file that it streams into a pack with all those before it."""
_RETRY_DELAY: Final = 0.2


@dataclass(frozen=True)
class CheckpointLimits:
    """How much one checkpoint takes on."""

    file_bytes: int
    files: int
    total_bytes: int
    listing_seconds: float


@dataclass
class IndexUpdate:
    """What must be done to an index so that it matches the disk."""

    new: set[str] = field(default_factory=set)
    modified: set[str] = field(default_factory=set)
    gone: set[str] = field(default_factory=set)
    crossed: set[str] = field(default_factory=set)
    """Those of `new` and `gone` that were neither made nor deleted. See `crossings.py`."""

    @property
    def is_empty(self) -> bool:
        return not (self.new or self.modified or self.gone)


class CheckpointIndex:
    """Brings an index up to date, and writes it out as a tree."""

    def __init__(self, store: CheckpointStore, suffix: str = "") -> None:
        """`suffix` tells this index's files from those of the store's other index."""
        self._store = store
        self.file = store.folder / f"index{suffix}"
        self._latest_file = store.folder / f"latest{suffix}"

    def latest(self) -> str | None:
        """Returns the tree that the index mirrors, if that is known."""
        try:
            tree = self._latest_file.read_text(errors="replace")
        except FileNotFoundError:
            return None
        return tree if tree.isalnum() and self.file.exists() else None

    @contextmanager
    def scanning(self) -> Iterator[None]:
        """Encloses all reading of the disk for one tree, and dates the index to its start.

        Git compares file times in whole seconds, so it misses a save of the same size in the
        second in which it read the file. It makes up for that by reading again each file that is
        as new as the index. But it dates the index to the end of a scan, which may be too late.
        """
        began_ns = time.time_ns()
        try:
            yield
        finally:
            with suppress(FileNotFoundError):
                began_ns -= stamp_of(self._store.root.stat()).tick_ns
                if self.file.stat().st_mtime_ns > began_ns:
                    os.utime(self.file, ns=(began_ns, began_ns))

    async def paths(self) -> set[str]:
        if not self.file.exists():
            return set()
        return set(split_at_nuls(await self._git("ls-files", "-z")))

    async def apply(self, update: IndexUpdate) -> str:
        """Returns the id of the tree after the update."""
        previous = self.latest()
        if previous and update.is_empty:
            self._store.require_tree(previous)
            return previous
        self._latest_file.unlink(missing_ok=True)
        if update.gone:
            listing = join_with_nuls(update.gone)
            await self._git("update-index", "--force-remove", "-z", "--stdin", stdin=listing)
        if update.new or update.modified:
            await self._add(sorted(update.new | update.modified))
        tree = (await self._git("write-tree")).decode().strip()
        await self._store.unpack_tree(tree)
        self._store.require_tree(tree)
        real = (update.new | update.gone) - update.crossed
        self._store.crossings.record(previous, tree, update.crossed, real)
        self._latest_file.write_text(tree)
        return tree

    def discard(self) -> None:
        """Makes the next update start from nothing."""
        for file in (self._latest_file, self.file):
            file.unlink(missing_ok=True)

    def replace_with(self, other: Path) -> None:
        """Takes over another index's file. The store must hold all its blobs."""
        self.discard()
        other.replace(self.file)

    async def _add(self, paths: list[str]) -> None:
        if len(paths) < _PACK_THRESHOLD:
            await self._add_to(self.file, paths)
            return
        with staging_folder(self._store) as staging:
            await self._add_in_packs(paths, staging)

    async def _add_in_packs(self, paths: list[str], staging: Path) -> None:
        index = staging / "index"
        if self.file.exists():
            shutil.copy2(self.file, index)  # Its time tells git which entries are racily clean.
        folders = []
        for start in range(0, len(paths), _MOST_FILES_IN_A_PACK):
            # Each gets its own folder, since git lists the packs that it sees anew for each file.
            folder = staging / str(start)
            folder.mkdir()
            folders.append(folder)
            await self._add_to(index, paths[start : start + _MOST_FILES_IN_A_PACK], folder)
        for folder in folders:
            self._store.take_in(folder)
        if index.exists():  # Git writes none if every file has vanished.
            index.replace(self.file)

    async def _add_to(self, index: Path, paths: list[str], pack_into: Path | None = None) -> None:
        arguments = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]
        if pack_into:
            # git writes what it takes for big files straight into a pack.
            arguments = ["-c", "core.bigFileThreshold=1", *arguments]
        listing = join_with_nuls(paths)
        try:
            await self._store.git(*arguments, stdin=listing, index=index, new_objects=pack_into)
        except GitError:
            # A file that shrinks or vanishes while git reads it fails the whole call.
            await asyncio.sleep(_RETRY_DELAY)
            await self._store.git(*arguments, stdin=listing, index=index, new_objects=pack_into)

    async def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        return await self._store.git(*arguments, stdin=stdin, index=self.file)


@contextmanager
def staging_folder(store: CheckpointStore) -> Iterator[Path]:
    """Gives a folder to work in, so that a failure changes nothing and takes no room."""
    staging = store.folder / "staging"
    shutil.rmtree(staging, ignore_errors=True)  # A crash may have left it.
    try:
        make_private(staging)
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
