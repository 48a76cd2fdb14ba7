"""Puts back hunks, files or a task on the person's word, and brings them back again.

The rules:

- A revert is one transaction, logged as an undo. So the verdict goes stale, and a redo reverses it.
- All of it happens, or none. A file that is no longer the version that was shown refuses it.
- What is written comes from the checkpoint store, never from a client, so it holds no placeholder.
- The file as it was is stored first, so even the person's own lines can be brought back.
- The model is told at its next step, with the lines if they are few.

The caller sees to it that no turn is running.
"""

import asyncio
from collections.abc import Collection, Sequence
from typing import Final

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, clip, one_line
from pilothouse.core.changes.agent_work import AgentWork
from pilothouse.core.changes.hunks import TextVersion, find_hunks, without_hunks
from pilothouse.core.changes.showing import shown_text
from pilothouse.core.changes.versions import old_path_of, path_of, read_versions, require_listed
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.changes import ChangedFile
from pilothouse.core.protocol.safety import FilesRestored, FileStep, Reverted
from pilothouse.core.session.file_changes import Work
from pilothouse.core.session.journal import Journal
from pilothouse.core.system.checkpoint_store import LINK_MODE, UNKEPT
from pilothouse.core.system.diffs import describe_change
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.file_states import (
    exact_path,
    make_step,
    merge_states,
    mode_of,
    store_current_state,
)
from pilothouse.core.undo.recorder import ChangeRecorder
from pilothouse.core.undo.restorations import prepare_undo, store_errors_explained
from pilothouse.core.undo.restoring import blocked_steps, write_and_log

_LONGEST_FILE_LIST: Final = 2000
_LONGEST_DIFF_TOLD: Final = 4000


class Reverter:
    """Reverts changes in one tree. Each method raises `UserError`, and has then changed no file."""

    def __init__(self, journal: Journal, recorder: ChangeRecorder, agent_work: AgentWork) -> None:
        self._journal = journal
        self._recorder = recorder
        self._store = recorder.store
        self._agent_work = agent_work

    async def revert_files(self, files: Sequence[ChangedFile]) -> None:
        steps = {step.path: step for file in files for step in _steps_back(file)}
        await self._revert(list(steps.values()), {path: one.after for path, one in steps.items()})
        self._journal.queue_note(note("files_reverted", files=_names(steps)))

    async def revert_hunks(self, file: ChangedFile, ids: Collection[str]) -> None:
        _require_revertible(file)
        with store_errors_explained(self._store):
            contents = await read_versions(self._store, (file.old_version, file.new_version))
            old = contents[file.old_version]
            new = contents[file.new_version]
            data = await asyncio.to_thread(_without, old, new, set(ids))
            new_mode = mode_of(file.new_version)
            modes = (mode_of(file.old_version), new_mode)
            if "" in modes or LINK_MODE in modes:  # Its lines cannot go without the file itself.
                await self.revert_files([file])
                return
            version = await asyncio.to_thread(self._store.store_bytes, new_mode, data)
        diff = await asyncio.to_thread(self._describe, new, data)
        step = make_step(path_of(file), file.new_version, version)
        await self._revert([step], {step.path: file.old_version}, hunks=len(set(ids)))
        self._journal.queue_note(note("hunks_reverted", file=step.path, diff=diff))

    async def revert_task(self, task: str) -> None:
        """Keeps what anyone changed later. If it cannot, `/undo` is there to ask what to do."""
        restoration = await prepare_undo(self._journal.state, self._store, task=task)
        marked = [one.path for one in restoration.files if one.doubt or one.current == UNKEPT]
        if marked:
            raise UserError(
                f"Reverting {restoration.task} could lose other work in {_names(marked, 200)}. "
                f"No file was changed. /undo {restoration.task} lets you choose."
            )
        steps = [make_step(one.path, one.current, one.target) for one in restoration.files]
        entry = FilesRestored(
            action="undo",
            turns=restoration.turns,
            steps=tuple(steps),
            task=restoration.task,
            revert=Reverted(),
        )
        await self._write(entry, [one.path for one in restoration.files if one.is_ignored])
        names = _names([step.path for step in steps])
        self._journal.queue_note(note("task_reverted", task=restoration.task or "", files=names))

    async def undo_last(self) -> None:
        """Later changes to the same files are kept, as long as they are to other lines."""
        reverts = [entry for entry in self._recorder.log.undone if entry.revert]
        if not reverts:
            raise UserError("There is no revert to undo.")
        last = reverts[-1]
        if last.task and await self._was_worked_on_since(last):
            raise UserError(
                f"The agent has changed the files of {last.task} since the revert, so it cannot "
                "be undone. /undo that work first, or ask for the task again."
            )
        steps = []
        with store_errors_explained(self._store):
            for step in last.steps:
                path = exact_path(step)
                now = await asyncio.to_thread(store_current_state, self._store, path)
                if now == UNKEPT and not step.after:  # A folder, which its own files leave.
                    now = ""
                back = await merge_states(
                    self._store, base=step.after, ours=now, theirs=step.before
                )
                if back is None:
                    raise UserError(
                        f"The same lines of {step.path} have changed since the revert, so it "
                        "cannot be undone. No file was changed."
                    )
                steps.append(make_step(path, now, back))
        entry = FilesRestored(
            action="redo", turns=last.turns, steps=tuple(steps), task=last.task, redoes=last.id
        )
        await self._write(entry)
        self._journal.queue_note(note("files_redo", files=_names([step.path for step in steps])))

    async def _revert(
        self, steps: Sequence[FileStep], towards: dict[str, str], hunks: int = 0
    ) -> None:
        await asyncio.to_thread(self._require_as_shown, steps)
        turns, ignored = await self._history_of(towards.keys(), self._recorder.log.not_undone)
        entry = FilesRestored(
            action="undo",
            turns=turns,
            steps=tuple(steps),
            paths=tuple(towards),
            revert=Reverted(towards=towards, hunks=hunks),
        )
        await self._write(entry, ignored)

    def _require_as_shown(self, steps: Sequence[FileStep]) -> None:
        for step in steps:
            with store_errors_explained(self._store):
                now = store_current_state(self._store, exact_path(step))
            is_folder_in_the_way = now == UNKEPT and not step.before  # `_write` looks into it.
            if now != step.before and not is_folder_in_the_way:
                raise UserError(
                    f"{step.path} has changed since the version that was shown, so nothing was "
                    "reverted. Look at it again, among the whole session's changes if need be."
                )

    async def _was_worked_on_since(self, revert: FilesRestored) -> bool:
        later = [piece for piece in self._recorder.log.not_undone if piece.id > revert.id]
        turns, _ = await self._history_of({step.path for step in revert.steps}, later)
        return bool(turns)

    async def _history_of(
        self, paths: Collection[str], work: Sequence[Work]
    ) -> tuple[tuple[int, ...], set[str]]:
        """Returns the turns that changed these files, and those of the files that git ignores."""
        turns = set()
        ignored = set()
        for piece in work:
            try:
                edits = await self._agent_work.edits_in(piece)
            except GitError:  # An old checkpoint is gone, which need not stop a revert.
                continue
            for edit in edits:
                if clean(edit.path) in paths:
                    turns.add(piece.turn)
                    if edit.is_ignored:
                        ignored.add(edit.path)
        return tuple(sorted(turns, reverse=True)), ignored

    async def _write(self, entry: FilesRestored, ignored: Collection[str] = ()) -> None:
        if blocked := await asyncio.to_thread(blocked_steps, self._store.root, entry.steps):
            raise UserError(
                f"Another file is in the way of {blocked[0].path}. No file was changed. "
                "Move that one, or revert both together."
            )
        with store_errors_explained(self._store):
            contents = await read_versions(self._store, (step.after for step in entry.steps))
        private = set(map(clean, ignored))
        await uncancellable(write_and_log(self._journal, self._recorder, entry, contents, private))

    def _describe(self, before: bytes, after: bytes) -> str:
        # Whole files are redacted, since a line of a key is known only by the lines around it.
        files = (TextVersion.of(before), TextVersion.of(after))
        old, new = (shown_text(file.text, self._journal.redactor) if file else "" for file in files)
        return clip(describe_change("", old, new).diff, _LONGEST_DIFF_TOLD)


def _steps_back(file: ChangedFile) -> list[FileStep]:
    _require_revertible(file)
    path = path_of(file)
    old_path = old_path_of(file)
    if old_path == path:
        return [make_step(path, file.new_version, file.old_version)]
    return [make_step(path, file.new_version, ""), make_step(old_path, "", file.old_version)]


def _require_revertible(file: ChangedFile) -> None:
    require_listed(file)
    if UNKEPT in (file.old_version, file.new_version):
        raise UserError(f"No copy of {file.path} was kept, so it cannot be reverted here. Use git.")


def _without(old_data: bytes, new_data: bytes, ids: set[str]) -> bytes:
    old = TextVersion.of(old_data)
    new = TextVersion.of(new_data)
    if old is None or new is None:
        raise UserError("A binary file has no hunks. Revert the whole file.")
    hunks = [hunk for hunk in find_hunks(old, new) if hunk.id in ids]
    if len(hunks) != len(ids):
        raise UserError("That hunk is not in the file's change. Look at the file again.")
    return without_hunks(old, new, hunks)


def _names(paths: Collection[str], length: int = _LONGEST_FILE_LIST) -> str:
    return one_line(", ".join(map(clean, paths)), length)
