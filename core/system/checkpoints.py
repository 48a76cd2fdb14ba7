"""Snapshots of the working tree, in a git store of our own. The user's git data is only read."""

import asyncio
import fcntl
import os
import re
import stat
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Final, TypeVar

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.system.checkpoint_store import Change, CheckpointStore
from pilothouse.core.system.git import GitError
from pilothouse.core.system.repository import common_git_folder, git_folder

T = TypeVar("T")

LARGEST_FILE: Final = 20 << 20
MOST_FILES: Final = 200_000
MOST_BYTES: Final = 2 << 30
LISTING_TIMEOUT: Final = 20.0

_PACKED_FROM: Final = 1000
"""So many new files go into one pack, which is quicker than a file for each."""
_CONFIG: Final = """\
[core]
repositoryformatversion = 0
compression = 1
fsync = none
quotepath = false
sharedRepository = 0600
[gc]
auto = 0
"""
# Bytes are kept as they are, whatever the project's attributes ask for.
_ATTRIBUTES: Final = "* -text -filter -ident -working-tree-encoding\n"
_PASSED_OVER: Final = ("/.pilothouse/", "__pycache__/", "node_modules/", ".venv/", ".DS_Store")
_EMPTY_BLOB: Final = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


class Checkpoints:
    def __init__(self, store: CheckpointStore, *, warn: Callable[[str], None]) -> None:
        self.store, self.root, self._warn = store, store.root, warn
        self.too_large: set[str] = set()
        self.problem = ""
        """Why no more checkpoints are taken."""
        self._prepared = False
        self.also_keep: list[str] = []
        """Files for the next checkpoint to take in, though git ignores them."""
        self._pending: set[asyncio.Task[object]] = set()

    async def take(self) -> str | None:
        """The id of the tree as it is now. None if checkpoints cannot be had here."""
        if self.problem:
            return None
        # An interrupt leaves the work running: a first checkpoint is too dear to start over.
        return await asyncio.shield(self._in_background(self._take_or_give_up()))

    async def fill(self, tree: str) -> None:
        """Writes a tree out into the root, which is empty."""
        make_private(self.store.folder)
        self._prepare()
        await self.store.git("read-tree", "--reset", "-u", tree)

    async def changes(self, old: str, new: str) -> list[Change]:
        """Empty, with a warning, if they cannot be told."""
        try:
            return await self.store.changes(old, new)
        except GitError as error:
            self._warn(f"An earlier checkpoint is gone, so changes since it are unknown: {error}")
            return []

    async def close(self) -> None:
        for task in self._pending:
            task.cancel()
        await asyncio.gather(*self._pending, return_exceptions=True)

    def _in_background(self, work: Coroutine[None, None, T]) -> asyncio.Task[T]:
        self._pending.add(task := asyncio.create_task(work))
        task.add_done_callback(self._pending.discard)
        return task

    async def _take_or_give_up(self) -> str | None:
        try:
            async with self._locked():
                return None if self.problem else await self._take()
        except (GitError, OSError) as error:
            if not self.problem:
                self.problem = one_line(str(error), 200)
                self._warn(
                    f"Checkpoints are off: {self.problem}. Changes cannot be undone or reviewed, "
                    "and changed tests will not be pointed out."
                )
            return None

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        """Sessions in one workspace share a store."""
        make_private(self.store.folder)
        with (self.store.folder / "used").open("w") as lock:
            while not _try_lock(lock.fileno()):  # noqa: ASYNC110
                await asyncio.sleep(0.01)
            yield

    async def _take(self) -> str:
        # We hold our own lock, so this one was left by a crash.
        (self.store.folder / "index.lock").unlink(missing_ok=True)
        latest, tracked = self.store.folder / "latest", []
        if not self._prepared or not (self.store.folder / "HEAD").exists():
            self._prepare()
            tracked = await self._tracked_though_ignored()
        also, self.also_keep = self.also_keep, []
        changed = [*await self._changed(), *tracked, *also]
        kept, dropped, large = await asyncio.to_thread(self._sorted, changed)
        if new := sorted(large - self.too_large):
            self._warn(
                f"Checkpoints leave out {counted(len(new), 'file')} over {LARGEST_FILE >> 20} MB, "
                f"so changes there cannot be undone: {one_line(', '.join(new), 200)}"
            )
        self.too_large = large
        if not (kept or dropped) and latest.exists() and (known := latest.read_text()):
            self.store.freshen(known)
            return known
        latest.unlink(missing_ok=True)
        if dropped:
            await self.store.git(
                "update-index", "--force-remove", "-z", "--stdin", given=_joined(dropped)
            )
        if kept:
            await self._add(kept)
        latest.write_text(tree := (await self.store.git("write-tree")).decode().strip())
        return tree

    async def _add(self, paths: list[str]) -> None:
        packed = ("-c", "core.bigFileThreshold=1") if len(paths) >= _PACKED_FROM else ()
        update = (*packed, "update-index", "--add", "--remove", "--replace", "-z", "--stdin")
        try:
            await self.store.git(*update, given=_joined(paths))
        except GitError:
            # A file that shrinks or vanishes while git reads it fails the whole call.
            await asyncio.sleep(0.2)
            await self.store.git(*update, given=_joined(paths))

    def _prepare(self) -> None:
        for folder in ("objects", "refs", "info"):
            (self.store.folder / folder).mkdir(exist_ok=True)
        patterns = list(_PASSED_OVER)
        with suppress(OSError):
            patterns.insert(
                0, (common_git_folder(self.root) / "info/exclude").read_text("utf-8", "replace")
            )
        if (home := self.store.folder.parent.parent.resolve()).is_relative_to(self.root):
            literal = re.sub(r"([][*?\\])", r"\\\1", str(home.relative_to(self.root)))
            inside = ("checkpoints", "sessions") if home == self.root else ("",)
            patterns += [os.path.normpath(f"/{literal}/{name}") for name in inside]
        (self.store.folder / "info/exclude").write_bytes(os.fsencode("\n".join(patterns)))
        (self.store.folder / "info/attributes").write_text(_ATTRIBUTES)
        (self.store.folder / "config").write_text(_CONFIG)
        (self.store.folder / "HEAD").write_text("ref: refs/heads/unused\n")
        self._prepared = True
        self._in_background(self.store.tidy())

    async def _tracked_though_ignored(self) -> list[str]:
        """Read from the user's index under our own settings, so that none of theirs can run."""
        if not (index := git_folder(self.root) / "index").exists():
            return []
        try:
            listed = await self.store.git("ls-files", "-ciz", "--exclude-standard", index=index)
        except GitError:
            return []
        return [path for path in _split(listed) if not path.startswith(".pilothouse/")]

    async def _changed(self) -> list[str]:
        entered: set[str] = set()
        while True:
            listing = self.store.git(
                "ls-files", "-omz", "--exclude-standard", timeout=LISTING_TIMEOUT
            )
            paths = _split(await listing)
            nested = {path for path in paths if path.endswith("/")} - entered
            if not nested:
                return paths
            # git stops at a nested repository, unless the index has an entry inside it. This
            # entry has no file, so it is listed as deleted and goes again.
            seeds = [f"100644 {_EMPTY_BLOB}\t{folder}.pilothouse-seed" for folder in nested]
            await self.store.git("update-index", "-z", "--index-info", given=_joined(seeds))
            entered |= nested

    def _sorted(self, paths: list[str]) -> tuple[list[str], list[str], set[str]]:
        """The paths to store, those to take out of the index, and those that are too large."""
        if len(paths) > MOST_FILES:
            raise GitError(f"the folder has over {MOST_FILES:,} files that git does not ignore")
        kept, dropped, large, total = [], [], set(), 0
        for path in dict.fromkeys(paths):
            size = self._size(path)
            if size is not None and size <= LARGEST_FILE:
                kept.append(path)
                total += size
            elif size is None or path not in self.too_large:
                dropped.append(path.rstrip("/"))
            if size and size > LARGEST_FILE:
                large.add(path)
        if total > MOST_BYTES:
            raise GitError(f"the files that git does not ignore come to over {MOST_BYTES >> 30} GB")
        return kept, dropped, large

    def _size(self, path: str) -> int | None:
        """None for what git cannot store."""
        file = self.root / path
        try:
            status = file.lstat()
        except OSError:
            return None
        readable = stat.S_ISREG(status.st_mode) and os.access(file, os.R_OK)
        behind_a_link = "/" in path and os.path.realpath(file.parent) != str(file.parent)
        storable = (readable or stat.S_ISLNK(status.st_mode)) and not behind_a_link
        return status.st_size if storable else None


def _try_lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _split(listed: bytes) -> list[str]:
    return os.fsdecode(listed).split("\0")[:-1]


def _joined(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
