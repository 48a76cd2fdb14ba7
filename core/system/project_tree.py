"""The main tree of a checkpoint: the project's own files.

It holds each file and link under the root that git does not ignore, within nested repositories
too, and the files that the user's git tracks though they are ignored. It leaves out what is too
large, unreadable, special or behind a link. Callers hold the store's lock.

The order of things in `take`:
1. Write the ignore rules from outside the tree into the store, if they have changed.
2. List the tree with one `git status`. That also lists what is ignored, for `ignored_tree.py`.
   A store with no index first gets what the repository's knows (`checkpoint_seed.py`).
3. If a rule may have changed, find the files in the index that are now ignored. They leave as
   crossings. One that has just been changed leaves next time, so that the change can be undone.
4. If there are new names, drop the old ones that are only another spelling of them.
5. Update the index and write a tree, unless nothing differs.

A sub-agent's worktree skips step 3 and notes no crossings. Its whole difference from its base is
merged, so a file that left its tree would be deleted from the parent's.
"""

import asyncio
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.system.checkpoint_index import CheckpointIndex, CheckpointLimits, IndexUpdate
from pilothouse.core.system.checkpoint_store import REGULAR_MODE, CheckpointStore
from pilothouse.core.system.file_stamps import Stamp, StorableFiles, stamp_if_file
from pilothouse.core.system.git import GitError, GitTimeoutError, join_with_nuls, split_at_nuls
from pilothouse.core.system.ignored_files import IgnoredFiles
from pilothouse.core.system.letter_case import Spellings, folded
from pilothouse.core.system.repository import git_folder
from pilothouse.core.system.user_excludes import UserExcludes

_PROJECT_FOLDER: Final = ".pilothouse/"
ALWAYS_EXCLUDED: Final = ("__pycache__/", "node_modules/", ".venv/", ".DS_Store")
_EMPTY_BLOB_ID: Final = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_STATUS: Final = (
    "status",
    "--porcelain",
    "-z",
    "--no-renames",
    "--untracked-files=all",
    "--ignored=matching",
    "--ignore-submodules=all",
)
_LIST_IGNORED_IN_INDEX: Final = ("ls-files", "--cached", "--ignored", "--exclude-standard", "-z")


@dataclass(frozen=True)
class _Listing:
    """How the disk stands to the index at one moment."""

    began_ns: int
    held: set[str]
    """All that is in the index."""
    changed: set[str]
    """New, modified or deleted. A nested repository that the index has nothing of ends in `/`."""
    ignored: IgnoredFiles
    ignored_rule_files: dict[str, Stamp | None]
    """The `.gitignore` files that are ignored themselves, so that they are never in `changed`."""


class ProjectTree:
    """Keeps the store's main index in step with the working tree."""

    def __init__(self, store: CheckpointStore, limits: CheckpointLimits) -> None:
        self.index = CheckpointIndex(store)
        self.paths: set[str] = set()
        """The files in the last tree."""
        self.too_large: set[str] = set()
        self.moved_out: set[str] = set()
        """The files that have left the tree because they became ignored."""
        self.ignored = IgnoredFiles(store.root, (), ())
        """What was ignored when the last tree was taken."""
        self._store = store
        self._root = store.root
        self._limits = limits
        self._own_folders = _own_folders(store.folder.parent.parent.resolve(), store.root)
        self._user_excludes = UserExcludes(store.root, store.user_environ)
        self._last_listing: _Listing | None = None
        self._must_review_rules = True
        self._asked_for: set[str] = set()
        self._may_seed = not store.is_of_worktree

    async def take(self, also_keep: Iterable[str], was_seen: Callable[[str], bool]) -> str:
        """Returns the tree's id. `was_seen` says if an ignored file existed last time."""
        rules = await self._user_excludes.read() + self._own_rules()
        if self._store.write_setting("info/exclude", rules) or not self.index.file.exists():
            self._must_review_rules = True
        listing, left_out_of_seed = await self._seed_and_list()
        self._must_review_rules |= self._has_new_rules(listing)

        wanted = self._as_spelled(also_keep)
        self._asked_for |= wanted
        tracked: set[str] = set()
        now_ignored: set[str] = set()
        if left_out_of_seed is not None:
            # All that the index holds is tracked, so none of it has to leave.
            tracked = await self._as_tracked(filter(listing.ignored.contains, left_out_of_seed))
        elif self._must_review_rules:
            tracked = await self._list_tracked_though_ignored()
            now_ignored = await self._list_now_ignored(listing) - tracked - self._asked_for
        candidates = listing.changed | ((wanted | tracked) - listing.held)
        update = IndexUpdate()
        too_large: set[str] = set()
        if candidates or self._last_listing is None:
            update, too_large = await asyncio.to_thread(self._plan_update, listing, candidates)
        leaving = now_ignored - listing.changed - update.gone
        update.gone |= leaving
        update.crossed |= leaving
        if update.new and not self._store.is_of_worktree:
            update.crossed |= await asyncio.to_thread(self._not_really_new, update.new, was_seen)
            update.crossed |= tracked & update.new
        tree = await self.index.apply(update)

        self.paths = listing.held
        self.paths -= update.gone
        self.paths |= update.new
        self.too_large = too_large
        self.moved_out = (self.moved_out | leaving) - update.new
        self._must_review_rules = bool(now_ignored - update.gone)
        if leaving or update.new - listing.changed:
            listing = await self._list()  # What is ignored and not in the index has changed.
        self.ignored = listing.ignored
        self._last_listing = listing
        return tree

    def _own_rules(self) -> bytes:
        escaped = [re.sub(r"([][*?\\])", r"\\\1", folder) for folder in self._own_folders]
        patterns = [*ALWAYS_EXCLUDED, *(f"/{folder}" for folder in escaped)]
        return os.fsencode("\n".join(patterns))

    async def _seed_and_list(self) -> tuple[_Listing, set[str] | None]:
        """Also returns the tracked files that the seed left out, or None if there was no seed."""
        left_out = await self._seed_if_new()
        is_untried = self.index.file.exists() and not self.index.latest()
        try:
            return await self._list(), left_out
        except GitTimeoutError:
            if not is_untried:
                raise
        # In a repository that was copied, no entry's times hold, so git was reading every file.
        self.index.discard()
        return await self._list(), None

    async def _seed_if_new(self) -> set[str] | None:
        may_seed = self._may_seed and not self.index.file.exists()
        self._may_seed = False  # A seed that leads to a failure must not be used again.
        if not may_seed:
            return None
        from pilothouse.core.system.checkpoint_seed import CheckpointSeed  # Late: once a project.

        return await CheckpointSeed(self._store, self._limits, self._own_folders).fill(self.index)

    async def _list(self) -> _Listing:
        """Lists the tree, within nested repositories too."""
        entered: set[str] = set()
        while True:
            began_ns = time.time_ns()
            output = await self._store.git(*_STATUS, timeout=self._limits.listing_seconds)
            listing = self._parse_status(output, began_ns)
            nested_repositories = {path for path in listing.changed if path.endswith("/")} - entered
            if not nested_repositories:
                return listing
            await self._enter_repositories(nested_repositories)
            entered |= nested_repositories

    def _parse_status(self, output: bytes, began_ns: int) -> _Listing:
        """Reads rows of `XY PATH`. The store has no commit, so X is `A` for all in the index."""
        rows = split_at_nuls(output)
        held = {row[3:] for row in rows if row[0] == "A"}
        differing = [row for row in rows if row[1] != " "]
        changed = {row[3:] for row in differing if row[0] != "!"}
        ignored = [row[3:] for row in differing if row[0] == "!"]
        rule_files = {
            path: stamp_if_file(f"{self._root}/{path}") for path in ignored if _is_rule_file(path)
        }
        ignored_files = IgnoredFiles(self._root, ignored, self._own_folders)
        return _Listing(began_ns, held, changed, ignored_files, rule_files)

    async def _enter_repositories(self, folders: set[str]) -> None:
        # git stops at a nested repository, unless the index has an entry inside it. This
        # entry has no file, so it is listed as deleted and goes again.
        rows = [f"{REGULAR_MODE} {_EMPTY_BLOB_ID}\t{folder}.pilothouse-seed" for folder in folders]
        await self._store.git("update-index", "-z", "--index-info", stdin=join_with_nuls(rows))

    def _has_new_rules(self, listing: _Listing) -> bool:
        last = self._last_listing
        if last is None or last.ignored_rule_files != listing.ignored_rule_files:
            return True
        return any(map(_is_rule_file, listing.changed))

    async def _list_tracked_though_ignored(self) -> set[str]:
        """Reads the user's index under our own settings, so that none of theirs can run."""
        user_index = git_folder(self._root) / "index"
        if not user_index.exists():
            return set()
        try:
            output = await self._store.git(*_LIST_IGNORED_IN_INDEX, index=user_index)
        except GitError:
            return set()
        return await self._as_tracked(split_at_nuls(output))

    async def _as_tracked(self, paths: Iterable[str]) -> set[str]:
        """Returns paths from the user's index as they are spelled, without Pilothouse's own."""
        others = (path for path in paths if not path.startswith(self._own_folders))
        return await asyncio.to_thread(self._as_spelled, others)

    async def _list_now_ignored(self, listing: _Listing) -> set[str]:
        if self._store.is_of_worktree or not listing.held:
            return set()
        return set(split_at_nuls(await self._store.git(*_LIST_IGNORED_IN_INDEX)))

    def _as_spelled(self, paths: Iterable[str]) -> set[str]:
        spellings = Spellings()
        depth = len(self._root.parts)
        return {"/".join(spellings.of(self._root / path).parts[depth:]) for path in paths}

    def _plan_update(self, listing: _Listing, paths: set[str]) -> tuple[IndexUpdate, set[str]]:
        """Returns what to do with the paths, and those that are too large."""
        limits = self._limits
        if len(paths) > limits.files:
            raise GitError(f"the folder has over {limits.files:,} files that git does not ignore")
        update = IndexUpdate(gone=self._misspelled(listing))
        too_large = set()
        total_bytes = 0
        storable = StorableFiles(self._root)
        for path in paths - update.gone:
            stamp = storable.stamp(path)
            if stamp and stamp.size <= limits.file_bytes:
                kind = update.modified if path in listing.held else update.new
                kind.add(path)
                total_bytes += stamp.size
                continue
            if stamp:
                too_large.add(path)
            if path in listing.held:
                update.gone.add(path)
        if total_bytes > limits.total_bytes:
            raise GitError(
                f"the files that git does not ignore come to over {limits.total_bytes >> 30} GB"
            )
        return update, too_large

    def _misspelled(self, listing: _Listing) -> set[str]:
        """Returns the names in the index that lead to a file which is now spelled otherwise.

        Git finds such a file under its old name, and lists its real name as new. A store of an
        earlier release may hold both names already, so the first listing is always searched.
        """
        new_names = listing.changed - listing.held
        if not listing.held or (self._last_listing and new_names <= self.too_large):
            return set()
        names = [*listing.held, *new_names]
        uses = Counter(map(folded, names))
        if len(uses) == len(names):
            return set()
        suspects = {path for path in listing.held if uses[folded(path)] > 1}
        return suspects - self._as_spelled(suspects)

    def _not_really_new(self, paths: Set[str], was_seen: Callable[[str], bool]) -> set[str]:
        """Returns the files that existed last time, but were ignored or too large."""
        last = self._last_listing
        old = self.too_large & paths
        if last is None or not self._must_review_rules:
            return old
        for path in filter(last.ignored.contains, paths):
            stamp = stamp_if_file(f"{self._root}/{path}")
            is_untouched = stamp is not None and stamp.is_older_than(last.began_ns)
            if is_untouched or path in last.ignored.entries or was_seen(path):
                old.add(path)
        return old


def _is_rule_file(path: str) -> bool:
    return path.rpartition("/")[2] == ".gitignore"


def _own_folders(data_folder: Path, root: Path) -> tuple[str, ...]:
    """Returns the folders under the root that hold Pilothouse's own files, each ending in `/`."""
    if data_folder == root:
        return (_PROJECT_FOLDER, "checkpoints/", "sessions/")
    if data_folder.is_relative_to(root):
        return (_PROJECT_FOLDER, f"{data_folder.relative_to(root)}/")
    return (_PROJECT_FOLDER,)
