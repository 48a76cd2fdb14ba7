"""Brings back the text that an earlier workbench kept, and clears up the folders of drafts.

A session that begins takes, from the folders that no running workbench has locked:

- all that was typed in that same session;
- if the workbench has just started, the latest text from another session in the same project,
  provided that that session has no log, or that it ended in a crash and this one is new. Only the
  latest, so that two workbenches that died together get one draft each.

A folder that nobody has taken for `KEPT_DAYS` is removed, unless a later release wrote it.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Final

from pilothouse.core.base.text import counted
from pilothouse.core.client import sockets
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.core.system.repository import find_root
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.prompt.draft_folder import DraftFolder, NewerFormat
from pilothouse.tui.prompt.typed_text import Draft, Editing, SentText, TypedText
from pilothouse.tui.session.receipts import not_in_log
from pilothouse.tui.terminal.editor import has_swap_file, last_saved

KEPT_DAYS: Final = 30
_KEPT_SECONDS: Final = KEPT_DAYS * 24 * 3600
_EMPTY_KEPT_SECONDS: Final = 60
"""A folder that is younger may have been made just now, and be about to be locked."""
_DAMAGED_NAME: Final = "damaged.txt"


class DraftRecovery:
    """Moves kept text into the prompt of a session that has just reached its engine."""

    def __init__(
        self,
        launch: Launch,
        prompt: PromptBox,
        notify: Callable[[str, str], None],
        adopt: Callable[[list[SentText]], None],
    ) -> None:
        """`notify` gets a text and its level. `adopt` gets what this engine may still record."""
        self._launch = launch
        self._home = Home.find(launch.environ)
        self._prompt = prompt
        self._session = prompt.keeper.typed.session
        self._notify = notify
        self._adopt = adopt

    def run(self, *, is_first: bool) -> None:
        has_own = False
        others = []
        for folder, typed in self._kept_texts():
            if typed.session == self._session:
                has_own |= self._take(folder)
            elif is_first and self._is_for_this_start(typed) and not folder.is_in_use():
                others.append(folder)

        has_other = False
        while others and not has_other:
            has_other = self._take(others.pop())
        if not (has_own or has_other):
            return
        text = "What you had typed is back in the prompt."
        if others:
            text += f" Still kept, for the next start here: {counted(len(others), 'draft')}."
        self._notify(text, "info")

    def _kept_texts(self) -> list[tuple[DraftFolder, TypedText]]:
        """Returns them oldest first. What is of no use any more is removed on the way."""
        try:
            paths = sorted(self._home.drafts.iterdir(), key=_age, reverse=True)
        except OSError:
            return []
        found = []
        for folder in map(DraftFolder, paths):
            if typed := self._read_or_clear_up(folder):
                found.append((folder, typed))
        return found

    def _read_or_clear_up(self, folder: DraftFolder) -> TypedText | None:
        try:
            typed = folder.read()
        except FileNotFoundError:
            is_named = (folder.path / _DAMAGED_NAME).exists() or has_swap_file(folder.editor_folder)
            _remove_if_older(folder, _KEPT_SECONDS if is_named else _EMPTY_KEPT_SECONDS)
        except ValueError:
            self._set_damaged_file_aside(folder)
        except (OSError, NewerFormat):
            pass
        else:
            # However old they are, the session's own drafts are wanted now.
            if typed.session == self._session or not _remove_if_older(folder, _KEPT_SECONDS):
                return typed
        return None

    def _set_damaged_file_aside(self, folder: DraftFolder) -> None:
        if not folder.try_lock():
            return
        with suppress(OSError):
            kept = folder.file.replace(folder.path / _DAMAGED_NAME)
            self._notify(f"A kept draft is damaged. What is left of it is in {kept}", "warning")
        folder.unlock()

    def _is_for_this_start(self, typed: TypedText) -> bool:
        if _project(Path(typed.cwd)) != _project(self._launch.cwd):
            return False
        if not self._log_of(typed).exists():
            return True
        return not (typed.was_left or self._launch.resumes)

    def _take(self, folder: DraftFolder) -> bool:
        """Returns whether any text went into the prompt."""
        if not folder.try_lock():
            return False
        try:
            typed = folder.read()  # Again, since another workbench may have been quicker.
        except (OSError, ValueError, NewerFormat):
            folder.unlock()
            return False

        texts = [*typed.early_messages, *typed.answers]
        unlogged = not_in_log(typed.sent, self._log_of(typed))
        undecided = []
        if typed.session == self._session:
            self._adopt(unlogged)
        elif unlogged and self._is_running(typed):
            undecided = unlogged
        else:
            texts = [*(sent.text for sent in unlogged), *texts]

        if typed.session == self._session:
            self._take_comments(typed.comments)
        else:
            texts += typed.comments  # Their diff is another session's.

        draft = typed.draft
        if typed.editing and (edited := self._edited_text(folder, typed.editing)):
            if typed.editing.is_draft:
                draft = Draft()
            texts.append(edited)

        # A command line that failed is often just run again, with the same first message.
        resent = [message.strip() for message in self._prompt.keeper.typed.early_messages]
        before = self._prompt.text
        if draft.message.strip() not in ("", *resent):
            self._prompt.restore_draft(draft)
        self._prompt.give_back([text for text in texts if text.strip() not in resent])
        remainder = TypedText(typed.cwd, typed.session, typed.was_left, sent=undecided)
        self._prompt.keeper.after_next_save(partial(_release, folder, remainder))
        return self._prompt.text != before

    def _take_comments(self, comments: list[str]) -> None:
        if comments:
            self._prompt.keeper.typed.left_comments += comments
            count = counted(len(comments), "unfinished comment")
            self._notify(f"Kept {count}. Your next comment in /diff starts with that text.", "info")

    def _edited_text(self, folder: DraftFolder, editing: Editing) -> str:
        """Returns what the editor last saved, if that differs from what it was given."""
        file = folder.editor_folder / Path(editing.file_name).name
        if has_swap_file(folder.editor_folder):
            self._notify(f"Vim was cut off. For what it had not saved: vim -r {file}", "info")
        text = last_saved(file, editing.original).rstrip("\n")
        return "" if text == editing.original.rstrip("\n") else text

    def _log_of(self, typed: TypedText) -> Path:
        return self._home.sessions / (typed.session or "") / LOG_NAME

    def _is_running(self, typed: TypedText) -> bool:
        connection = typed.session and sockets.connect(self._home.sockets, typed.session)
        if not connection:
            return False
        connection.close()
        return True


def _release(folder: DraftFolder, remainder: TypedText) -> None:
    """Removes from a folder all that has been taken from it."""
    if remainder.is_empty and not has_swap_file(folder.editor_folder):
        folder.remove()
        return
    with suppress(OSError):
        folder.file.unlink()
        if not remainder.is_empty:
            folder.stage(remainder, sync=False).replace(folder.file)
    folder.unlock()


def _remove_if_older(folder: DraftFolder, seconds: float) -> bool:
    if _age(folder.path) > seconds and folder.try_lock():
        folder.remove()
        return True
    return False


def _age(path: Path) -> float:
    """Returns the seconds since a folder's text was last saved."""
    for candidate in (DraftFolder(path).file, path):
        with suppress(OSError):
            return time.time() - candidate.stat().st_mtime
    return 0.0


def _project(cwd: Path) -> Path:
    try:
        return find_root(cwd.resolve())
    except (OSError, ValueError):
        return cwd
