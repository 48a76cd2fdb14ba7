"""The net change that some of the agent's work made to each file.

If someone else changed a file between two of the agent's changes, their lines are merged into
`before`, so that what lies between `before` and `after` is the agent's alone.
"""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.entries import FileChange
from pilothouse.core.protocol.safety import (
    Author,
    Checkpointed,
    FilesRestored,
    FileStep,
    FileWritten,
)
from pilothouse.core.session.file_changes import CommandSpan, Work
from pilothouse.core.system.checkpoint_store import UNKEPT, CheckpointStore
from pilothouse.core.system.diffs import describe_change
from pilothouse.core.system.renames import find_renames
from pilothouse.core.undo.authorship import QUICK_COMMAND_SECONDS
from pilothouse.core.undo.file_states import exact_path, merge_states


@dataclass(frozen=True)
class FileEdit:
    """One change to one file, between two of its states."""

    path: str
    before: str
    after: str
    is_doubtful: bool = False
    """It may not be the agent's."""
    is_ignored: bool = False
    """A command made it, in a file that git ignores."""

    @classmethod
    def of(cls, step: FileStep) -> "FileEdit":
        return cls(exact_path(step), step.before, step.after)


@dataclass(frozen=True)
class NetChange(FileEdit):
    """The sum of some edits to one file."""

    original: str = ""
    """The file before the first of them, with nobody's later lines in it."""
    is_entangled: bool = False
    """Someone else changed the same lines in between, so `before` is just `original`."""

    @property
    def in_doubt(self) -> bool:
        return self.is_doubtful or self.is_entangled


async def net_changes(
    store: CheckpointStore, work: Iterable[Work], reverts: Sequence[FilesRestored] = ()
) -> list[NetChange]:
    """Sums up `work`, oldest first, for each file that it left changed. Sorted by path.

    What `reverts` have put back is left out. Raises `GitError` if a checkpoint is gone.
    """
    pieces = [(piece.id, await edits_in(store, piece)) for piece in work]
    return await sum_edits(store, pieces, reverts)


async def sum_edits(
    store: CheckpointStore,
    pieces: Sequence[tuple[int, Sequence[FileEdit]]],
    reverts: Sequence[FilesRestored] = (),
) -> list[NetChange]:
    """As `net_changes`, given the id and the edits of each piece of work."""
    histories: defaultdict[str, _History] = defaultdict(_History)
    events: list[tuple[int, Sequence[FileEdit] | FilesRestored]] = list(pieces)
    events += [(revert.id, revert) for revert in reverts]
    for _, event in sorted(events, key=lambda event: event[0]):
        if not isinstance(event, FilesRestored):
            for edit in event:
                histories[edit.path].add(edit)
            continue
        for step in event.steps:
            if history := histories.get(exact_path(step)):
                history.restore(event, step)
    totals = [await histories[path].total(store) for path in sorted(histories)]
    return [total for total in totals if total.before != total.after]


@dataclass
class _History:
    """What some work, and the reverts since, did to one file."""

    edits: list[FileEdit] = field(default_factory=list)
    states: set[str] = field(default_factory=set)
    """Each state that an edit began from."""
    own_reverts: set[int] = field(default_factory=set)
    """The ids of the reverts that took out nothing but lines of this work's."""
    reverted_to: str | None = None
    """What a revert left after the last edit, if that may have taken out other work's lines."""

    def add(self, edit: FileEdit) -> None:
        _join(self.edits, edit)
        self.states.add(edit.before)
        self.reverted_to = None

    def restore(self, entry: FilesRestored, step: FileStep) -> None:
        """Takes in one step of a revert, or of the redo of one."""
        last = self.edits[-1]
        towards = entry.revert.towards[step.path] if entry.revert else None
        if step.before == last.after and towards in self.states:
            # No merge has to guess at the lines, which it can get wrong where lines repeat.
            self.edits[-1] = replace(last, after=step.after)
            self.own_reverts.add(entry.id)
        elif entry.redoes in self.own_reverts:
            self.add(FileEdit.of(step))
        else:
            self.reverted_to = step.after

    async def total(self, store: CheckpointStore) -> NetChange:
        total = await _sum_of(store, self.edits)
        if self.reverted_to is None:
            return total
        before = await _without(store, [total], self.reverted_to)
        return total if before is None else replace(total, before=before, after=self.reverted_to)


async def edits_in(store: CheckpointStore, piece: Work) -> list[FileEdit]:
    """Returns the changes in one piece of work that may be the agent's."""
    if isinstance(piece, FileWritten):
        return [FileEdit.of(piece.step)]
    edits = []
    for edit in await edits_between(store, piece.start, piece.end):
        name = clean(edit.path)
        author = _author_in(piece, name)
        if author != "other" and piece.includes(name):
            edits.append(replace(edit, is_doubtful=True) if author == "unsure" else edit)
    return edits


async def edits_between(
    store: CheckpointStore, start: Checkpointed, end: Checkpointed
) -> list[FileEdit]:
    """Returns everyone's changes between two checkpoints, in ignored files too."""
    changes = await store.changes(start.tree, end.tree, counts_lines=False)
    edits = [FileEdit(change.path, change.before, change.after) for change in changes]
    if start.ignored_tree and end.ignored_tree:
        for change in await store.changes(start.ignored_tree, end.ignored_tree, counts_lines=False):
            edits.append(FileEdit(change.path, change.before, change.after, is_ignored=True))
    return edits


async def as_diffs(
    store: CheckpointStore, changes: Sequence[NetChange], *, finds_renames: bool = False
) -> list[FileChange]:
    """Returns a diff for each change, or with `finds_renames` one for both paths of a rename.

    Raises `GitError` if a file has been cleaned away.
    """
    states = {state for change in changes for state in (change.before, change.after)}
    contents = await store.contents(states - {UNKEPT})
    if finds_renames:
        return await asyncio.to_thread(_diffs_with_renames, changes, contents)
    return await asyncio.to_thread(lambda: [_diff_of(change, contents) for change in changes])


def _author_in(span: CommandSpan, path: str) -> Author:
    if path in span.end.untouched:
        return "other"
    if span.end.authors:
        return span.end.authors.of(path)
    # Release 0.1.0 logged no authors, only the command and its time.
    if not span.start.command or span.end.seconds is None:
        return "unsure"
    return "agent" if span.end.seconds <= QUICK_COMMAND_SECONDS else "unsure"


def _join(edits: list[FileEdit], later: FileEdit) -> None:
    """Adds an edit to a file's list, as part of the last one if nothing came between them."""
    if not edits:
        edits.append(later)
    elif later.before == edits[-1].after:
        last = edits[-1]
        edits[-1] = replace(
            last,
            after=later.after,
            is_doubtful=last.is_doubtful or later.is_doubtful,
            is_ignored=last.is_ignored and later.is_ignored,
        )
    # In logs of release 0.1.0, a job's span repeats what the file tools did in it.
    elif later.after != edits[-1].after:
        edits.append(later)


async def _sum_of(store: CheckpointStore, edits: list[FileEdit]) -> NetChange:
    if len(edits) == 1:  # So it is for most files, and a command may change thousands.
        return NetChange(**vars(edits[0]), original=edits[0].before)
    edits = [edit for edit in edits if edit.before != edit.after] or edits[:1]
    first = edits[0]
    before = await _without(store, edits[:-1], edits[-1].before)
    return NetChange(
        first.path,
        before=first.before if before is None else before,
        after=edits[-1].after,
        is_doubtful=any(edit.is_doubtful for edit in edits),
        is_ignored=all(edit.is_ignored for edit in edits),
        original=first.before,
        is_entangled=before is None,
    )


async def _without(store: CheckpointStore, edits: list[FileEdit], state: str) -> str | None:
    """Takes `edits` out of a later state of their file. Returns None if that cannot be done."""
    with suppress(OSError):
        for edit in reversed(edits):
            merged = await merge_states(store, base=edit.after, ours=state, theirs=edit.before)
            if merged is None:
                return None
            state = merged
        return state
    return None


def _diffs_with_renames(
    changes: Sequence[NetChange], contents: dict[str, bytes]
) -> list[FileChange]:
    kept = {one.path: one for one in changes if UNKEPT not in (one.before, one.after)}
    renames = find_renames(
        {path: contents[one.before] for path, one in kept.items() if not one.after},
        {path: contents[one.after] for path, one in kept.items() if not one.before},
    )
    old_paths = set(renames.values())
    diffs = []
    for change in changes:
        if old_path := renames.get(change.path):
            diff = _diff_of(replace(change, before=kept[old_path].before), contents)
            text = f"\\ Renamed from {clean(old_path)}.\n{diff.diff}".removesuffix("\n")
            diffs.append(diff.model_copy(update={"diff": text}))
        elif change.path not in old_paths:
            diffs.append(_diff_of(change, contents))
    return diffs


def _diff_of(change: NetChange, contents: dict[str, bytes]) -> FileChange:
    path = clean(change.path)
    if UNKEPT in (change.before, change.after):
        diff = FileChange(path=path, diff="\\ Too large to compare.", added=0, removed=0)
    else:
        diff = _compare(path, contents[change.before], contents[change.after])
    return diff.model_copy(update={"in_doubt": change.in_doubt})


def _compare(path: str, old: bytes, new: bytes) -> FileChange:
    before = decode_text(old)
    after = decode_text(new)
    if before is None or after is None:
        return FileChange(path=path, diff="\\ A binary file.", added=0, removed=0)
    old_text, _ = before
    new_text, _ = after
    return describe_change(path, old_text, new_text)
