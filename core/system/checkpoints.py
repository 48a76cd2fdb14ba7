"""Takes checkpoints: snapshots of the working tree, each named by the id of a git tree.

What a checkpoint covers: each file and link under the root that git does not ignore, within nested
repositories too; files that the user's git tracks though they are ignored; and those in
`also_keep`. It leaves out `_ALWAYS_EXCLUDED`, Pilothouse's own data, files over `MAX_FILE_BYTES`,
and whatever is unreadable, special or behind a link. The root need not be a repository.

Where it is stored: in a `CheckpointStore` in Pilothouse's home, which all the sessions in one
workspace share. The store's index mirrors the last checkpoint, whose id is in its `latest` file.

What always holds:
- The user's git data is only read, and none of their settings, hooks or filters run.
- Bytes are stored as they are on disk.
- `latest` is removed before the index changes and written after, so a crash cannot leave it stale.
- A caller that is cancelled does not stop a checkpoint. Only `close` does.
- The first failure, or a tree beyond the limits, switches this object off for good, with one
  warning. From then on `take` returns None and `off_reason` says why. The session goes on.

The order of things in `take`:
1. Lock the store against other sessions and other calls.
2. The first time, write the store's settings, and start its upkeep in the background.
3. List the paths that differ from the index, and sort them into those to add and to remove.
4. If there are none, the answer is `latest`. Otherwise update the index and write a tree.

Who made a change is not known here: `undo/recorder.py` takes checkpoints around each command.
"""

import asyncio
import fcntl
import os
import re
import stat
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from pilothouse.core.base.atomic import make_private
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.system.checkpoint_store import REGULAR_MODE, Change, CheckpointStore
from pilothouse.core.system.git import GitError, join_with_nuls, split_at_nuls
from pilothouse.core.system.repository import common_git_folder, git_folder

MAX_FILE_BYTES: Final = 20 << 20
MAX_FILES: Final = 200_000
MAX_TOTAL_BYTES: Final = 2 << 30
LISTING_TIMEOUT: Final = 20.0

_PACK_THRESHOLD: Final = 1000
"""So many new files go into one pack, which is quicker than a file for each."""
_LOCK_POLL_INTERVAL: Final = 0.01
_RETRY_DELAY: Final = 0.2
_MAX_DETAIL_LENGTH: Final = 200
"""Characters of an error, or of a list of files, that go into a warning."""
_GIT_CONFIG: Final = """\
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
_GIT_ATTRIBUTES: Final = "* -text -filter -ident -working-tree-encoding\n"
_ALWAYS_EXCLUDED: Final = ("/.pilothouse/", "__pycache__/", "node_modules/", ".venv/", ".DS_Store")
_EMPTY_BLOB_ID: Final = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"


@dataclass
class _IndexUpdate:
    """What must be done to the store's index so that it matches the working tree."""

    to_add: list[str] = field(default_factory=list)
    to_remove: list[str] = field(default_factory=list)
    too_large: set[str] = field(default_factory=set)


class Checkpoints:
    """Takes and compares the checkpoints of one working tree, for one session."""

    def __init__(self, store: CheckpointStore, *, warn: Callable[[str], None]) -> None:
        self.store = store
        self.root = store.root
        self.too_large: set[str] = set()
        """The files that the last checkpoint left out for their size."""
        self.off_reason = ""
        """Why no more checkpoints are taken."""
        self.also_keep: list[str] = []
        """Files for the next checkpoint to take in, though git ignores them."""
        self._warn = warn
        self._store_is_prepared = False
        self._tasks = Supervisor()

    async def take(self) -> str | None:
        """Returns the id of the tree as it is now, or None if checkpoints are off."""
        if self.off_reason:
            return None
        task = self._tasks.start(self._take_or_switch_off(), "a checkpoint")
        # An interrupt leaves the work running: a first checkpoint is too dear to start over.
        return await asyncio.shield(task)

    async def check_out(self, tree: str) -> None:
        """Writes a tree out into the root, which is empty."""
        make_private(self.store.folder)
        self._prepare_store()
        await self.store.git("read-tree", "--reset", "-u", tree)

    async def changes(self, old: str, new: str) -> list[Change]:
        """Compares two checkpoints. If one is gone, it warns and returns no changes."""
        try:
            return await self.store.changes(old, new)
        except GitError as error:
            self._warn(f"An earlier checkpoint is gone, so changes since it are unknown: {error}")
            return []

    async def close(self) -> None:
        await self._tasks.cancel()

    async def _take_or_switch_off(self) -> str | None:
        try:
            async with self._lock_store():
                if self.off_reason:  # Another call failed while this one waited.
                    return None
                return await self._take_locked()
        except (GitError, OSError) as error:
            self._switch_off(error)
            return None

    def _switch_off(self, error: Exception) -> None:
        if self.off_reason:
            return
        self.off_reason = one_line(str(error), _MAX_DETAIL_LENGTH)
        self._warn(
            f"Checkpoints are off: {self.off_reason}. Changes cannot be undone or reviewed, "
            "and changed tests will not be pointed out."
        )

    @asynccontextmanager
    async def _lock_store(self) -> AsyncIterator[None]:
        make_private(self.store.folder)
        # Opening the stamp for writing also marks the store as used.
        with self.store.used_stamp.open("w") as lock_file:
            # Another process may hold the lock, so there is no event to wait for.
            while not _try_lock(lock_file.fileno()):  # noqa: ASYNC110
                await asyncio.sleep(_LOCK_POLL_INTERVAL)
            yield

    async def _take_locked(self) -> str:
        # We hold our own lock, so git's was left by a crash.
        (self.store.folder / "index.lock").unlink(missing_ok=True)
        paths = await self._paths_to_examine()
        update = await asyncio.to_thread(self._classify_paths, paths)
        self._warn_of_large_files(update.too_large - self.too_large)
        self.too_large = update.too_large

        latest_file = self.store.folder / "latest"
        is_unchanged = not update.to_add and not update.to_remove
        if is_unchanged and latest_file.exists() and (latest := latest_file.read_text()):
            self.store.freshen(latest)
            return latest
        latest_file.unlink(missing_ok=True)
        if update.to_remove:
            await self._remove_from_index(update.to_remove)
        if update.to_add:
            await self._add_to_index(update.to_add)
        tree = (await self.store.git("write-tree")).decode().strip()
        latest_file.write_text(tree)
        return tree

    async def _paths_to_examine(self) -> list[str]:
        """Returns the paths that may differ from the index. Prepares the store if need be."""
        tracked = []
        if not self._store_is_prepared or not (self.store.folder / "HEAD").exists():
            self._prepare_store()
            tracked = await self._list_tracked_though_ignored()
        requested = self.also_keep
        self.also_keep = []
        changed = await self._list_changed()
        return [*changed, *tracked, *requested]

    def _prepare_store(self) -> None:
        folder = self.store.folder
        for name in ("objects", "refs", "info"):
            (folder / name).mkdir(exist_ok=True)
        (folder / "info/exclude").write_bytes(os.fsencode("\n".join(self._exclude_patterns())))
        (folder / "info/attributes").write_text(_GIT_ATTRIBUTES)
        (folder / "config").write_text(_GIT_CONFIG)
        (folder / "HEAD").write_text("ref: refs/heads/unused\n")
        self._store_is_prepared = True
        self._tasks.start(self.store.tidy(), "the upkeep of checkpoints")

    def _exclude_patterns(self) -> list[str]:
        patterns = []
        with suppress(OSError):
            project_excludes = common_git_folder(self.root) / "info/exclude"
            patterns.append(project_excludes.read_text("utf-8", "replace"))
        patterns += _ALWAYS_EXCLUDED
        data_folder = self.store.folder.parent.parent.resolve()
        patterns += _data_folder_patterns(data_folder, self.root)
        return patterns

    async def _list_tracked_though_ignored(self) -> list[str]:
        """Reads the user's index under our own settings, so that none of theirs can run."""
        user_index = git_folder(self.root) / "index"
        if not user_index.exists():
            return []
        try:
            output = await self.store.git(
                "ls-files", "--cached", "--ignored", "--exclude-standard", "-z", index=user_index
            )
        except GitError:
            return []
        return [path for path in split_at_nuls(output) if not path.startswith(".pilothouse/")]

    async def _list_changed(self) -> list[str]:
        """Returns the paths that are new, modified or deleted, within nested repositories too."""
        list_files = ("ls-files", "--others", "--modified", "--exclude-standard", "-z")
        entered: set[str] = set()
        while True:
            paths = split_at_nuls(await self.store.git(*list_files, timeout=LISTING_TIMEOUT))
            nested_repositories = {path for path in paths if path.endswith("/")} - entered
            if not nested_repositories:
                return paths
            await self._enter_repositories(nested_repositories)
            entered |= nested_repositories

    async def _enter_repositories(self, folders: set[str]) -> None:
        # git stops at a nested repository, unless the index has an entry inside it. This
        # entry has no file, so it is listed as deleted and goes again.
        seeds = [f"{REGULAR_MODE} {_EMPTY_BLOB_ID}\t{folder}.pilothouse-seed" for folder in folders]
        await self.store.git("update-index", "-z", "--index-info", stdin=join_with_nuls(seeds))

    def _classify_paths(self, paths: list[str]) -> _IndexUpdate:
        """Decides what to do with each path. Raises `GitError` if they are too many or too much."""
        if len(paths) > MAX_FILES:
            raise GitError(f"the folder has over {MAX_FILES:,} files that git does not ignore")
        update = _IndexUpdate()
        total_bytes = 0
        for path in dict.fromkeys(paths):
            size = self._storable_size(path)
            if size is None:
                update.to_remove.append(path.rstrip("/"))
            elif size <= MAX_FILE_BYTES:
                update.to_add.append(path)
                total_bytes += size
            else:
                update.too_large.add(path)
                # One that was too large last time is out of the index already.
                if path not in self.too_large:
                    update.to_remove.append(path)
        if total_bytes > MAX_TOTAL_BYTES:
            raise GitError(
                f"the files that git does not ignore come to over {MAX_TOTAL_BYTES >> 30} GB"
            )
        return update

    def _storable_size(self, path: str) -> int | None:
        """Returns a file's size, or None if it is gone or git cannot store it."""
        file = self.root / path
        try:
            status = file.lstat()
        except OSError:
            return None
        is_readable_file = stat.S_ISREG(status.st_mode) and os.access(file, os.R_OK)
        if not is_readable_file and not stat.S_ISLNK(status.st_mode):
            return None
        is_behind_a_link = "/" in path and os.path.realpath(file.parent) != str(file.parent)
        return None if is_behind_a_link else status.st_size

    def _warn_of_large_files(self, paths: set[str]) -> None:
        if not paths:
            return
        names = one_line(", ".join(sorted(paths)), _MAX_DETAIL_LENGTH)
        self._warn(
            f"Checkpoints leave out {counted(len(paths), 'file')} over {MAX_FILE_BYTES >> 20} MB, "
            f"so changes there cannot be undone: {names}"
        )

    async def _remove_from_index(self, paths: list[str]) -> None:
        arguments = ["update-index", "--force-remove", "-z", "--stdin"]
        await self.store.git(*arguments, stdin=join_with_nuls(paths))

    async def _add_to_index(self, paths: list[str]) -> None:
        arguments = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"]
        if len(paths) >= _PACK_THRESHOLD:
            # git writes what it takes for big files straight into a pack.
            arguments = ["-c", "core.bigFileThreshold=1", *arguments]
        listing = join_with_nuls(paths)
        try:
            await self.store.git(*arguments, stdin=listing)
        except GitError:
            # A file that shrinks or vanishes while git reads it fails the whole call.
            await asyncio.sleep(_RETRY_DELAY)
            await self.store.git(*arguments, stdin=listing)


def _data_folder_patterns(data_folder: Path, root: Path) -> list[str]:
    """Returns the patterns that exclude Pilothouse's own data, where that lies under the root."""
    if data_folder == root:
        return ["/checkpoints", "/sessions"]
    if not data_folder.is_relative_to(root):
        return []
    escaped = re.sub(r"([][*?\\])", r"\\\1", str(data_folder.relative_to(root)))
    return [f"/{escaped}"]


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
