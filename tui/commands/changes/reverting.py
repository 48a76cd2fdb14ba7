"""The keys that revert a hunk, a file or a task, and that undo it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Final

from pilothouse.core.base.text import counted, one_line
from pilothouse.core.protocol.changes import Hunk, RevertChanges, UndoRevert
from pilothouse.tui.commands.base import require_view
from pilothouse.tui.commands.changes.base import require_file
from pilothouse.tui.keymap import Handlers
from pilothouse.tui.panes.changes.menu import Menu, Option
from pilothouse.tui.panes.changes.notes import describe_lines
from pilothouse.tui.panes.changes.page import ChangesPage
from pilothouse.tui.ui import SessionUi

_TASK_LETTERS: Final = "t2345"
_FILE_OUTCOMES: Final = {
    "added": ", which deletes it",
    "deleted": ", which brings it back",
    "renamed": ", with its old name",
}


class Reverting:
    """Asks what is to go. The engine gets the file as it was on the screen at that moment."""

    def __init__(self, ui: SessionUi, page: ChangesPage) -> None:
        self._ui = ui
        self._page = page
        self._reverted_paths: list[str] = []
        """The file that was in view at each revert, to go back to when that is undone."""
        self.handlers: Handlers = {"revert": self._ask, "undo_revert": self._undo}

    def _ask(self) -> None:
        reader = require_file(self._page)
        file = reader.versions.file
        options = []
        hunks = [reader.versions.hunks[i] for i in reader.outline.hunks_between(*reader.selection)]
        if hunks and file.status not in ("added", "deleted"):
            what = _describe_hunks(hunks)
            command = RevertChanges(files=(file,), hunks=tuple(hunk.id for hunk in hunks))
            options.append(self._option("h", what, command))
        what = f"all of {file.path}{_FILE_OUTCOMES.get(file.status, '')}"
        options.append(self._option("f", what, RevertChanges(files=(file,))))
        for letter, (task_id, what) in zip(_TASK_LETTERS, self._tasks_of(file.path), strict=False):
            options.append(self._option(letter, what, RevertChanges(task=task_id)))
        warning = "" if file.author == "agent" else " Not all of this is known to be the agent's."
        self._page.asking = Menu(f"Revert what?{warning}", options)

    def _option(self, letter: str, what: str, command: RevertChanges) -> Option:
        return Option(letter, what[0].upper() + what[1:], partial(self._revert, command, what))

    def _tasks_of(self, path: str) -> list[tuple[str, str]]:
        """Returns the ids and descriptions of the tasks that changed a file, the latest first."""
        scope = self._page.browser.scope
        tasks = require_view(self._ui).plan_state.tasks
        return [
            (id, f"task {id}, {one_line(task.task.title, 50)} ({counted(len(task.files), 'file')})")
            for id, task in reversed(tasks.items())
            if (id == scope.task if scope.kind == "task" else path in task.files)
        ]

    def _revert(self, command: RevertChanges, what: str) -> None:
        reader = require_file(self._page)
        reader.range_start = None
        self._perform(command, partial(self._reverted, what, reader.versions.file.path))

    def _reverted(self, what: str, path: str) -> None:
        self._reverted_paths.append(path)
        key = self._ui.keymap.label("undo_revert")
        self._page.say(f"Reverted {what}. {key} undoes that.", "success")

    def _undo(self) -> None:
        self._perform(UndoRevert(), self._undone)

    def _undone(self) -> None:
        if self._reverted_paths:
            self._page.browser.choose_when_listed(self._reverted_paths.pop())
        self._page.say("Undid the revert.", "success")

    def _perform(self, command: RevertChanges | UndoRevert, on_done: Callable[[], None]) -> None:
        # The usual reason for a refusal is that the file is no longer as it is shown.
        list_again = self._page.browser.mark_stale
        self._page.perform(command, "files_restored", on_done=on_done, on_refused=list_again)


def _describe_hunks(hunks: Sequence[Hunk]) -> str:
    first = hunks[0]
    last = hunks[-1]
    added = sum(hunk.new_count for hunk in hunks)
    removed = sum(hunk.old_count for hunk in hunks)
    if added:
        where = describe_lines("new", first.new_start + 1, last.new_start + last.new_count)
    else:
        where = describe_lines("old", first.old_start + 1, last.old_start + last.old_count)
    which = "the hunk" if len(hunks) == 1 else f"{len(hunks)} hunks"
    return f"{which} at {where} (+{added} −{removed})"
