"""Applies a sub-agent's changes to its parent's tree: all of them, or none."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Final, NamedTuple

from pilothouse.core.system.checkpoint_store import LINK_MODE, UNKEPT, Change
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.restoring import store_current_state, write_state
from pilothouse.core.workspace.guard import Guard
from pilothouse.core.workspace.workspace import Workspace

_MODE_LENGTH: Final = 6
"""A file's state starts with its git mode."""
_MOST_CONFLICTS_NAMED: Final = 20


class Conflict(Exception):
    """The changes cannot be applied. No file has been touched."""


class _Write(NamedTuple):
    """What one file is to become."""

    path: str
    state: str
    """Empty to delete the file."""
    data: bytes


class Merge:
    """One merge into a tree, which can be taken back if its check then fails."""

    def __init__(self, workspace: Workspace, guard: Guard) -> None:
        self._recorder = workspace.recorder
        self._store = workspace.checkpoints.store
        self._guard = guard
        self._states_before: dict[str, str] = {}
        self._states_written: dict[str, str] = {}

    async def apply(self, changes: list[Change]) -> None:
        """Raises `Conflict`."""
        ours = {change.path: store_current_state(self._store, change.path) for change in changes}
        self._states_before = ours
        states = set(ours.values())
        for change in changes:
            states |= {change.before, change.after}
        contents = await self._store.contents(states - {UNKEPT})

        writes = []
        conflicts = []
        for change in changes:
            self._require_writable(change.path)
            if ours[change.path] == change.before:
                writes.append(_Write(change.path, change.after, contents[change.after]))
            elif ours[change.path] == change.after:
                continue
            elif merged := await self._merge_file(change, ours[change.path], contents):
                writes.append(merged)
            else:
                conflicts.append(change.path)

        # Nothing waits from here on, so a file that is saved meanwhile cannot be overwritten.
        conflicts += [
            path for path, state in ours.items() if store_current_state(self._store, path) != state
        ]
        if conflicts:
            names = ", ".join(conflicts[:_MOST_CONFLICTS_NAMED])
            raise Conflict(f"Its changes conflict with others in {names}.")
        self._write_all(writes)

    async def take_back(self) -> list[str]:
        """Returns the files that stay as they are, because someone has changed them since."""
        before = self._states_before
        written = dict(self._states_written)
        contents = await self._store.contents(before[path] for path in written)
        untouched = [
            path
            for path, state in written.items()
            if store_current_state(self._store, path) == state
        ]
        self._write_all([_Write(path, before[path], contents[before[path]]) for path in untouched])
        return [path for path in written if path not in untouched]

    def _require_writable(self, path: str) -> None:
        verdict = self._guard.judge_write(str(self._store.root / path))
        if verdict.effect == "deny":
            raise Conflict(f"{path} may not be changed. {verdict.reason}")

    async def _merge_file(
        self, change: Change, ours: str, contents: dict[str, bytes]
    ) -> _Write | None:
        """Merges a file that both sides changed. Returns None if they conflict."""
        sides = {"ours": ours, "base": change.before, "theirs": change.after}
        if any(state in ("", UNKEPT) or state.startswith(LINK_MODE) for state in sides.values()):
            return None
        with tempfile.TemporaryDirectory(dir=self._store.folder) as folder:
            for name, state in sides.items():
                Path(folder, name).write_bytes(contents[state])
            paths = [str(Path(folder, name)) for name in sides]
            try:
                data = await self._store.git("merge-file", "-p", *paths)
            except GitError:
                return None
        we_changed_the_mode = ours[:_MODE_LENGTH] != change.before[:_MODE_LENGTH]
        return _Write(change.path, ours if we_changed_the_mode else change.after, data)

    def _write_all(self, writes: list[_Write]) -> None:
        root = self._store.root
        # Deletions come first, to clear the way where a file takes the place of a folder.
        for write in sorted(writes, key=lambda write: bool(write.state)):
            path = root / write.path
            self._recorder.write(path, partial(write_state, path, write.state, write.data, root))
            self._states_written[write.path] = store_current_state(self._store, write.path)
