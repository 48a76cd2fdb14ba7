"""Frees the room of checkpoints that are over `KEPT_DAYS` old, while engines go on writing.

It runs in `pilothouse clean`, and in a process of its own that `checkpoint_upkeep.py` starts.

What always holds:
- Nothing is removed that `store_objects.py` finds needed, or that is the base of a worktree.
- The slow work, which is marking and writing packs, holds up no engine.
- Objects go only while no checkpoint is being taken, and only if the marks take in every one that
  has been. The engines' locks are held for a moment at a time.
- An engine freshens a single file's object with no lock. So an object is first moved aside, and is
  put back if it then proves young.
- A pack goes only once a new one, with all of it that is needed, is on the disk and in its place.
  So expiry can be cut off anywhere, and leaves at worst a second copy for the next to remove.
"""

import fcntl
import json
import os
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Final

from pilothouse.core.system.checkpoint_store import (
    KEPT_DAYS,
    SEED_PACK_PREFIX,
    USED_STAMP,
    as_lines,
    loose_path,
)
from pilothouse.core.system.checkpoint_upkeep import (
    REMOVED_PREFIX,
    TIDIED_STAMP,
    is_due,
    store_folders,
)
from pilothouse.core.system.crossings import Crossings
from pilothouse.core.system.git import GitError
from pilothouse.core.system.store_objects import Pack, StoreObjects

_DAY: Final = 86_400
KEPT_SECONDS: Final = KEPT_DAYS * _DAY
_HOLD_SECONDS: Final = 0.02
"""How long objects are removed at one go, and how long the engines then have the store."""
_QUICK_MARK_SECONDS: Final = 0.1
_POLL_SECONDS: Final = 0.003
_PATIENCE_SECONDS: Final = 60.0
_SIGNS_OF_WRITING: Final = (USED_STAMP, "index", "index-ignored")


class StoreBusyError(Exception):
    """Engines left no pause in which to remove anything."""


class StoreExpiry:
    """Measures and frees what has expired in one store. Raises `OSError` and `GitError`."""

    def __init__(
        self, folder: Path, environ: Mapping[str, str], unused_seconds: float = KEPT_SECONDS
    ) -> None:
        """A store that nothing has used for `unused_seconds` goes whole."""
        self._folder = folder
        self._scratch = folder / "expiring"
        self._unused_seconds = unused_seconds
        self._objects = StoreObjects(folder, environ, time.time() - KEPT_SECONDS)
        self._marked_at: list[tuple[int, int]] | None = None
        self._seconds_to_mark = 0.0

    def is_unused(self) -> bool:
        if self._folder.name.startswith(REMOVED_PREFIX):
            return True
        stamp = self._folder / USED_STAMP
        last_use = (stamp if stamp.exists() else self._folder).stat().st_mtime
        return time.time() - last_use > self._unused_seconds and not self._bases_of_worktrees()

    def expired_bytes(self) -> int:
        """Returns about how much `run` would free in a store that is still in use."""
        if not self._has_objects():
            return 0
        self._mark()
        return self._objects.unneeded_bytes() + sum(map(_size, self._unfinished_files()))

    def run(self) -> None:
        """Also raises `StoreBusyError`."""
        with _lock(self._folder) as is_ours:
            if not is_ours:
                raise StoreBusyError
            if self.is_unused() and self._remove_store():
                return
            if self._has_objects():
                self._expire_objects()
            if not (self._folder / "crossings").is_symlink():
                Crossings(self._folder / "crossings").drop_older_than(KEPT_SECONDS)

    def _has_objects(self) -> bool:
        return self._objects.objects.is_dir() and not self._objects.objects.is_symlink()

    def _remove_store(self) -> bool:
        """Renames it first, so that no engine can meet half a store."""
        with self._engines_held() as are_held:
            if not are_held or not self.is_unused():
                return False
            name = f"{REMOVED_PREFIX}{os.urandom(8).hex()}"
            removed = self._folder.rename(self._folder.with_name(name))
        shutil.rmtree(removed)
        return True

    def _expire_objects(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._mark()
        # These need no free room, so they come before the packs.
        for file in self._unfinished_files():
            file.unlink(missing_ok=True)
        self._remove_loose_objects()
        for pack in list(self._objects.packs.values()):
            try:
                is_done = False
                while not is_done:
                    is_done = self._shrink(pack)
            finally:
                shutil.rmtree(self._scratch, ignore_errors=True)

    def _remove_loose_objects(self) -> None:
        expired = list(self._objects.old_loose.keys() - self._objects.needed)
        while expired:
            with self._paused():
                until = time.monotonic() + _HOLD_SECONDS
                while expired and time.monotonic() < until:
                    self._remove_loose_object(expired.pop())
            time.sleep(_HOLD_SECONDS)

    def _remove_loose_object(self, object_id: str) -> None:
        path = loose_path(self._objects.objects, object_id)
        with suppress(FileNotFoundError):
            if object_id in self._objects.needed or not self._objects.is_old(path):
                return
            aside = path.rename(path.with_name(f"tmp_obj_{path.name}"))
            if self._objects.is_old(aside):
                aside.unlink()
            else:
                aside.rename(path)

    def _shrink(self, pack: Pack) -> bool:
        """Returns False if it must be done again, since a new checkpoint needs more of the pack."""
        kept = pack.sizes.keys() & self._objects.needed
        if len(kept) == len(pack.sizes):
            return True
        shutil.rmtree(self._scratch, ignore_errors=True)
        self._scratch.mkdir(mode=0o700)
        new_files = self._write_pack(kept, like=pack) if kept else []
        with self._paused():
            if pack.sizes.keys() & self._objects.needed != kept:
                return False
            for file in new_files:
                file.rename(pack.file.with_name(file.name))
            _sync(pack.file.parent)
            # Moved, since removing a large file takes a while.
            for file in (pack.index, *pack.file.parent.glob(f"{pack.file.stem}.*")):
                with suppress(FileNotFoundError):
                    file.rename(self._scratch / file.name)
        del self._objects.packs[pack.file]
        return True

    def _write_pack(self, object_ids: set[str], like: Pack) -> list[Path]:
        """Returns its files. The index is last, because git takes a pack with one for whole."""
        prefix = self._scratch / (SEED_PACK_PREFIX if like.is_seed else "pack")
        arguments = ("pack-objects", "--quiet", "--window=0", str(prefix))
        written_at = like.file.stat().st_mtime
        earlier = set(like.file.parent.glob("tmp_*"))
        try:
            name = self._objects.git(*arguments, stdin=as_lines(object_ids)).decode().strip()
        except GitError:
            # On a full disk, what git had written would keep it full.
            with self._paused():
                for file in set(like.file.parent.glob("tmp_*")) - earlier:
                    file.unlink(missing_ok=True)
            raise
        files = [self._scratch / f"{prefix.name}-{name}{suffix}" for suffix in (".pack", ".idx")]
        for file in files:
            os.utime(file, (written_at, written_at))
            _sync(file)
        return files

    @contextmanager
    def _paused(self) -> Iterator[None]:
        """Holds the engines off, at a moment when the marks are up to date."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with self._engines_held() as are_held:
                if are_held and self._is_stale() and self._seconds_to_mark < _QUICK_MARK_SECONDS:
                    self._mark()
                    yield
                    return
                if are_held and not self._is_stale():
                    yield
                    return
            if are_held:
                self._mark()
            else:
                time.sleep(_POLL_SECONDS)
        raise StoreBusyError

    @contextmanager
    def _engines_held(self) -> Iterator[bool]:
        """Tries for the locks of `CheckpointStore.lock`, without marking the store as used."""
        with ExitStack() as locks:
            paths = (self._folder / USED_STAMP, self._objects.objects)
            yield all(locks.enter_context(_lock(path)) for path in paths if path.exists())

    def _mark(self) -> None:
        began = time.monotonic()
        self._marked_at = self._signs_of_writing()
        self._objects.mark(self._bases_of_worktrees())
        self._seconds_to_mark = time.monotonic() - began

    def _is_stale(self) -> bool:
        return self._marked_at != self._signs_of_writing()

    def _signs_of_writing(self) -> list[tuple[int, int]]:
        """Returns something that every checkpoint changes."""
        signs = []
        for name in _SIGNS_OF_WRITING:
            with suppress(FileNotFoundError):
                status = (self._folder / name).stat()
                signs.append((status.st_ino, status.st_mtime_ns))
        return signs

    def _bases_of_worktrees(self) -> list[str]:
        """Returns the trees that the records of `agents/worktrees.py` measure changes from."""
        bases = []
        for file in self._folder.parent.parent.glob("worktrees/*/*/facts.json"):
            with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
                record = json.loads(file.read_bytes())
                if Path(record["objects"]).parent.name == self._folder.name:
                    bases.append(str(record["base"]))
        return bases

    def _unfinished_files(self) -> list[Path]:
        """Returns what writers that were cut off over a day ago have left."""
        objects = self._objects.objects
        packs = [file for file in objects.glob("pack/*.pack") if file not in self._objects.packs]
        unfinished = []
        for file in (*objects.glob("*/tmp_*"), *objects.glob("*/.*"), *packs):
            with suppress(FileNotFoundError):
                is_ours = not file.parent.is_symlink() and file.is_file()
                if is_ours and time.time() - file.lstat().st_mtime > _DAY:
                    unfinished.append(file)
        return unfinished


def expire_due_stores(stores: Path, environ: Mapping[str, str]) -> None:
    """Covers the stores of all workspaces, since one that is never opened again must go too."""
    for folder in store_folders(stores):
        if not is_due(folder):
            continue
        try:
            # It is tried again tomorrow, and `pilothouse clean` shows the error.
            with suppress(OSError, GitError):
                StoreExpiry(folder, environ).run()
        except StoreBusyError:
            continue  # It stays due.
        with suppress(OSError):
            (folder / TIDIED_STAMP).touch()


@contextmanager
def _lock(path: Path) -> Iterator[bool]:
    """Tries for the lock of a file or a folder, and says whether it was had."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        is_had = False
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_had = True
        yield is_had
    finally:
        os.close(descriptor)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _size(file: Path) -> int:
    return file.lstat().st_size


if __name__ == "__main__":
    expire_due_stores(Path(sys.argv[1]), os.environ)
