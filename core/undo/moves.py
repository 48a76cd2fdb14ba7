"""Finds where the agent moved files to, so that an undo cannot take back half of a move.

If a file was moved and its old place is not put back, the new place holds the only copy. Git's
stash is such a place, since no undo puts an entry back into it.
"""

from collections.abc import Collection, Iterable, Sequence

from pilothouse.core.session.file_changes import CommandSpan, Work
from pilothouse.core.undo.changes import FileEdit


def may_hold_contents_of(
    sources: Collection[str], pieces: Iterable[Sequence[FileEdit]]
) -> set[str]:
    """Returns the paths that those in `sources` may have been moved to, directly or in steps.

    `pieces` has the edits of each command or call, oldest first.
    """
    destinations: set[str] = set()
    for edits in pieces:
        left = [
            edit
            for edit in edits
            if edit.before and (edit.path in sources or edit.path in destinations)
        ]
        old_states = {edit.before for edit in left}
        # A command may edit a file as well as move it, and then any new file could be the one.
        one_was_deleted = any(not edit.after for edit in left)
        for edit in edits:
            if edit.after in old_states or (one_was_deleted and not edit.before):
                destinations.add(edit.path)
    return destinations


def taken_from_stash(work: Sequence[Work], pieces: Sequence[Sequence[FileEdit]]) -> set[str]:
    """Returns the paths that may hold a stash entry which `work` used up, and did not make.

    `pieces` has the edits of each piece of `work`.
    """
    own_entries: set[str] = set()
    paths: set[str] = set()
    for piece, edits in zip(work, pieces, strict=True):
        if isinstance(piece, CommandSpan):
            own_entries.update(piece.end.stashed)
            if not own_entries.issuperset(piece.end.unstashed):
                paths.update(edit.path for edit in edits)
    return paths | may_hold_contents_of(paths, pieces)
