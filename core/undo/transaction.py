"""Changes some files all together or not at all, even across a full disk or a crash.

File tools, undo, redo, landings and the merge of a sub-agent's work all write through this.

The order of things:
1. The caller has stored each file as it is, and says what each is to become.
2. `apply` writes that down as an `Intent`, in the store's `pending` folder, and locks the file.
3. It writes the files. Each is compared first with how it was stored.
4. The caller logs the change, under the transaction's id, and calls `close`. The intent goes.

What always holds:
- If step 3 or 4 fails, `take_back` puts every file back. The old files are kept until then as
  hard links, so that this needs no free space.
- Taking back never overwrites a file that someone has changed since.
- An intent whose lock is free belongs to nobody: its process died, or could not take it back.
  `recovery.py` deals with it.
"""

import fcntl
import os
import secrets
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Final, Literal

from pilothouse.core.base.atomic import make_private, recover
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.base import Frozen
from pilothouse.core.protocol.safety import FileStep
from pilothouse.core.system.checkpoint_store import LINK_MODE, CheckpointStore
from pilothouse.core.undo.file_states import (
    current_state,
    exact_path,
    mode_of,
    remove_empty_parents,
    same_contents,
    write_state,
)

VERSION: Final = 1
INTENT_SUFFIX: Final = ".json"
OLD_FILES_PREFIX: Final = "replaced-"
_ID_BYTES: Final = 8
ID_PATTERN: Final = "[0-9a-f]" * 2 * _ID_BYTES
_LONGEST_FILE_LIST: Final = 300

Purpose = Literal["write", "undo", "redo", "merge", "landing"]


class Intent(Frozen):
    """What a transaction is about to do."""

    version: int = VERSION
    id: str
    session: str
    purpose: Purpose
    steps: tuple[FileStep, ...]


class TransactionFailed(UserError):
    """The files could not all be written. The message says why, and how they were left."""


def pending_folder(store: CheckpointStore) -> Path:
    return store.folder / "pending"


class Transaction:
    """One change to some files, from its intent until it is closed or taken back."""

    def __init__(
        self, store: CheckpointStore, intent: Intent, lock: BinaryIO | None = None
    ) -> None:
        """`lock` is the open file of an intent that is already on the disk."""
        self.intent = intent
        self.path = pending_folder(store) / f"{intent.id}{INTENT_SUFFIX}"
        self._store = store
        self._lock = lock
        # In the tree, so as to be on its disk. Checkpoints leave this folder out.
        self._old_files = store.root / ".pilothouse" / f"{OLD_FILES_PREFIX}{intent.id}"
        self._found_project_folder = False

    @classmethod
    def of(
        cls, store: CheckpointStore, session: str, purpose: Purpose, steps: Sequence[FileStep]
    ) -> "Transaction":
        # Deletions come first, to clear the way where a file takes the place of a folder.
        in_order = tuple(sorted(steps, key=lambda step: bool(step.after)))
        id = secrets.token_hex(_ID_BYTES)
        return cls(store, Intent(id=id, session=session, purpose=purpose, steps=in_order))

    def apply(self, contents: Mapping[str, bytes], private: Collection[str] = ()) -> None:
        """Writes the files, or raises `TransactionFailed`. `contents` has each state's bytes.

        A file in `private` that has to be made anew is made for the user alone.
        """
        try:
            self._announce()
        except OSError as error:
            self.close()
            raise self.failure(f"Cannot write in {self._store.folder}", error) from None
        steps = self.intent.steps
        if len(steps) > 1:
            self._found_project_folder = self._old_files.parent.exists()
            with suppress(OSError):
                self._old_files.mkdir(parents=True)
        for number, step in enumerate(steps):
            if current_state(self._store, exact_path(step)) != step.before:
                raise self.failure(f"{step.path} has just been changed", written=number)
            try:
                self._write(number, step, contents[step.after], is_private=step.path in private)
            except OSError as error:
                raise self.failure(f"Cannot write {step.path}", error, written=number + 1) from None

    def failure(
        self, problem: str, error: OSError | None = None, *, written: int | None = None
    ) -> TransactionFailed:
        """Takes back the first `written` steps, or all, and returns the error to raise."""
        sentence = f"{problem}: {error.strerror}." if error else f"{problem.rstrip('.')}."
        try:
            if self._lock:
                self.take_back(written)
        except OSError:
            self.abandon()
            names = one_line(", ".join(step.path for step in self.intent.steps), _LONGEST_FILE_LIST)
            return TransactionFailed(
                f"{sentence} Some of these files could not be put back yet: {names}. Mend that, "
                "and Pilothouse puts them back when it next starts or writes a file here."
            )
        self.close()
        return TransactionFailed(f"{sentence} No file was changed. Mend that, and try again.")

    def take_back(self, written: int | None = None) -> list[FileStep]:
        """Puts back the files that are as this left them, and returns those steps.

        Raises `OSError`. It can be called again, in this process or in a later one.
        """
        taken_back = []
        for number, step in reversed(list(enumerate(self.intent.steps[:written]))):
            path = self._store.root / exact_path(step)
            found = current_state(self._store, exact_path(step))
            recover(path)
            if self._was_written(step):
                self._put_back(number, step, path)
            if found != step.before == current_state(self._store, exact_path(step)):
                taken_back.append(step)
            if not step.before:
                remove_empty_parents(path, self._store.root)
        return taken_back

    def drop_old_files(self) -> None:
        """What cannot be removed is left for `recovery.py`."""
        shutil.rmtree(self._old_files, ignore_errors=True)
        # One that was there may be the sandbox's, which keeps it read-only only while it exists.
        if len(self.intent.steps) > 1 and not self._found_project_folder:
            with suppress(OSError):
                self._old_files.parent.rmdir()

    def keep(self) -> None:
        """Closes a merge for good. After an `OSError` it is still open, and must be taken back."""
        self.path.unlink(missing_ok=True)
        self.close()

    def close(self) -> None:
        """Ends the transaction, with the files as they are."""
        self.drop_old_files()
        with suppress(OSError):
            self.path.unlink()
        self.abandon()

    def abandon(self) -> None:
        """Leaves the intent for `recovery.py`."""
        if self._lock:
            with suppress(OSError):  # Closing tries again to write what a full disk refused.
                self._lock.close()
            self._lock = None

    def _announce(self) -> None:
        make_private(self.path.parent)
        # It gets its name once it is locked and whole, so that nobody takes it for abandoned.
        draft = self.path.with_suffix(".new")
        try:
            self._lock = draft.open("wb")
            fcntl.flock(self._lock, fcntl.LOCK_EX)
            self._lock.write(self.intent.model_dump_json().encode())
            self._lock.flush()
            if len(self.intent.steps) > 1:  # One file is replaced in one step anyway.
                os.fsync(self._lock.fileno())
            draft.replace(self.path)
        finally:
            draft.unlink(missing_ok=True)

    def _write(self, number: int, step: FileStep, data: bytes, *, is_private: bool) -> None:
        path = self._store.root / exact_path(step)
        old_file = self._old_files / str(number) if self._old_files.exists() else None
        new_mode = 0o600 if is_private else 0o666
        write_state(path, step.after, data, new_mode=new_mode, keep_old_as=old_file)
        if not step.after:
            remove_empty_parents(path, self._store.root)

    def _was_written(self, step: FileStep) -> bool:
        state = current_state(self._store, exact_path(step))
        if state == step.before:
            return False
        # A mode is set after the contents, and a link is removed before a file takes its place.
        link_was_removed = not state and mode_of(step.before) == LINK_MODE
        return same_contents(state, step.after) or link_was_removed

    def _put_back(self, number: int, step: FileStep, path: Path) -> None:
        old_file = self._old_files / str(number)
        if os.path.lexists(old_file):
            path.parent.mkdir(parents=True, exist_ok=True)
            old_file.replace(path)
        else:
            write_state(path, step.before, self._store.read_stored(step.before))
