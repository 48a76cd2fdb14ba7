"""Carries out an undo or a redo that the person has seen and agreed to.

It is one transaction: either every chosen file is put back and the log says so, or no file changes
and the log says nothing, so that the same undo can be tried again.

Thousands of files take seconds, so they are written in a thread. The recorder logs no checkpoint
meanwhile, and no turn begins its work. Once the writing has begun, it is not interrupted.
"""

import asyncio
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Final

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UnsavedError
from pilothouse.core.base.paths import expand_tilde
from pilothouse.core.base.text import clean, clip
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note
from pilothouse.core.protocol.safety import FilesRestored, FileStep
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.checkpoints import Checkpoints
from pilothouse.core.system.letter_case import as_spelled_on_disk
from pilothouse.core.undo.file_states import exact_path
from pilothouse.core.undo.recorder import ChangeRecorder
from pilothouse.core.undo.restorations import Choice, Restoration, store_errors_explained

_MAX_FILE_LIST_LENGTH: Final = 2000
_MOST_CLEARED_AT_ONCE: Final = 50
"""Up to so many old files are gone before a client hears of the entry. More would take too long."""


async def restore(
    journal: Journal, recorder: ChangeRecorder, restoration: Restoration, choice: Choice
) -> FilesRestored:
    """Raises `TransactionFailed`."""
    store = recorder.store
    chosen = [step for file in restoration.files if (step := file.step_for(choice))]
    blocked = {step.path for step in await asyncio.to_thread(blocked_steps, store.root, chosen)}
    steps = [step for step in chosen if step.path not in blocked]
    paths = [clean(file.path) for file in restoration.files]
    entry = FilesRestored(
        action=restoration.action,
        turns=restoration.turns,
        steps=tuple(steps),
        kept=tuple(sorted(set(paths) - {step.path for step in steps})),
        task=restoration.task,
        paths=tuple(paths) if restoration.is_of_some_files else (),
    )
    if not steps:
        return journal.record(entry)

    with store_errors_explained(store):
        contents = await store.contents(step.after for step in steps)
    # A checkpoint keeps no permissions, and an ignored file may hold secrets.
    private = {clean(file.path) for file in restoration.files if file.is_ignored}
    names = clip(", ".join(step.path for step in steps), _MAX_FILE_LIST_LENGTH)

    async def write_and_tell_model() -> FilesRestored:
        restored = await write_and_log(journal, recorder, entry, contents, private)
        journal.record(Note(text=note(f"files_{restoration.action}", files=names)))
        return restored

    return await uncancellable(write_and_tell_model())


async def write_and_log(
    journal: Journal,
    recorder: ChangeRecorder,
    entry: FilesRestored,
    contents: Mapping[str, bytes],
    private: Collection[str],
) -> FilesRestored:
    """Takes the entry's steps and logs it, or does neither and raises `TransactionFailed`.

    Its thread cannot be stopped, so the caller must make it `uncancellable`.
    """
    async with recorder.restoring():
        transaction = recorder.begin_transaction(entry.action, entry.steps)
        await asyncio.to_thread(transaction.apply, contents, private)
        try:
            entry = entry.model_copy(update={"transaction": transaction.intent.id})
            restored = journal.record_or_raise(entry)
        except UnsavedError as error:
            raise await asyncio.to_thread(transaction.failure, str(error)) from None
        if len(entry.steps) > _MOST_CLEARED_AT_ONCE:
            await asyncio.to_thread(transaction.close)
        else:
            transaction.close()
    return restored


def blocked_steps(root: Path, steps: Sequence[FileStep]) -> list[FileStep]:
    """Returns the steps that a file which is to stay is in the way of."""
    deleted = {root / exact_path(step) for step in steps if not step.after}
    return [step for step in steps if _is_blocked(root, step, deleted)]


def coverage_caveat(checkpoints: Checkpoints, restoration: Restoration) -> str:
    """Says what a restoration does not put back."""
    if checkpoints.off_reason:
        return "Checkpoints are off, so only what the file tools changed is covered."
    caveat = "Of the files that git ignores, new ones, large ones and build folders are left alone."
    if any(map(_may_change_repository, restoration.commands)):
        caveat += (
            " Only files go back: git's branch, commits, index and stash stay as they are now."
        )
    return caveat


def paths_from_root(names: Sequence[str], cwd: Path, root: Path) -> list[str]:
    """Returns what the person typed as the log has it: from the root, or else absolute."""
    paths = []
    for name in names:
        given = Path(os.path.normpath(cwd / expand_tilde(name, None)))
        # A link is a file of its own, so only the folders above it are resolved.
        path = as_spelled_on_disk(given.parent.resolve() / given.name)
        paths.append(str(path.relative_to(root) if path.is_relative_to(root) else path))
    return paths


def _may_change_repository(command: str) -> bool:
    return any(part.program == "git" for part in analyse(command).changing_parts)


def _is_blocked(root: Path, step: FileStep, deleted: set[Path]) -> bool:
    """Whether a file that is to stay is in the way: above the path, or in a folder at the path."""
    path = root / exact_path(step)
    if any(parent.is_file() and parent not in deleted for parent in path.parents):
        return True
    if path.is_symlink() or not path.is_dir():
        return False
    return any(not inside.is_dir() and inside not in deleted for inside in path.rglob("*"))
