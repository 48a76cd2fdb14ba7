"""The net change that some of the agent's work made to each file."""

import asyncio
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Final

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.entries import FileChange
from pilothouse.core.protocol.safety import FileStep, FileWritten
from pilothouse.core.session.file_changes import CommandSpan
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.system.diffs import describe_change

QUICK: Final = 1.0
"""In a command that takes longer, the person had time to save a file of their own."""


@dataclass
class NetChange:
    path: str
    before: str
    after: str
    doubtful: bool = False
    shared: bool = False
    """Someone else changed it between two of the agent's changes."""


async def net_changes(
    store: CheckpointStore, work: Iterable[CommandSpan | FileWritten]
) -> list[NetChange]:
    """Raises `GitError`."""
    files: dict[str, NetChange] = {}
    for piece in work:
        for step, doubtful in await _steps(store, piece):
            net = files.setdefault(step.path, NetChange(step.path, step.before, step.before))
            # While a job runs, a stretch also sees what the file tools did in it.
            if net.after != step.after:
                net.shared |= net.after != step.before
                net.after, net.doubtful = step.after, net.doubtful or doubtful
    return sorted((net for net in files.values() if net.before != net.after), key=lambda n: n.path)


async def _steps(
    store: CheckpointStore, piece: CommandSpan | FileWritten
) -> Iterator[tuple[FileStep, bool]]:
    if isinstance(piece, FileWritten):
        return iter([(piece.step, False)])
    return (
        (FileStep(path=c.path, before=c.before, after=c.after), _in_doubt(piece, c.path))
        for c in await store.changes(piece.start.tree, piece.end.tree)
        if clean(c.path) not in piece.end.untouched
    )


def _in_doubt(stretch: CommandSpan, path: str) -> bool:
    command, seconds = stretch.start.command, stretch.end.seconds
    if not command or seconds is None:
        return True
    return seconds > QUICK and PurePath(path).name not in command


async def as_diffs(store: CheckpointStore, nets: list[NetChange]) -> list[FileChange]:
    contents = await store.contents(state for net in nets for state in (net.before, net.after))

    def describe(net: NetChange) -> FileChange:
        before, after = decode_text(contents[net.before]), decode_text(contents[net.after])
        if before is None or after is None:
            return FileChange(path=clean(net.path), diff="\\ A binary file.", added=0, removed=0)
        return describe_change(clean(net.path), before[0], after[0])

    return await asyncio.to_thread(lambda: [describe(net) for net in nets])
