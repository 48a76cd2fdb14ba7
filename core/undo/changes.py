"""The net change that some of the agent's work made to each file.

What a file tool wrote is certainly the agent's. What changed during a command may be a save of the
person's, so it is doubtful unless the command was quick or names the file. What changed while only
a job ran, or during a command whose end nobody saw, is always doubtful.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Final

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.entries import FileChange
from pilothouse.core.protocol.safety import FileWritten
from pilothouse.core.session.file_changes import CommandSpan
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.diffs import describe_change

QUICK_COMMAND_SECONDS: Final = 1.0
"""In a command that takes longer, the person had time to save a file of their own."""


@dataclass
class NetChange:
    """A file's state before the first of some changes, and after the last."""

    path: str
    before: str
    after: str
    is_doubtful: bool = False
    """One of the changes may not be the agent's."""
    is_shared: bool = False
    """Someone else changed the file between two of the agent's changes."""

    def extend(self, later: "NetChange") -> None:
        """Takes in a later change to the same file."""
        # While a job runs, a span also sees what the file tools did in it. That is no new change.
        if later.after == self.after:
            return
        if later.before != self.after:
            self.is_shared = True
        if later.is_doubtful:
            self.is_doubtful = True
        self.after = later.after


async def net_changes(
    store: CheckpointStore, work: Iterable[CommandSpan | FileWritten]
) -> list[NetChange]:
    """Sums up `work`, oldest first, for each file that it left changed. Sorted by path.

    Raises `GitError` if a checkpoint has been cleaned away.
    """
    totals: dict[str, NetChange] = {}
    for piece in work:
        for change in await _changes_in(store, piece):
            if change.path not in totals:
                totals[change.path] = NetChange(change.path, change.before, after=change.before)
            totals[change.path].extend(change)
    changed = [total for total in totals.values() if total.before != total.after]
    return sorted(changed, key=lambda change: change.path)


async def as_diffs(store: CheckpointStore, changes: list[NetChange]) -> list[FileChange]:
    """Returns a diff for each change. Raises `GitError` if a file has been cleaned away."""
    states = [state for change in changes for state in (change.before, change.after)]
    contents = await store.contents(states)
    return await asyncio.to_thread(lambda: [_diff_of(change, contents) for change in changes])


async def _changes_in(store: CheckpointStore, piece: CommandSpan | FileWritten) -> list[NetChange]:
    if isinstance(piece, FileWritten):
        return [NetChange(piece.step.path, piece.step.before, piece.step.after)]
    return [
        NetChange(change.path, change.before, change.after, _is_doubtful(piece, change.path))
        for change in await store.changes(piece.start.tree, piece.end.tree)
        if clean(change.path) not in piece.end.untouched
    ]


def _is_doubtful(span: CommandSpan, path: str) -> bool:
    command = span.start.command
    seconds = span.end.seconds
    if not command or seconds is None:
        return True
    return seconds > QUICK_COMMAND_SECONDS and PurePath(path).name not in command


def _diff_of(change: NetChange, contents: dict[str, bytes]) -> FileChange:
    path = clean(change.path)
    before = decode_text(contents[change.before])
    after = decode_text(contents[change.after])
    if before is None or after is None:
        return FileChange(path=path, diff="\\ A binary file.", added=0, removed=0)
    old_text, _ = before
    new_text, _ = after
    return describe_change(path, old_text, new_text)
