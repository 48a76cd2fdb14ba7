"""Clears up the transactions that a crash left half done, and tells the person.

Any session in the tree does this, when it starts and before it writes a file.

- A write, an undo or a redo counts once its session's log has it. Otherwise it is taken back.
- A landing, its undo or its hand-back counts once the record of its session's worktree names it.
- A merge is in the log while its check runs, so it counts only once its intent is gone. One that is
  found is taken back. Its session then has to log that too, so the intent is kept under another
  name until that session is next opened.
- One that cannot be taken back yet stays, and no new transaction may touch its files. Taking it
  back later would otherwise reverse part of the new one.
"""

import fcntl
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple

from pydantic import ValidationError

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.codec import parse_entry
from pilothouse.core.protocol.safety import FileStep, FileWritten
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.session.worktree_record import read_worktree_record
from pilothouse.core.system.checkpoint_store import CheckpointStore
from pilothouse.core.undo.file_states import current_state, exact_path, reversed_step
from pilothouse.core.undo.transaction import (
    ID_PATTERN,
    INTENT_SUFFIX,
    OLD_FILES_PREFIX,
    VERSION,
    Intent,
    Purpose,
    Transaction,
    pending_folder,
)

_LONGEST_FILE_LIST: Final = 400
_WHAT_WAS_CUT_OFF: Final[dict[Purpose, str]] = {
    "write": "A write",
    "undo": "An undo",
    "redo": "A redo",
    "merge": "The merge or the check of a sub-agent's work",
    "landing": "A landing",
}


class Unfinished(NamedTuple):
    """A transaction that could not be taken back yet."""

    paths: frozenset[str]
    explanation: str


def recover_transactions(
    journal: Journal, store: CheckpointStore, sessions: Path | None = None
) -> list[Unfinished]:
    """`sessions` is the folder of all sessions, for a journal that is not in it."""
    sessions = sessions or journal.folder.parent
    folder = pending_folder(store)
    unfinished = []
    for path in folder.glob(f"*{INTENT_SUFFIX}"):
        transaction = _adopt(store, path)
        if transaction and (left := _recover(journal, transaction, sessions)):
            unfinished.append(left)
    for path in folder.glob(f"*.{journal.session}"):
        log_taking_back(journal, store, path.name.partition(".")[0])
        if not journal.save_problem():
            with suppress(OSError):
                path.unlink()
    _remove_stray_old_files(store)
    return unfinished


def recover_landing(store: CheckpointStore, sessions: Path, id: str) -> None:
    """Clears up one landing, with nobody to tell. After an `OSError` it is left for a session."""
    if transaction := _adopt(store, pending_folder(store) / f"{id}{INTENT_SUFFIX}"):
        if not _is_logged(transaction.intent, sessions):
            transaction.take_back()
        transaction.close()


def log_taking_back(journal: Journal, store: CheckpointStore, transaction_id: str) -> None:
    """Logs the reverse of each logged write of a transaction, if its file is as it was before."""
    last_writes = {
        piece.step.path: piece
        for piece in journal.state.file_changes.changes
        if isinstance(piece, FileWritten)
    }
    for written in last_writes.values():
        step = written.step
        if written.transaction != transaction_id:
            continue
        if current_state(store, exact_path(step)) == step.before:
            reverse = FileWritten(step=reversed_step(step), turn=written.turn, task=written.task)
            journal.record(reverse)


def _remove_stray_old_files(store: CheckpointStore) -> None:
    """Removes those that a closed transaction failed to. An open one has its intent."""
    for folder in store.root.glob(f".pilothouse/{OLD_FILES_PREFIX}{ID_PATTERN}"):
        id = folder.name.removeprefix(OLD_FILES_PREFIX)
        is_open = (pending_folder(store) / f"{id}{INTENT_SUFFIX}").exists()
        if not is_open and not folder.parent.is_symlink():  # A worktree links to its parent's.
            shutil.rmtree(folder, ignore_errors=True)


def _adopt(store: CheckpointStore, path: Path) -> Transaction | None:
    """Returns None if the transaction is still running, or its intent cannot be understood."""
    try:
        file = path.open("rb")
    except OSError:
        return None
    with suppress(OSError, ValidationError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        intent = Intent.model_validate_json(file.read())
        # Its owner may have closed it between the opening and the locking.
        if intent.version == VERSION and path.exists():
            return Transaction(store, intent, file)
    file.close()
    return None


def _recover(journal: Journal, transaction: Transaction, sessions: Path) -> Unfinished | None:
    intent = transaction.intent
    subject = f"{_WHAT_WAS_CUT_OFF[intent.purpose]} was cut off in session {intent.session}"
    try:
        if intent.purpose == "merge" or not _is_logged(intent, sessions):
            taken_back = transaction.take_back()
            journal.notify(f"{subject}. {_describe_taking_back(taken_back)}", "warning")
        if intent.purpose == "merge":
            transaction.path.rename(transaction.path.with_suffix(f".{intent.session}"))
    except OSError as error:
        transaction.abandon()
        explanation = (
            f"{subject}, and cannot be taken back yet: {error.strerror}. Until then, do not rely "
            f"on {_names(intent.steps)}. Mend that and try again, or delete {transaction.path} "
            "to leave them as they are."
        )
        journal.notify_once(explanation, "error")
        return Unfinished(frozenset(step.path for step in intent.steps), explanation)
    transaction.close()
    return None


def _is_logged(intent: Intent, sessions: Path) -> bool:
    if intent.purpose == "landing":
        record = read_worktree_record(sessions / intent.session)
        return record is not None and intent.id in record.transactions
    mark = f'"transaction":"{intent.id}"'.encode()
    try:
        with (sessions / intent.session / LOG_NAME).open("rb") as log:
            return any(mark in line and parse_entry(line) for line in log)
    except FileNotFoundError:
        return False


def _describe_taking_back(steps: list[FileStep]) -> str:
    if not steps:
        return "It has left no file changed."
    return f"These files are as they were before it: {_names(steps)}."


def _names(steps: list[FileStep] | tuple[FileStep, ...]) -> str:
    return one_line(", ".join(sorted(step.path for step in steps)), _LONGEST_FILE_LIST)
