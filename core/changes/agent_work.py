"""Reads the record of who changed what, for lists of changes.

The agent's change to a file is shown against the file as it is now: what anyone changed later is
merged into both sides. Its lines then have the numbers that an editor shows, and a hunk can be
reverted. Where later changes overlap it, that cannot be done, and then:

- For the whole session, the new side is the file as it is, and the change is marked as `both`.
- For a turn or a task, the change is shown as it was made.
"""

import asyncio
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Final

from pilothouse.core.changes.versions import Difference, Differences
from pilothouse.core.checks.change import by_products, state_now
from pilothouse.core.protocol.changes import ChangeAuthor
from pilothouse.core.protocol.safety import FileWritten
from pilothouse.core.session.file_changes import Work
from pilothouse.core.system.checkpoint_store import UNKEPT
from pilothouse.core.undo.changes import FileEdit, NetChange, edits_in, sum_edits
from pilothouse.core.undo.file_states import current_state, merge_states
from pilothouse.core.undo.recorder import ChangeRecorder

_MOST_REMEMBERED: Final = 20_000


class AgentWork:
    """Sums up the agent's work in one tree, and remembers what git has told it."""

    def __init__(self, recorder: ChangeRecorder) -> None:
        self._recorder = recorder
        self._store = recorder.store
        self._edits: dict[object, list[FileEdit]] = {}
        self._merges: dict[tuple[str, str, str], str | None] = {}

    async def differences(
        self, work: Sequence[Work], *, is_all: bool, first: int | None
    ) -> Differences:
        """`is_all` says that no work of the agent's came later. Raises `GitError` and `OSError`.

        With `first`, only so many paths are compared.
        """
        edits = [edit for piece in work for edit in await self.edits_in(piece)]
        paths = sorted({edit.path for edit in edits})
        pending = set(paths[first:] if first else ())
        sum_up = partial(self._sum, without=pending)
        changes = await sum_up(work)
        left_out = await by_products(changes, work, sum_up)
        changes = [change for change in changes if change.path not in left_out]
        states = await asyncio.to_thread(lambda: list(map(self._state_now, changes)))
        differences = []
        for change, now in zip(changes, states, strict=True):
            difference = Difference(change.path, change.before, change.after, _author_of(change))
            before = await self._before_as_of(change, now)
            if before is not None:
                difference = replace(difference, before=before, after=now)
            elif is_all:
                difference = replace(difference, after=now, author="both")
            differences.append(difference)
        found = [one for one in differences if one.before != one.after]
        return Differences(found, pending=len(pending))

    async def with_authors(self, differences: Sequence[Difference]) -> list[Difference]:
        """Says whose each change is, of those between an earlier tree and the present one."""
        log = self._recorder.log
        pieces = [(piece.id, await self.edits_in(piece)) for piece in log.changes]
        pieces += [(entry.id, list(map(FileEdit.of, entry.steps))) for entry in log.restores]
        histories = defaultdict(list)
        for _, edits in sorted(pieces, key=lambda piece: piece[0]):
            for edit in edits:
                histories[edit.path].append(edit)
        still_changed = {change.path for change in await self._sum(log.not_undone)}
        return [
            replace(one, author=_author_by(histories[one.path], one))
            if one.path in still_changed
            else one
            for one in differences
        ]

    async def edits_in(self, piece: Work) -> list[FileEdit]:
        if isinstance(piece, FileWritten):
            return [FileEdit.of(piece.step)]
        key = (piece.id, piece.only, piece.without)
        if key not in self._edits:
            self._edits[key] = await edits_in(self._store, piece)
        return self._edits[key]

    async def _sum(self, work: Iterable[Work], without: Container[str] = ()) -> list[NetChange]:
        pieces = [
            (piece.id, [edit for edit in await self.edits_in(piece) if edit.path not in without])
            for piece in work
        ]
        return await sum_edits(self._store, pieces, self._recorder.log.reverts)

    def _state_now(self, change: NetChange) -> str:
        """Storing a file waits for the disk, so one that the agent left is not stored again.

        An added one is: it can be listed even after the store has cleaned its old versions away.
        """
        if change.before and current_state(self._store, change.path) == change.after != UNKEPT:
            return change.after
        return state_now(self._store, change.path)

    async def _before_as_of(self, change: NetChange, now: str) -> str | None:
        """Returns the file as it is now but for the change, or None if they overlap."""
        if now == change.after:
            return change.before
        key = (change.before, change.after, now)
        if key not in self._merges:
            if len(self._merges) > _MOST_REMEMBERED:
                self._merges.clear()
            self._merges[key] = await merge_states(
                self._store, base=change.after, ours=now, theirs=change.before
            )
        return self._merges[key]


def _author_of(change: NetChange) -> ChangeAuthor:
    if change.is_doubtful:
        return "unsure"
    return "both" if change.is_entangled else "agent"


def _author_by(history: Sequence[FileEdit], difference: Difference) -> ChangeAuthor:
    """`history` is all that this session did to the file, oldest first."""
    state = difference.after
    is_doubtful = False
    is_unbroken = True
    for count, edit in enumerate(reversed(history)):
        if edit.after == difference.before:
            # What came before is in the old version already, as after a commit.
            if not count:
                return "other"
            break
        if edit.after != state:
            is_unbroken = False
        if edit.is_doubtful:
            is_doubtful = True
        state = edit.before
        if state == difference.before:
            break
    if is_doubtful:
        return "unsure"
    return "agent" if is_unbroken and state == difference.before else "both"
