"""Puts files back as they were, and never overwrites someone else's work without their word.

The order of things:
1. `prepare_undo` or `prepare_redo` compares the log with the disk and gives a `Restoration`. No
   file of the user's changes yet. Each is stored as it is now, so that an undo can be taken back.
2. The caller shows that to the person. A file is marked `edited` if someone else has changed it
   too, and `unsure` if the change may not be the agent's.
3. `restore` writes the files that have no mark, and those whose mark the person has set aside. It
   logs what it did, and tells the model.

What always holds:
- Every file's contents are read from the store before the first is written.
- A file that has changed since step 1 is left alone.
- So is a path that could not be stored, or that lies behind a link.
- A file that cannot be written gives a warning, and the others are still put back.
"""

import os
import stat
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal

from pilothouse.core.base.atomic import replace_file
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, clip
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note
from pilothouse.core.protocol.questions import Restorable
from pilothouse.core.protocol.safety import FilesRestored, FileStep
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.checkpoint_store import (
    EXECUTABLE_MODE,
    KEPT_DAYS,
    LINK_MODE,
    UNKEPT,
    CheckpointStore,
)
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.changes import NetChange, net_changes

DOUBTS_SET_ASIDE: Final = {"restore": (), "restore_all": ("edited", "unsure")}
"""By the person's answer."""

_MAX_FILE_LIST_LENGTH: Final = 2000
_READ_BITS: Final = 0o444
_EXECUTE_BITS: Final = 0o111


@dataclass(frozen=True)
class Restoration:
    """What an undo or a redo would do, for the person to confirm."""

    action: Literal["undo", "redo"]
    turns: tuple[int, ...]
    files: dict[Restorable, FileStep]
    """Each step leads from what is there now to what would be."""


async def prepare_undo(
    journal: Journal, store: CheckpointStore, since: int | None = None
) -> Restoration:
    """Prepares the undo of every turn from `since` on, or else of the last that changed a file."""
    work = journal.state.file_changes.not_undone
    newest_first = sorted({piece.turn for piece in work}, reverse=True)

    async def reversal_of(turns: tuple[int, ...]) -> Restoration:
        try:
            changes = await net_changes(store, [piece for piece in work if piece.turn in turns])
        except GitError as error:
            raise unreadable_checkpoint_error(error) from None
        return Restoration("undo", turns, _reversing_steps(store, changes))

    if since is not None:
        return await reversal_of(tuple(turn for turn in newest_first if turn >= since))
    for turn in newest_first:
        restoration = await reversal_of((turn,))
        if restoration.files:
            return restoration
    raise UserError("The agent has changed no file in this session that is still to be put back.")


def prepare_redo(journal: Journal, store: CheckpointStore) -> Restoration:
    """Prepares the reversal of the last undo."""
    file_changes = journal.state.file_changes
    if not file_changes.redoable_count:
        raise UserError("There is nothing to redo. /redo follows an /undo.")
    undo = file_changes.undone[-1]
    changes = [NetChange(step.path, step.before, step.after) for step in undo.steps]
    return Restoration("redo", undo.turns, _reversing_steps(store, changes))


async def restore(
    journal: Journal, store: CheckpointStore, restoration: Restoration, despite: Collection[str]
) -> FilesRestored:
    """Carries out a restoration. `despite` names the doubts that the person has set aside."""
    allowed = [
        step
        for file, step in restoration.files.items()
        if file.doubt is None or file.doubt in despite
    ]
    applied = await _apply_steps(journal, store, allowed)
    all_paths = {step.path for step in restoration.files.values()}
    left_alone = all_paths - {step.path for step in applied}
    restored = FilesRestored(
        action=restoration.action,
        turns=restoration.turns,
        steps=tuple(step.model_copy(update={"path": clean(step.path)}) for step in applied),
        kept=tuple(clean(path) for path in sorted(left_alone)),
    )
    if applied:
        names = clip(", ".join(step.path for step in restored.steps), _MAX_FILE_LIST_LENGTH)
        journal.record(Note(text=note(f"files_{restoration.action}", files=names)))
    return journal.record(restored)


def coverage_caveat(checkpoints: Checkpoints) -> str:
    """Says which changes a restoration cannot know of."""
    if checkpoints.off_reason:
        return "Checkpoints are off, so only what the file tools changed is covered."
    return "Files that git ignores are not covered where a command changed them."


def unreadable_checkpoint_error(error: GitError) -> UserError:
    """Returns the error to show when a checkpoint cannot be read."""
    return UserError(
        f"That checkpoint cannot be read ({error}). They are kept for {KEPT_DAYS} days; "
        "for older changes use git."
    )


def store_current_state(store: CheckpointStore, name: str) -> str:
    """Stores a file as it is now, and returns its state. `UNKEPT` if it must be left alone."""
    path = store.root / name
    # Through a folder that has become a link, a write would land somewhere else.
    if os.path.realpath(path.parent) != str(path.parent):
        return UNKEPT
    try:
        return store.store_file(path)
    except OSError:
        return UNKEPT


def write_state(path: Path, state: str, data: bytes, root: Path) -> None:
    """Makes `path` the file or the link that `state` and `data` describe, or deletes it."""
    if not state:
        path.unlink(missing_ok=True)
        _remove_empty_parents(path, root)
    elif state.startswith(LINK_MODE):
        path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(os.fsdecode(data))
    else:
        if path.is_symlink():  # The write would follow it.
            path.unlink(missing_ok=True)
        replace_file(path, data)
        _set_executable(path, executable=state.startswith(EXECUTABLE_MODE))


def _reversing_steps(
    store: CheckpointStore, changes: list[NetChange]
) -> dict[Restorable, FileStep]:
    """Returns the steps that take back `changes`, given what is on disk now."""
    files = {}
    for change in changes:
        current = store_current_state(store, change.path)
        if change.before in (current, UNKEPT):
            continue
        # A folder that holds only the agent's files is gone once they are.
        if current == UNKEPT and _has_changes_under(change.path, changes):
            current = ""
        preview = Restorable(
            path=clean(change.path),
            effect="restore" if change.before else "delete",
            doubt=_doubt_about(change, current),
        )
        files[preview] = FileStep(path=change.path, before=current, after=change.before)
    return files


def _has_changes_under(folder: str, changes: list[NetChange]) -> bool:
    return any(change.path.startswith(f"{folder}/") for change in changes)


def _doubt_about(change: NetChange, current_state: str) -> Literal["edited", "unsure"] | None:
    if change.is_shared or current_state != change.after:
        return "edited"
    if change.is_doubtful:
        return "unsure"
    return None


async def _apply_steps(
    journal: Journal, store: CheckpointStore, steps: list[FileStep]
) -> list[FileStep]:
    """Returns the steps that were carried out."""
    try:
        contents = await store.contents(step.after for step in steps)
    except GitError as error:
        raise unreadable_checkpoint_error(error) from None
    # Deletions come first, to clear the way where a file takes the place of a folder.
    deletions = [step for step in steps if not step.after]
    writes = [step for step in steps if step.after]
    applied = []
    for step in deletions + writes:
        try:
            # It may have been saved again while the person read the preview.
            if step.before != UNKEPT and store_current_state(store, step.path) == step.before:
                write_state(store.root / step.path, step.after, contents[step.after], store.root)
                applied.append(step)
        except OSError as error:
            journal.notify(f"Cannot put back {step.path}: {error.strerror}.", "warning")
    return applied


def _remove_empty_parents(path: Path, root: Path) -> None:
    with suppress(OSError):  # The first folder that is not empty ends it.
        for folder in path.parents:
            if folder == Path.cwd() or root not in folder.parents:
                break
            folder.rmdir()


def _set_executable(path: Path, *, executable: bool) -> None:
    mode = stat.S_IMODE(path.stat().st_mode)
    is_executable = bool(mode & stat.S_IXUSR)
    if executable and not is_executable:
        # Whoever may read it may run it.
        path.chmod(mode | (mode & _READ_BITS) >> 2)
    elif is_executable and not executable:
        path.chmod(mode & ~_EXECUTE_BITS)
