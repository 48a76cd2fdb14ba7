"""Starts a new store's index from the repository's, so that the first checkpoint reads few files.

The repository's index has each tracked file's hash, with the times that show if it still holds.
The store gets a copy of its entries, and a pack of its own with just those files and `HEAD`'s
folders. Git copies them as they are compressed. The checkpoint then goes on as a later one would:
it lists the tree, and reads what is changed or new.

What always holds:
- The store shares no file with the repository, and gets none of its history.
- No git command that stores files or trees sees the repository's, since it would renew their times.
- An entry is kept only if its blob has the file's size, and no attribute converts the file in a
  way that could keep its size. Nor is it kept if its file has changed in a way that git would
  miss. Any other file is read from the disk.
- A repository that does not fit changes nothing, and every file is then read. So it is with a
  sparse or split index, SHA-256, or any error.

Callers hold the store's lock.
"""

import asyncio
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Final

from pilothouse.core.system.checkpoint_index import (
    CheckpointIndex,
    CheckpointLimits,
    staging_folder,
)
from pilothouse.core.system.checkpoint_store import SEED_PACK_PREFIX, CheckpointStore, as_lines
from pilothouse.core.system.git import (
    WITHOUT_HOOKS,
    WITHOUT_TRACING,
    GitError,
    join_with_nuls,
    run_git,
)
from pilothouse.core.system.git_index import IndexEntry, count_entries, read_index
from pilothouse.core.system.repository import common_git_folder, git_folder

_FEWEST_ENTRIES: Final = 1000
"""Fewer files are read in about the time that it takes to start these git commands."""
_SUBMODULE_MODE: Final = 0o160000
_NS_PER_SECOND: Final = 1_000_000_000
_CONVERTED_FILES: Final = ":(exclude,attr:!filter !ident !working-tree-encoding)"
"""These conversions may keep a file's size. That of line endings never does."""
_WITHOUT_FETCHING: Final = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}

_logger = logging.getLogger(__name__)


class CheckpointSeed:
    """Copies what a repository knows of its working tree into a store that has no index."""

    def __init__(
        self, store: CheckpointStore, limits: CheckpointLimits, own_folders: tuple[str, ...]
    ) -> None:
        """The files in `own_folders` are left out, even if git tracks them."""
        self._store = store
        self._limits = limits
        self._own_folders = tuple(map(os.fsencode, own_folders))
        self._repository = common_git_folder(store.root)

    async def fill(self, index: CheckpointIndex) -> set[str] | None:
        """Returns the tracked files that it left out, or None if the repository does not fit."""
        try:
            with staging_folder(self._store) as staging:
                return await self._fill(index, staging)
        except (GitError, OSError, ValueError) as error:
            _logger.debug("The first checkpoint reads every file: %s", error)
            return None

    async def _fill(self, index: CheckpointIndex, staging: Path) -> set[str]:
        copy = staging / "index"
        entries = await asyncio.to_thread(self._copy_index, copy)
        sizes = await self._sizes_of(entry.blob for entry in entries)
        listing = await self._ask_repository("ls-files", "-z", _CONVERTED_FILES, index=copy)
        converted = set(listing.split(b"\0"))
        blobs, left_out = await asyncio.to_thread(self._choose, entries, sizes, converted)
        await self._pack([*await self._folders_of_head(), *blobs], staging / "objects")
        if left_out:
            removal = ("update-index", "--force-remove", "-z", "--stdin")
            await self._store.git(*removal, stdin=join_with_nuls(left_out), index=copy)
        self._store.take_in(staging / "objects")
        index.replace_with(copy)
        return left_out

    def _copy_index(self, copy: Path) -> list[IndexEntry]:
        original = git_folder(self._store.root) / "index"
        config = self._repository / "config"
        if not (original.is_file() and config.is_file()):
            raise ValueError("there is no index")
        with original.open("rb") as file:
            # Git replaces an index whole, so this time is that of these bytes.
            status = os.fstat(file.fileno())
            data = file.read()
        if not _FEWEST_ENTRIES <= count_entries(data) <= self._limits.files:
            raise ValueError("the index has too few entries, or too many")
        if b"objectformat" in config.read_bytes().lower():
            raise ValueError("the repository has another kind of hash")
        index = read_index(data)
        copy.touch(0o600)
        copy.write_bytes(index.without_extensions)
        # Git reads again each file that is as new as its index, since it may have changed unseen.
        os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        return index.entries

    def _choose(
        self, entries: list[IndexEntry], blob_sizes: list[bytes], converted: set[bytes]
    ) -> tuple[list[str], set[str]]:
        """Returns the blobs of the entries to keep, and the paths of the others."""
        blobs = []
        left_out = set()
        total_bytes = 0
        root = os.fsencode(self._store.root) + b"/"
        for entry, blob_size in zip(entries, blob_sizes, strict=True):
            path, mode, size, ctime, blob, is_special = entry
            is_plain = not is_special and mode != _SUBMODULE_MODE and path not in converted
            is_wanted = size <= self._limits.file_bytes and not path.startswith(self._own_folders)
            has_same_size = blob_size == b"%d" % size
            if is_plain and is_wanted and has_same_size and not _changed_unseen(root + path, ctime):
                blobs.append(blob)
                total_bytes += size
            else:
                left_out.add(os.fsdecode(path))
        if not blobs or total_bytes > self._limits.total_bytes:
            raise ValueError("no entry can be kept, or they are too large")
        return blobs, left_out

    async def _sizes_of(self, blobs: Iterable[str]) -> list[bytes]:
        """For a blob that a partial clone lacks, git gives some words in place of a number."""
        query = ("cat-file", "--buffer", "--batch-check=%(objectsize)")
        return (await self._read_objects(*query, stdin=as_lines(blobs))).splitlines()

    async def _folders_of_head(self) -> list[str]:
        """Returns the trees that the checkpoint probably has, so that git need not write each."""
        try:
            head = (await self._ask_repository("rev-parse", "--verify", "HEAD")).decode().strip()
            listing = await self._read_objects("ls-tree", "-r", "-d", "-z", head)
        except GitError:
            return []  # As before the first commit.
        return re.findall(r"(?:^|\0)040000 tree (\w+)", os.fsdecode(listing))

    async def _pack(self, object_ids: list[str], objects: Path) -> None:
        (objects / "pack").mkdir(parents=True)
        await self._store.git(
            *("pack-objects", "--quiet", "--window=0", "--delta-base-offset"),
            str(objects / "pack" / SEED_PACK_PREFIX),
            stdin=as_lines(object_ids),
            new_objects=objects,
            other_objects=self._repository / "objects",
        )

    async def _read_objects(self, *arguments: str, stdin: bytes = b"") -> bytes:
        """Reads the repository's objects under our own settings, so that git fetches nothing."""
        objects = self._repository / "objects"
        return await self._store.git(*arguments, stdin=stdin, other_objects=objects)

    async def _ask_repository(self, *arguments: str, index: Path | None = None) -> bytes:
        """For what depends on the user's settings. Nothing that those name is run."""
        env = self._store.user_environ | WITHOUT_TRACING | _WITHOUT_FETCHING
        if index:
            env["GIT_INDEX_FILE"] = str(index)
        return await run_git(*WITHOUT_HOOKS, *arguments, cwd=self._store.root, env=env)


def _changed_unseen(path: bytes, recorded_ctime: tuple[int, int]) -> bool:
    """Whether a file changed again within the second that its entry records.

    Git records nanoseconds, but most builds compare only seconds. It makes up for that only if the
    index was written in that second too, which after a slow `git add` or checkout it was not.
    """
    try:
        seconds, nanoseconds = divmod(os.lstat(path).st_ctime_ns, _NS_PER_SECOND)
    except OSError:
        return False  # Git sees that it is gone.
    recorded_seconds, recorded_nanoseconds = recorded_ctime
    return seconds == recorded_seconds and nanoseconds != recorded_nanoseconds
