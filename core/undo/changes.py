"""The net change that some of the agent's work made to each file.

If someone else changed a file between two of the agent's changes, their lines are merged into
`before`, so that what lies between `before` and `after` is the agent's alone.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.entries import FileChange
from pilothouse.core.protocol.safety import Author, Checkpointed, FileStep, FileWritten
from pilothouse.core.session.file_changes import CommandSpan, Work
from pilothouse.core.system.checkpoint_store import UNKEPT, CheckpointStore
from pilothouse.core.system.diffs import describe_change
from pilothouse.core.undo.authorship import QUICK_COMMAND_SECONDS
from pilothouse.core.undo.file_states import exact_path, merge_states


@dataclass(frozen=True)
class Edit:
    """One change to one file, between two of its states."""

    path: str
    before: str
    after: str
    is_doubtful: bool = False
    """It may not be the agent's."""
    is_ignored: bool = False
    """A command made it, in a file that git ignores."""

    @classmethod
    def of(cls, step: FileStep) -> "Edit":
        return cls(exact_path(step), step.before, step.after)


@dataclass(frozen=True)
class NetChange(Edit):
    """The sum of some edits to one file."""

    original: str = ""
    """The file before the first of them, with nobody's later lines in it."""
    is_entangled: bool = False
    """Someone else changed the same lines in between, so `before` is just `original`."""

    @property
    def in_doubt(self) -> bool:
        return self.is_doubtful or self.is_entangled


async def net_changes(store: CheckpointStore, work: Iterable[Work]) -> list[NetChange]:
    """Sums up `work`, oldest first, for each file that it left changed. Sorted by path.

    Raises `GitError` if a checkpoint has been cleaned away.
    """
    edits_by_path: dict[str, list[Edit]] = {}
    for piece in work:
        for edit in await edits_in(store, piece):
            _join(edits_by_path.setdefault(edit.path, []), edit)
    totals = [await _sum_of(store, edits) for _, edits in sorted(edits_by_path.items())]
    return [total for total in totals if total.before != total.after]


async def edits_in(store: CheckpointStore, piece: Work) -> list[Edit]:
    """Returns the changes in one piece of work that may be the agent's."""
    if isinstance(piece, FileWritten):
        return [Edit.of(piece.step)]
    edits = []
    for edit in await edits_between(store, piece.start, piece.end):
        name = clean(edit.path)
        author = _author_in(piece, name)
        if author != "other" and piece.includes(name):
            edits.append(replace(edit, is_doubtful=author == "unsure"))
    return edits


async def edits_between(
    store: CheckpointStore, start: Checkpointed, end: Checkpointed
) -> list[Edit]:
    """Returns everyone's changes between two checkpoints, in ignored files too."""
    changes = await store.changes(start.tree, end.tree)
    edits = [Edit(change.path, change.before, change.after) for change in changes]
    if start.ignored_tree and end.ignored_tree:
        for change in await store.changes(start.ignored_tree, end.ignored_tree):
            edits.append(Edit(change.path, change.before, change.after, is_ignored=True))
    return edits


async def as_diffs(store: CheckpointStore, changes: Sequence[NetChange]) -> list[FileChange]:
    """Returns a diff for each change. Raises `GitError` if a file has been cleaned away."""
    states = {state for change in changes for state in (change.before, change.after)}
    contents = await store.contents(states - {UNKEPT})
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


def _join(edits: list[Edit], later: Edit) -> None:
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


async def _sum_of(store: CheckpointStore, edits: list[Edit]) -> NetChange:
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


async def _without(store: CheckpointStore, edits: list[Edit], state: str) -> str | None:
    """Takes `edits` out of a later state of their file. Returns None if that cannot be done."""
    with suppress(OSError):
        for edit in reversed(edits):
            merged = await merge_states(store, base=edit.after, ours=state, theirs=edit.before)
            if merged is None:
                return None
            state = merged
        return state
    return None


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
