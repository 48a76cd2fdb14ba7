"""Says which portions of each uncommitted file can be committed, and which are chosen at first.

Only the agent's lines are chosen at first. A file that may hold secrets, or whose lines cannot be
told from someone else's, waits for the person to choose it.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.changes.scopes import Scopes
from pilothouse.core.protocol.changes import ChangeAuthor, ChangedFile, Scope
from pilothouse.core.protocol.shipping import CommitFile, Portion
from pilothouse.core.safety.secrets import is_likely_secret
from pilothouse.core.session.state import State
from pilothouse.core.ship.portions import FileHistory, TaskEdit, edits_by_path, from_git, to_git
from pilothouse.core.ship.programs import Repository
from pilothouse.core.ship.status import DirtyFile, dirty_files
from pilothouse.core.system.checkpoint_store import UNKEPT, CheckpointStore
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.file_states import store_current_state
from pilothouse.core.workspace.workspace import Workspace


@dataclass(frozen=True)
class Candidate:
    """An uncommitted file, and what is known of who changed it."""

    file: DirtyFile
    author: ChangeAuthor = "other"
    history: FileHistory | None = None
    is_wanted: bool = False
    """The agent has uncommitted lines in it, for the task that was asked about if one was."""
    portion: str | None = None
    """The state with just those lines, if they can be told apart."""

    @property
    def pending(self) -> Sequence[TaskEdit]:
        return self.history.pending if self.history else ()

    @property
    def portions(self) -> tuple[Portion, ...]:
        portions: list[Portion] = ["whole"]
        if self.history and self.portion not in (None, self.history.present):
            portions.insert(0, "agent")
        if self.file.is_staged and self.file.is_unstaged:
            portions.append("staged")
        return tuple(portions)


Choice = tuple[Candidate, Portion]


async def find_candidates(
    repository: Repository, store: CheckpointStore, state: State, task: str
) -> list[Candidate]:
    """Raises `GitError` if the repository cannot be read."""
    files = await dirty_files(repository)
    edits: dict[str, list[TaskEdit]] = {}
    with suppress(GitError):  # The checkpoints are gone, so nothing is known to be the agent's.
        edits = await edits_by_path(store, state.file_changes, state.plan_state.first_turn)
    candidates = []
    for path, file in files.items():
        candidate = Candidate(file)
        if path in edits:
            try:
                candidate = await _examine(repository, store, file, edits[path], task)
            except (GitError, OSError):
                candidate = Candidate(file, "unsure")
        candidates.append(candidate)
    return candidates


async def _examine(
    repository: Repository,
    store: CheckpointStore,
    file: DirtyFile,
    edits: Sequence[TaskEdit],
    task: str,
) -> Candidate:
    present = store_current_state(store, file.path)
    if present == UNKEPT:
        return Candidate(file, "unsure")
    committed = await _committed_state(repository, store, file, edits)
    history = await FileHistory.of(store, committed, present, edits)
    portion = await history.portion()
    if portion == committed or all(edit.is_revert for edit in history.pending):
        return Candidate(file)
    author: ChangeAuthor = "agent" if portion == present else "both"
    if any(edit.is_doubtful for edit in history.pending):
        author = "unsure"
    if task:
        is_of_task = any(edit.task == task for edit in history.pending)
        portion = await history.portion(task) if is_of_task else committed
    if portion == committed:
        return Candidate(file, author, history)
    return Candidate(file, author, history, is_wanted=True, portion=portion)


async def _committed_state(
    repository: Repository, store: CheckpointStore, file: DirtyFile, edits: Sequence[TaskEdit]
) -> str:
    """Prefers the file as the agent found it, whose line endings a checkout might not give."""
    original = edits[0].before
    if original == file.committed:
        return original
    if original != UNKEPT:
        as_staged = await to_git(repository, store, file.path, original, write=False)
        if as_staged == file.committed:
            return original
    return await from_git(repository, store, file.path, file.committed)


async def rows_for(
    candidates: Sequence[Candidate], workspace: Workspace, state: State, operation: str
) -> list[CommitFile]:
    """Returns the agent's files first, with the counts that the list of changes has."""
    scopes = Scopes(workspace)
    counted: dict[str, ChangedFile] = {}
    by_products: set[str] = set()
    with suppress(UserError):  # With no checkpoints there are no counts, but git can still commit.
        uncommitted = await scopes.resolve(state, Scope(kind="uncommitted"))
        counted = {file.path: file for file in uncommitted.files}
        work = await scopes.resolve(state, Scope(kind="session"))
        by_products = {file.path for file in uncommitted.files if file.status == "added"}
        by_products -= {file.path for file in work.files}
    rows = []
    for candidate in sorted(candidates, key=lambda each: (not each.is_wanted, not each.pending)):
        path = workspace.files.root / candidate.file.path
        row = _row_for(candidate, path, workspace.layout.home, operation)
        if row.path in by_products and row.chosen and not row.required:
            row = row.model_copy(update={"chosen": None, "remark": "left by a command"})
        if file := counted.get(row.path):
            row = row.model_copy(update={"added": file.added, "removed": file.removed})
        rows.append(row)
    return _with_renames_joined(rows, counted.values())


def _with_renames_joined(
    rows: Sequence[CommitFile], changed: Iterable[ChangedFile]
) -> list[CommitFile]:
    """The two halves stay apart unless they are chosen alike, so that one row hides no choice."""
    by_path = {row.path: row for row in rows}
    for file in changed:
        old = by_path.get(file.old_path)
        new = by_path.get(file.path)
        if not old or not new or old.portions != ("whole",):
            continue
        if (bool(old.chosen), old.required) == (bool(new.chosen), new.required):
            by_path[new.path] = new.model_copy(update={"old_path": old.path, "status": "renamed"})
            del by_path[old.path]
    return list(by_path.values())


def _row_for(candidate: Candidate, path: Path, home: Path, operation: str) -> CommitFile:
    file = candidate.file
    portions = candidate.portions
    chosen: Portion | None = None
    remark = "staged" if file.is_staged and candidate.author == "other" else ""
    is_required = bool(operation) and (file.is_staged or file.is_conflicted)
    if is_required:
        portions = tuple(portion for portion in portions if portion != "agent")
        chosen = "whole" if candidate.author == "agent" else portions[-1]
        remark = "had conflicts" if file.is_conflicted else f"in the {operation}"
    elif file.exists and is_likely_secret(path, home):
        remark = "may hold secrets"
    elif candidate.pending and not candidate.is_wanted:
        remark = "not this task's"
    elif candidate.is_wanted and candidate.portion is None:
        remark = "lines are mixed"
    elif candidate.is_wanted and candidate.author != "unsure" and not operation:
        chosen = portions[0]
    return CommitFile(
        path=clean(file.path),
        status=file.status,
        author=candidate.author,
        portions=portions,
        chosen=chosen,
        required=is_required,
        remark=remark,
    )


async def uncommitted_tasks(candidates: Iterable[Candidate]) -> list[str]:
    """Returns the tasks with uncommitted changes, in the order in which they were begun."""
    edits = []
    for candidate in candidates:
        tasks = await candidate.history.open_tasks() if candidate.history else []
        edits += [edit for edit in candidate.pending if edit.task in tasks]
    edits.sort(key=lambda edit: edit.order)
    return list(dict.fromkeys(edit.task for edit in edits if edit.task))


def resolve(candidates: Iterable[Candidate], files: Mapping[str, Portion]) -> list[Choice]:
    """Returns what a client chose. Raises `UserError` if that can no longer be had."""
    by_name = {clean(candidate.file.path): candidate for candidate in candidates}
    choices = []
    for name, portion in files.items():
        candidate = by_name.get(name)
        if candidate is None or portion not in candidate.portions:
            raise UserError(f"{name} has changed since it was listed. Look at the files again.")
        choices.append((candidate, portion))
    return choices
