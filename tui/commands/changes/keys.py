"""Routes the keys while the Changes pane has them.

- An open text box or menu takes every key but those that quit or suspend.
- Otherwise a key runs its action in the pane's own part of the keymap, or else one that works
  anywhere. No key reaches the prompt.
- While a file or the engine's answer is on its way, keys wait for it, in order. So `→ c`, typed
  quickly, comments on the next file. Keys that choose a file or leave the pane need not wait.
- While only the start of a large change is here, keys that scroll work. So do those that stay
  within a file, once that file is whole. The others wait.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.tui.commands.changes.commenting import Commenting
from pilothouse.tui.commands.changes.moving import Moving
from pilothouse.tui.commands.changes.reverting import Reverting
from pilothouse.tui.commands.changes.viewing import Viewing
from pilothouse.tui.panes.changes.inline_input import InlineInput
from pilothouse.tui.panes.changes.menu import Menu
from pilothouse.tui.panes.changes.page import ChangesPage
from pilothouse.tui.prompt.typed_text import Editing
from pilothouse.tui.terminal.editor import edit_text
from pilothouse.tui.ui import SessionUi

_ACTIONS_THAT_NEED_NO_LINES: Final = ("next_file", "previous_file", "scope", "close_changes")
_SCROLLING_ACTIONS: Final = ("line_up", "line_down", "page_up", "page_down")
_ACTIONS_WITHIN_A_FILE: Final = (
    "file_start",
    "file_end",
    "next_hunk",
    "previous_hunk",
    "find_text",
    "mark_range",
    "range_up",
    "range_down",
    "expand",
    "comment",
    "whole_file",
    "side_by_side",
    "open_line",
    "copy_lines",
)
"""A revert is not among them, since a file that is listed as added may turn out to be renamed."""


class ChangesKeys:
    """The keyboard of one session's Changes pane."""

    def __init__(self, ui: SessionUi, page: ChangesPage) -> None:
        self._ui = ui
        self._page = page
        self._waiting: deque[Callable[[], object]] = deque()
        self._is_running = False
        self._last_key = ""
        self.handlers = {
            **Moving(ui, page, self._waiting.appendleft).handlers,
            **Viewing(ui, page).handlers,
            **Commenting(ui, page).handlers,
            **Reverting(ui, page).handlers,
        }
        page.on_loaded = self._run_waiting

    def press(self, key: str, character: str | None) -> None:
        keymap = self._ui.keymap
        act = partial(self._act_on, key, character)
        general_action = keymap.find(key, "anywhere")
        # Among waiting keys, Esc may be meant for a box that they open. Twice, it ends the wait.
        is_impatient = general_action == "escape" and (key == self._last_key or not self._waiting)
        self._last_key = key
        if is_impatient or general_action in ("quit", "suspend", "changes"):
            self._waiting.clear()
            self._page.stop_waiting()
        elif self._waiting or self._must_wait(keymap.find(key, "changes") or general_action):
            self._waiting.append(act)
            return
        act()
        self._run_waiting()

    def paste(self, text: str) -> bool:
        """Returns False if the pane has no use for the text."""
        box = self._page.asking
        if not isinstance(box, InlineInput):
            return False
        box.type(text)
        self._keep_copy()
        self._page.redraw()
        return True

    def _keep_copy(self) -> None:
        box = self._page.asking
        text = box.text if isinstance(box, InlineInput) and box.is_kept else ""
        keeper = self._ui.prompt.keeper
        if text != keeper.typed.open_comment:
            keeper.typed.open_comment = text
            keeper.save_soon()

    def _must_wait(self, action: str | None) -> bool:
        page = self._page
        if action in _SCROLLING_ACTIONS and page.can_scroll:
            return False
        if action in _ACTIONS_WITHIN_A_FILE and page.has_whole_file:
            return False
        return page.is_waiting and not page.asking and action not in _ACTIONS_THAT_NEED_NO_LINES

    def _run_waiting(self) -> None:
        if self._is_running:
            return
        self._is_running = True
        try:
            while self._waiting and not self._page.is_waiting:
                self._waiting.popleft()()
        finally:
            self._is_running = False
        self._page.redraw()

    def _act_on(self, key: str, character: str | None) -> None:
        page = self._page
        was_asking = page.asking
        page.say("")
        try:
            self._route(key, character)
        except UserError as error:
            page.say(str(error), "warning")
        self._keep_copy()
        if page.asking is not was_asking:
            self._ui.refresh()  # The prompt's hint depends on it.

    def _route(self, key: str, character: str | None) -> None:
        page = self._page
        general_action = self._ui.keymap.find(key, "anywhere")
        if general_action in ("quit", "suspend"):
            self._ui.run_action(general_action)
        elif general_action == "escape":
            self._go_back()
        elif isinstance(page.asking, InlineInput):
            self._type(page.asking, key, character)
        elif page.asking:
            self._answer(page.asking, key, character)
        elif page.shows_keys:
            page.shows_keys = False
        elif action := self._ui.keymap.find(key, "changes"):
            self.handlers[action]()
        elif general_action:
            self._ui.run_action(general_action)
        elif character:
            page.say(f"To write to the agent, press {self._ui.keymap.label('to_prompt')}.")

    def _go_back(self) -> None:
        page = self._page
        reader = page.browser.reader
        if asking := page.asking:
            page.asking = None
            if isinstance(asking, InlineInput):
                asking.on_leave(asking.text)
        elif page.shows_keys:
            page.shows_keys = False
        elif reader and reader.range_start:
            reader.range_start = None
        else:
            self._ui.run_action("escape")

    def _type(self, box: InlineInput, key: str, character: str | None) -> None:
        action = self._ui.keymap.find(key, "prompt")
        if action == "send":
            self._page.asking = None
            box.on_enter(box.text)
        elif action == "editor":
            self._open_in_editor(box)
        elif action:
            box.edit(action)
        elif character:
            box.type(character)

    def _open_in_editor(self, box: InlineInput) -> None:
        editing = Editing("comment.md", box.text, is_draft=False)
        with self._ui.prompt.keeper.editing(editing) as folder:
            try:
                text = edit_text(self._ui.layout.app, box.text, editing.file_name, folder)
            except UserError as error:
                self._page.say(str(error), "warning")
            else:
                box.replace_text(text.strip())
                self._keep_copy()

    def _answer(self, menu: Menu, key: str, character: str | None) -> None:
        action = self._ui.keymap.find(key, "changes")
        picked = next((option for option in menu.options if option.letter == character), None)
        if action == "expand":
            picked = menu.options[menu.chosen]
        if picked:
            self._page.asking = None
            picked.pick()
        elif action in ("line_up", "line_down"):
            menu.move(1 if action == "line_down" else -1)
        else:
            self._page.asking = None
