"""Keeps a copy of one open session's typed text on the disk.

- A key only starts a timer. When that ends, a thread writes the copy, so no key waits for the disk.
- `save_now` is for the moments when text changes hands: it is sent, it comes back, the editor
  opens, or the workbench closes. It returns once the copy would outlast this process.
- Writes are numbered, and one never replaces a later one.
- With nothing typed there is no file, and until something is typed there is no folder.
- A write that fails costs only the copy. The person is told once, and it is tried again.
- Text that is taken from a dead workbench's folder is removed there only after it is saved here.
"""

import asyncio
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Final

from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.tui.prompt.draft_folder import DraftFolder
from pilothouse.tui.prompt.typed_text import Draft, Editing, TypedText

_SAVE_DELAY_SECONDS: Final = 0.2
"""From the first unsaved key, not the last, so that steady typing is saved too."""
_RETRY_SECONDS: Final = 2.0


class DraftKeeper:
    """Saves `typed`. Whoever changes that calls `save_soon` or `save_now`."""

    def __init__(self, launch: Launch, warn: Callable[[str], None]) -> None:
        self.typed = TypedText(cwd=str(launch.cwd))
        self.read_draft: Callable[[], Draft] = Draft
        """Set by the prompt, whose text is read only when it is saved."""
        self.problem = ""
        """Why the last write failed, if it did."""
        self._drafts = Home.find(launch.environ).drafts
        self._warn = warn
        self._folder: DraftFolder | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._after_save: list[Callable[[], None]] = []
        self._is_closed = False
        self._last_started = 0
        self._last_written = 0
        self._write_lock = threading.Lock()
        """Guards `_folder` and `_last_written`. Nobody waits for the disk's sync under it."""

    def save_soon(self, delay: float = _SAVE_DELAY_SECONDS) -> None:
        if self._timer is None and not self._is_closed:
            with suppress(RuntimeError):  # No loop runs before the first frame.
                self._timer = asyncio.get_running_loop().call_later(delay, self._save_in_thread)

    def save_now(self) -> None:
        if not self._is_closed:
            number, typed = self._start_write()
            self._finish_write(number, self._write(number, typed, sync=False))

    def after_next_save(self, action: Callable[[], None]) -> None:
        """Saves now, and runs `action` once this write or a later one has succeeded."""
        self._after_save.append(action)
        self.save_now()

    @contextmanager
    def editing(self, editing: Editing) -> Iterator[Path | None]:
        """Gives a folder for the editor's file that outlasts a crash, or None if there is none.

        The block must put the result where it is kept. If it raises, the file stays.
        """
        from pilothouse.tui.terminal.editor import has_swap_file, last_saved

        self.typed.editing = editing
        self.save_now()
        folder = self._make_editor_folder()
        yield folder
        if folder and has_swap_file(folder):
            # What was saved has been taken. The next workbench says how to get at the rest.
            taken = last_saved(folder / editing.file_name, editing.original)
            self.typed.editing = replace(editing, original=taken, is_draft=False)
            self.save_now()
            return
        self.typed.editing = None
        self.save_now()
        if folder:
            shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        """Saves for the last time, and leaves what is kept to the next workbench."""
        self.save_now()
        with self._write_lock:
            self._is_closed = True
            if self._folder and self._folder.file.exists():
                self._folder.unlock()
            elif self._folder:
                self._folder.remove()

    def _make_editor_folder(self) -> Path | None:
        if self.problem or self._folder is None:
            return None
        try:
            self._folder.editor_folder.mkdir(mode=0o700, exist_ok=True)
        except OSError:
            return None
        return self._folder.editor_folder

    def _save_in_thread(self) -> None:
        self._timer = None
        if self._is_closed:
            return
        number, typed = self._start_write()
        writing = asyncio.get_running_loop().run_in_executor(
            None, lambda: self._write(number, typed, sync=True)
        )
        writing.add_done_callback(lambda done: self._finish_write(number, done.result()))

    def _start_write(self) -> tuple[int, TypedText]:
        """Returns the write's number, and a copy of the text that later keys do not change."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._last_started += 1
        return self._last_started, replace(deepcopy(self.typed), draft=self.read_draft())

    def _write(self, number: int, typed: TypedText, *, sync: bool) -> str:
        """Returns the problem, if there is one."""
        try:
            if typed.is_empty:
                self._install(number, staged=None)
            elif folder := self._own_folder():
                self._install(number, folder.stage(typed, sync=sync))
        except OSError as error:
            return error.strerror or str(error)
        return ""

    def _own_folder(self) -> DraftFolder | None:
        """Returns None once the keeper is closed."""
        with self._write_lock:
            if self._is_closed:
                return None
            if self._folder and not self._folder.path.is_dir():  # Someone has cleared the home.
                self._folder.unlock()
                self._folder = None
            if self._folder is None:
                self._folder = DraftFolder.create(self._drafts)
            return self._folder

    def _install(self, number: int, staged: Path | None) -> None:
        """Makes `staged` the folder's file, or with None removes that file."""
        with self._write_lock:
            if number < self._last_written or self._is_closed:
                if staged:
                    staged.unlink(missing_ok=True)
                return
            if self._folder and staged:
                staged.replace(self._folder.file)
            elif self._folder:
                self._folder.file.unlink(missing_ok=True)
            self._last_written = number

    def _finish_write(self, number: int, problem: str) -> None:
        if number != self._last_started:
            return
        if problem and not self.problem:
            self._warn(
                f"Cannot keep a copy of what you type in {self._drafts}: {problem}. "
                "It would not outlast this terminal. Free some space, or check the folder."
            )
        self.problem = problem
        if problem:
            self.save_soon(_RETRY_SECONDS)
            return
        while self._after_save:
            self._after_save.pop()()
