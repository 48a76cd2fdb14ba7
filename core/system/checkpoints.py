"""Takes checkpoints: copies of the working tree, each named by the id of a git tree.

A checkpoint has two trees. `take` gives the project's own files (`project_tree.py`), and
`take_ignored` the small files that git ignores (`ignored_tree.py`). Neither holds Pilothouse's own
files, or a file over `MAX_FILE_BYTES`. The root need not be a repository.

They are kept in a `CheckpointStore` in Pilothouse's home, which all the sessions in one workspace
share. The store is locked against other sessions and other calls while a tree is taken.

What always holds:
- The user's git data is only read, and none of their hooks or filters run.
- Bytes are stored as they are on disk, under the name that is really there.
- A file that is saved while a checkpoint is being taken is right in the next one.
- A file that only enters or leaves a tree does not show as made or deleted (`crossings.py`).
- A caller that is cancelled does not stop a checkpoint. Only `close` does.
- The person is told of a checkpoint that keeps its caller waiting, at most once a minute.

When taking a tree fails:
1. If the store may be damaged, it is mended and the tree is taken again at once.
2. Otherwise the answer is None, and `off_reason` says why. The session goes on.
3. The next call tries again. Only an attempt that was slow is followed by a pause, in proportion.
The person gets one warning when checkpoints go off, and one notice when they are back.

Who made a change is not known here: `undo/recorder.py` takes checkpoints around each command.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import counted, one_line
from pilothouse.core.system.checkpoint_index import CheckpointLimits
from pilothouse.core.system.checkpoint_store import Change, CheckpointStore, is_damage
from pilothouse.core.system.checkpoint_upkeep import start_expiry_if_due
from pilothouse.core.system.git import GitError
from pilothouse.core.system.ignored_tree import IgnoredTree
from pilothouse.core.system.project_tree import ProjectTree
from pilothouse.core.system.store_repair import remove_damaged_objects
from pilothouse.core.system.uncovered import Coverage, locate

MAX_FILE_BYTES: Final = 20 << 20
MAX_FILES: Final = 200_000
MAX_TOTAL_BYTES: Final = 2 << 30
LISTING_TIMEOUT: Final = 20.0
SILENT_SECONDS: Final = 3.0

_FIRST_IS_SLOW: Final = (
    "Taking this folder's first checkpoint, so that changes can be undone. The agent may have "
    "to wait for it. Later ones are quicker."
)
_LATER_IS_SLOW: Final = (
    "A checkpoint is taking a while, and the agent may have to wait for it. If this keeps "
    "happening, have git ignore the large folders that you need no undo for."
)
_SECONDS_BETWEEN_NOTICES: Final = 60.0
_SLOW_ATTEMPT_SECONDS: Final = 2.0
_PAUSE_PER_SECOND_LOST: Final = 15
_MAX_PAUSE_SECONDS: Final = 600.0
_EXPIRY_CHECK_SECONDS: Final = 3600
_MAX_DETAIL_LENGTH: Final = 200
"""Characters of an error, or of a list of files, that go into a warning."""


@dataclass
class _Health:
    """Whether one of the two trees can be taken, and what to say when that changes."""

    off_warning: str
    """Has a place for the reason."""
    back_notice: str
    problem: str = ""
    paused_until: float = 0.0


class Checkpoints:
    """Takes and compares the checkpoints of one working tree, for one session."""

    def __init__(
        self,
        store: CheckpointStore,
        *,
        warn: Callable[[str], None],
        inform: Callable[[str], None] = lambda _: None,
        on_problem_changed: Callable[[], None] = lambda: None,
    ) -> None:
        self.store = store
        self.root = store.root
        self.also_keep: list[str] = []
        """Files for the next checkpoint to take in, though git ignores them."""
        self._warn = warn
        self._inform = inform
        self._on_problem_changed = on_problem_changed
        limits = CheckpointLimits(MAX_FILE_BYTES, MAX_FILES, MAX_TOTAL_BYTES, LISTING_TIMEOUT)
        self._project = ProjectTree(store, limits)
        self._ignored = IgnoredTree(store, MAX_FILE_BYTES)
        self._project_health = _Health(
            "Checkpoints are off: {}. Until they come back, changes cannot be undone or reviewed, "
            "and changed tests will not be pointed out.",
            "Checkpoints are back on. Undo may miss what commands changed while they were off.",
        )
        self._ignored_health = _Health(
            "Checkpoints of ignored files are off: {}. Until they come back, what a command "
            "changes in such a file cannot be undone.",
            "Checkpoints of ignored files are back on.",
        )
        self._has_unused_listing = False
        self._store_is_prepared = False
        self._next_expiry_check = 0.0
        self._silent_until = 0.0
        self._tasks = Supervisor()

    @property
    def off_reason(self) -> str:
        """Why the last checkpoint could not be taken, if it could not."""
        return self._project_health.problem

    @property
    def problem(self) -> str:
        """Why either tree of the last checkpoint could not be taken, if one could not."""
        return self.off_reason or self._ignored_health.problem

    @property
    def too_large(self) -> set[str]:
        """The project's files that the last checkpoint left out for their size."""
        return self._project.too_large

    def switch_off(self, reason: str) -> None:
        """Takes no checkpoint from now on, and does not warn of it."""
        self._project_health.problem = reason
        self._project_health.paused_until = float("inf")

    async def take(self) -> str | None:
        """Returns the id of the project's tree as it is now, or None if checkpoints are off."""
        return await self._take(self._take_project_tree, self._project_health)

    async def take_ignored(self) -> str | None:
        """Returns the id of the tree of ignored files, or None if it cannot be taken.

        Call it right after `take`, whose listing it then shares.
        """
        if not self._has_unused_listing and not self.off_reason:
            await self.take()
        if self.off_reason:
            return None
        self._has_unused_listing = False
        return await self._take(self._take_ignored_tree, self._ignored_health)

    async def not_covered(self, paths: Iterable[Path]) -> list[Path]:
        """Returns a few of the files at or below these absolute paths that undo cannot restore.

        What a tool can make again is not among them. A link stands for itself, so for a write
        through one, give its target. A folder that is too large to search stands for its files.
        """
        located = await asyncio.to_thread(locate, list(paths), self.root)
        if not located:
            return []
        project_files: set[str] = set()
        ignored_files: set[str] = set()
        root = self.root
        meets_root = any(path.is_relative_to(root) or root.is_relative_to(path) for path in located)
        # Only taking a checkpoint shows what fits in one, and the command's own is then quick.
        if meets_root and await self.take():
            project_files = self._project.paths
            if await self.take_ignored():
                ignored_files = set(self._ignored.choice.kept)
        coverage = Coverage(
            root, lambda name: name in project_files or name in ignored_files, self._project.ignored
        )
        return await asyncio.to_thread(coverage.examples_beyond, located)

    async def check_out(self, tree: str) -> None:
        """Writes a tree out into the root, which is empty."""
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

    async def _take(self, take_tree: Callable[[], Awaitable[str]], health: _Health) -> str | None:
        if time.monotonic() < health.paused_until:
            return None
        task = self._tasks.start(self._attempt(take_tree, health), "a checkpoint")
        is_first = not self._project.index.file.exists()
        text = _FIRST_IS_SLOW if is_first else _LATER_IS_SLOW
        notice = asyncio.get_running_loop().call_later(SILENT_SECONDS, self._explain_wait, text)
        try:
            # An interrupt leaves the work running: a first checkpoint is too dear to start over.
            return await asyncio.shield(task)
        finally:
            notice.cancel()

    def _explain_wait(self, text: str) -> None:
        if time.monotonic() < self._silent_until:
            return
        self._silent_until = time.monotonic() + _SECONDS_BETWEEN_NOTICES
        with suppress(OSError):  # A full disk fails the session's log too.
            self._inform(text)

    async def _attempt(
        self, take_tree: Callable[[], Awaitable[str]], health: _Health
    ) -> str | None:
        began = time.monotonic()
        try:
            async with self.store.lock():
                began = time.monotonic()
                if began < health.paused_until:  # Another call failed while this one waited.
                    return None
                tree = await self._take_or_mend(take_tree)
        except (GitError, OSError) as error:
            seconds_lost = time.monotonic() - began
            if seconds_lost > _SLOW_ATTEMPT_SECONDS:
                pause = min(seconds_lost * _PAUSE_PER_SECOND_LOST, _MAX_PAUSE_SECONDS)
                health.paused_until = time.monotonic() + pause
            self._set_problem(health, _describe(error))
            return None
        finally:
            self._see_to_expiry()
        self._set_problem(health, "")
        return tree

    async def _take_or_mend(self, take_tree: Callable[[], Awaitable[str]]) -> str:
        if not self._store_is_prepared or not self.store.is_set_up():
            self._prepare_store()
        if not self.store.has_shown_damage:
            try:
                return await take_tree()
            except GitError as error:
                if not is_damage(error):
                    self.store.remove_unfinished_packs()
                    raise
        self.store.has_shown_damage = False
        self.store.set_up()
        await remove_damaged_objects(self.store)
        self._project.index.discard()
        self._ignored.discard()
        return await take_tree()

    def _prepare_store(self) -> None:
        self.store.set_up()
        self._store_is_prepared = True

    def _see_to_expiry(self) -> None:
        """An engine may stay up for months, so once at its start is not enough."""
        if self.store.is_of_worktree or time.time() < self._next_expiry_check:
            return
        self._next_expiry_check = time.time() + _EXPIRY_CHECK_SECONDS
        # Not a task, which `close` could cancel before it began.
        loop = asyncio.get_running_loop()
        loop.run_in_executor(None, start_expiry_if_due, self.store.folder.parent)

    async def _take_project_tree(self) -> str:
        known_as_large = self.too_large
        requested = self.also_keep
        with self._project.index.scanning():
            tree = await self._project.take(requested, self._ignored.choice.has_seen)
        if self.also_keep is requested:
            self.also_keep = []
        self._has_unused_listing = True
        self._warn_of_large_files(self.too_large - known_as_large)
        return tree

    async def _take_ignored_tree(self) -> str:
        with self._ignored.index.scanning():
            return await self._ignored.take(self._project.ignored, self._project.moved_out)

    def _set_problem(self, health: _Health, problem: str) -> None:
        earlier = health.problem
        if problem == earlier:
            return
        health.problem = problem
        self._on_problem_changed()
        with suppress(OSError):  # A full disk fails the session's log too.
            if not earlier:
                self._warn(health.off_warning.format(problem))
            elif not problem:
                self._inform(health.back_notice)

    def _warn_of_large_files(self, paths: set[str]) -> None:
        if not paths:
            return
        names = one_line(", ".join(sorted(paths)), _MAX_DETAIL_LENGTH)
        self._warn(
            f"Checkpoints leave out {counted(len(paths), 'file')} over {MAX_FILE_BYTES >> 20} MB, "
            f"so changes there cannot be undone: {names}"
        )


def _describe(error: Exception) -> str:
    text = str(error)
    # Git's own words name temporary files, which would only distract.
    if "No space left" in text or "Out of diskspace" in text:
        return "the disk that holds Pilothouse's home is full"
    return one_line(text, _MAX_DETAIL_LENGTH)
