"""Works out an undo or a redo from the log and the disk. It changes no file of the user's.

Each file of a `Restoration` is stored as it is now, so that an undo can itself be taken back. A
file gets a mark if putting it back could lose someone's work:

- `unsure`: the change may not be the agent's.
- `edited`: someone else has changed the file too. When one task or one file was asked for, that
  needs no mark as long as the agent's lines can be taken out and the others kept.
- `overlaps`: work of the agent's that is to stay changed the same lines later.
- `moved`: the agent may have moved here a file whose old place is not being put back.
- `unstashed`: the agent may have popped here a stash entry that the undone work did not make.

A marked file is left as it is unless the person says otherwise.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Literal

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.questions import Restorable
from pilothouse.core.protocol.safety import FilesRestored, FileStep
from pilothouse.core.session.file_changes import CommandSpan, FileChangeLog, Work
from pilothouse.core.session.state import State
from pilothouse.core.system.checkpoint_store import KEPT_DAYS, UNKEPT, CheckpointStore, is_missing
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.changes import FileEdit, NetChange, edits_in, net_changes
from pilothouse.core.undo.file_states import (
    exact_path,
    make_step,
    merge_states,
    store_current_state,
)
from pilothouse.core.undo.moves import may_hold_contents_of, taken_from_stash
from pilothouse.core.undo.transaction import TransactionFailed

Choice = Literal["restore", "merge", "restore_all"]
"""The answers to a `RestoreQuestion` that go ahead."""
Doubt = Literal["edited", "unsure", "overlaps", "moved", "unstashed"]


@dataclass(frozen=True)
class FileRestoration:
    """What one file is now, and what it would become."""

    path: str
    current: str
    target: str
    doubt: Doubt | None = None
    merged: str | None = None
    """For an `edited` file: the file with only the agent's lines taken out."""
    is_ignored: bool = False

    @property
    def preview(self) -> Restorable:
        return Restorable(
            path=clean(self.path),
            effect="restore" if self.target else "delete",
            doubt=self.doubt,
            can_merge=self.merged is not None,
        )

    def step_for(self, choice: Choice) -> FileStep | None:
        """Returns None if the file is to be left as it is."""
        if self.current == UNKEPT:
            return None
        if self.doubt is None or choice == "restore_all":
            return make_step(self.path, self.current, self.target)
        if choice == "merge" and self.merged is not None:
            return make_step(self.path, self.current, self.merged)
        return None


@dataclass(frozen=True)
class Restoration:
    """What an undo or a redo would do, for the person to confirm."""

    action: Literal["undo", "redo"]
    turns: tuple[int, ...] = ()
    files: Sequence[FileRestoration] = ()
    task: str | None = None
    is_of_some_files: bool = False
    commands: Sequence[str] = ()
    """The shell commands whose changes it takes back."""

    @property
    def choices(self) -> tuple[Choice, ...]:
        if any(file.merged is not None for file in self.files):
            return ("restore", "merge", "restore_all")
        if any(file.doubt for file in self.files):
            return ("restore", "restore_all")
        return ("restore",)


async def prepare_undo(
    state: State,
    store: CheckpointStore,
    *,
    task: str | None = None,
    paths: Sequence[str] = (),
    with_leftovers: bool = False,
) -> Restoration:
    """Prepares the undo of a task, or else of the last turn that changed a file.

    `paths` are the files or folders to keep to, from the root. A turn that an undo has dealt with
    is passed over, though that left some files. `with_leftovers` goes back to those files, if the
    undo was the last thing done.
    """
    log = state.file_changes
    if task is not None:
        task_id, work = work_of_task(state, task)
        restoration = await _reverse(log, store, work, task=task_id, paths=paths)
        if not restoration.files:
            raise UserError(f"Task {task_id} has {_nothing_left(paths)} See /diff {task_id}.")
        return restoration

    undos = log.undone[:-1] if with_leftovers and log.redoable_count else log.undone
    whole_undos = [undo for undo in undos if not undo.task and not undo.paths]
    dealt_with = set() if paths else {turn for undo in whole_undos for turn in undo.turns}
    work = log.not_undone
    for turn in sorted({piece.turn for piece in work} - dealt_with, reverse=True):
        of_turn = [piece for piece in work if piece.turn == turn]
        restoration = await _reverse(log, store, of_turn, paths=paths)
        if restoration.files:
            return restoration
    if paths:
        raise UserError(f"This session has {_nothing_left(paths)} /diff lists its changes.")
    raise UserError("The agent has changed no file in this session that is still to be put back.")


async def prepare_rewind(log: FileChangeLog, store: CheckpointStore, turn: int) -> Restoration:
    """Prepares the undo of every turn from `turn` on."""
    return await _reverse(log, store, [piece for piece in log.not_undone if piece.turn >= turn])


def prepare_redo(log: FileChangeLog, store: CheckpointStore) -> Restoration:
    """Prepares the reversal of the last undo."""
    if not log.redoable_count:
        raise UserError("There is nothing to redo. /redo follows an /undo.")
    undo = log.undone[-1]
    files = []
    with store_errors_explained(store):
        for step in undo.steps:
            path = exact_path(step)
            current = _state_once_cleared(store, path, [other.path for other in undo.steps])
            if current != step.before:
                doubt: Doubt | None = None if current == step.after else "edited"
                files.append(FileRestoration(path, current, step.before, doubt))
    files = _with_moves_marked(files, [[FileEdit.of(step) for step in undo.steps]])
    return Restoration("redo", undo.turns, files, undo.task)


def work_of_task(state: State, name: str) -> tuple[str, list[Work]]:
    """Returns the id of the plan's task that `name` means, and its work that is not undone."""
    plan_state = state.plan_state
    task = plan_state.id_for(name)
    if task not in plan_state.tasks:
        known = f"Its tasks are {', '.join(plan_state.tasks)}."
        advice = known if plan_state.tasks else "There is no plan, so leave the task out."
        raise UserError(f"{name!r} is no task of the plan. {advice}")
    # An earlier plan may have had a task with the same id.
    work = state.file_changes.not_undone
    return task, [
        piece for piece in work if piece.turn >= plan_state.first_turn and piece.task == task
    ]


@contextmanager
def store_errors_explained(store: CheckpointStore) -> Iterator[None]:
    try:
        yield
    except GitError as error:
        problem = "has expired or was removed" if is_missing(error) else f"cannot be read ({error})"
        raise UserError(
            f"That checkpoint {problem}, so no file was changed. Checkpoints are kept for "
            f"{KEPT_DAYS} days; for older changes use git."
        ) from None
    except OSError as error:
        raise TransactionFailed(
            f"Cannot write in {store.folder}: {error.strerror}. No file was changed. "
            "Mend that, and try again."
        ) from None


def _nothing_left(paths: Sequence[str]) -> str:
    where = f" to {', '.join(map(clean, paths))}" if paths else ""
    return f"no change{where} that is still to be put back."


async def _reverse(
    log: FileChangeLog,
    store: CheckpointStore,
    work: Sequence[Work],
    *,
    task: str | None = None,
    paths: Sequence[str] = (),
) -> Restoration:
    with store_errors_explained(store):
        changes = await net_changes(store, work, log.reverts)
        all_paths = {change.path for change in changes}
        if paths:
            changes = [change for change in changes if _is_among(change.path, paths)]
        if not changes:
            return Restoration("undo", _turns_of(work))
        names = [change.path for change in changes]
        currents = {name: _state_once_cleared(store, name, names) for name in names}
        pieces = [await edits_in(store, piece) for piece in work]
        edited = await _edited_by_others(log, store, work[0].id, currents)
        files = []
        for change in changes:
            file = await _reverse_file(
                store,
                change,
                currents[change.path],
                is_edited=change.path in edited,
                merges_unasked=bool(task or paths),
            )
            if file.target not in (file.current, UNKEPT):
                files.append(file)
    files = _with_moves_marked(files, pieces, at_risk=edited | (all_paths - set(names)))
    files = _marked(files, taken_from_stash(work, pieces), "unstashed")
    commands = [piece.start.command for piece in work if isinstance(piece, CommandSpan)]
    return Restoration(
        "undo", _turns_of(work), files, task, is_of_some_files=bool(paths), commands=commands
    )


def _turns_of(work: Sequence[Work]) -> tuple[int, ...]:
    return tuple(sorted({piece.turn for piece in work}, reverse=True))


async def _reverse_file(
    store: CheckpointStore,
    change: NetChange,
    current: str,
    *,
    is_edited: bool,
    merges_unasked: bool,
) -> FileRestoration:
    def becoming(target: str, doubt: Doubt | None, merged: str | None = None) -> FileRestoration:
        return FileRestoration(change.path, current, target, doubt, merged, change.is_ignored)

    unsure: Doubt | None = "unsure" if change.is_doubtful else None
    if _is_as_left(change, current):
        return becoming(change.before, unsure)
    merged = None
    if not change.is_entangled:
        merged = await merge_states(store, base=change.after, ours=current, theirs=change.before)
    if merged is None:
        return becoming(change.original, "edited" if is_edited else "overlaps")
    if merges_unasked or not is_edited or merged == current:
        return becoming(merged, unsure)
    return becoming(change.original, "edited", None if unsure else merged)


def _with_moves_marked(
    files: list[FileRestoration],
    pieces: Sequence[Sequence[FileEdit]],
    at_risk: Collection[str] = (),
) -> list[FileRestoration]:
    """`at_risk` are paths whose old contents are not put back, unless they are among `files`."""
    marked = {file.path for file in files if file.doubt}
    not_put_back = marked | (set(at_risk) - {file.path for file in files})
    return _marked(files, may_hold_contents_of(not_put_back, pieces), "moved")


def _marked(
    files: list[FileRestoration], only_copies: Collection[str], doubt: Doubt
) -> list[FileRestoration]:
    return [
        replace(file, doubt=file.doubt or doubt, merged=None) if file.path in only_copies else file
        for file in files
    ]


def _is_as_left(change: NetChange, current: str) -> bool:
    """Whether nothing but these changes has touched the file since the first of them."""
    is_unbroken = change.before == change.original and not change.is_entangled
    return is_unbroken and current == change.after


async def _edited_by_others(
    log: FileChangeLog, store: CheckpointStore, first_id: int, currents: dict[str, str]
) -> set[str]:
    """Returns the files with a change since entry `first_id` that this session did not make."""
    records: list[Work | FilesRestored] = [*log.changes, *log.restores]
    expected: dict[str, str] = {}
    edited = set()
    for record in sorted(records, key=lambda record: record.id):
        if record.id < first_id:
            continue
        if isinstance(record, FilesRestored):
            edits = [FileEdit.of(step) for step in record.steps]
        else:
            edits = await edits_in(store, record)
        for edit in edits:
            if expected.get(edit.path, edit.before) != edit.before:
                edited.add(edit.path)
            expected[edit.path] = edit.after
    return edited | {path for path, state in currents.items() if expected.get(path) != state}


def _state_once_cleared(store: CheckpointStore, path: str, others: Sequence[str]) -> str:
    """Stores a file as it is. A folder that holds only the agent's files is gone once they are."""
    state = store_current_state(store, path)
    if state == UNKEPT and any(other.startswith(f"{path}/") for other in others):
        return ""
    return state


def _is_among(path: str, files_or_folders: Sequence[str]) -> bool:
    return any(PurePath(path).is_relative_to(other) for other in files_or_folders)
