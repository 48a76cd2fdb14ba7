"""Decides where each key goes.

Keys are handled as they arrive, in the app's own task. Sent through Textual's queues to bindings,
quick ones would swap places with the characters typed around them.

A dialog takes every key but those that quit, suspend and show the board, and a question steps aside
for a key that shows a pane. The Changes pane, while it has the focus, routes keys by itself.
Otherwise a key goes to the first of these that wants it:

1. the search, while one is open;
2. the suggestions above the prompt;
3. an action of the keymap: a running command's, the focused pane's, the prompt's, and then those
   that work anywhere;
4. the prompt, if the key is a character;
5. the bindings of the widget that has Textual's focus, such as the prompt's for Shift-selection.
"""

import time
from typing import TYPE_CHECKING, Final

from textual import events

from pilothouse.core.base.text import one_line
from pilothouse.tui.dialogs.base import deliver, edit_query, typed_character
from pilothouse.tui.keymap import DEFAULT_KEYS, Scope
from pilothouse.tui.session.screen import SessionScreen
from pilothouse.tui.terminal.internals import repaint_now
from pilothouse.tui.ui import SessionUi

if TYPE_CHECKING:
    from pilothouse.tui.commands.changes.keys import ChangesKeys

_LOOKING_ACTIONS: Final = ("search", "details")
"""A question steps aside for these, as it does for those that show a pane."""
_HISTORY_ACTIONS: Final = ("previous", "next")
_TYPING_ACTIONS: Final = ("erase", "new_line")
_LONGEST_PASTED_QUERY: Final = 200


class Keyboard:
    """Routes the keys and pastes of one session."""

    def __init__(self, ui: SessionUi, screen: SessionScreen) -> None:
        self._ui = ui
        self._screen = screen
        self._changes_keys: ChangesKeys | None = None

    async def handle(self, event: events.Key | events.Paste) -> bool:
        """Returns False if Textual should deliver the event, to a dialog made of its widgets."""
        if isinstance(event, events.Key) and self._ui.top_dialog:
            action = self._ui.keymap.find(event.key, "anywhere")
            if action in ("quit", "suspend", "board"):
                self._ui.run_action(action)
                return True
            if action in _LOOKING_ACTIONS or action in self._ui.layout.pane_id_by_action:
                self._ui.set_question_aside()
            if action == "changes" and self._screen.changes_have_keys:
                return True  # The pane is open already, under the dialog.

        if dialog := self._ui.top_dialog:
            return deliver(event, dialog)
        if isinstance(event, events.Key):
            await self.press(event)
        else:
            self._paste(event.text)
        return True

    async def press(self, event: events.Key) -> None:
        layout = self._ui.layout
        completion = self._screen.completion
        action = self._ui.keymap.find(event.key, *self._scopes())
        character = typed_character(event)
        if changes := self._keys_of_changes():
            changes.press(event.key, character)
            # Its keys are letters, which a question that opens just now must not take as answers.
            self._ui.prompt.last_typed_at = time.monotonic()
            layout.paint()
            return

        if not (self._give_to_search(event) or completion.handle_action(action)):
            if action not in _HISTORY_ACTIONS:
                self._ui.prompt.stop_browsing_history()
            if action:
                self._ui.run_action(action)
            elif character:
                self._type(character)
            else:
                await self._run_widget_binding(event.key)
            if character or action in _TYPING_ACTIONS:
                self._ui.prompt.last_typed_at = time.monotonic()
                self._echo()

        completion.update()
        if action or layout.search:
            layout.paint()

    def _keys_of_changes(self) -> "ChangesKeys | None":
        """Returns None unless the Changes pane has the focus."""
        pane = self._screen.changes
        if not self._screen.changes_have_keys or self._ui.layout.search or pane.page is None:
            return None
        if self._changes_keys is None:
            from pilothouse.tui.commands.changes.keys import ChangesKeys

            self._changes_keys = ChangesKeys(self._ui, pane.page)
        return self._changes_keys

    def _scopes(self) -> tuple[Scope, ...]:
        entry: Scope = "replay" if self._ui.replay else "prompt"
        scopes: tuple[Scope, ...] = (entry, "anywhere")
        if self._ui.layout.focused_id:
            scopes = ("pane", *scopes)
        if self._screen.may_wait_for_command and not self._ui.replay:
            scopes = ("command", *scopes)
        return scopes

    def _type(self, character: str) -> None:
        if self._ui.replay:
            return
        if self._ui.layout.focused_id:
            self._ui.layout.focus_pane(None)
        self._ui.prompt.type(character)

    def _echo(self) -> None:
        """Shows the prompt before anything else can run. Of a burst of keys, only the last does."""
        if not self._screen.app.message_queue_size:
            repaint_now(self._ui.prompt)

    async def _run_widget_binding(self, key: str) -> None:
        # A default key that has no action is one that the person has turned off in their settings.
        if self._ui.replay or key in DEFAULT_KEYS:
            return
        if active := self._screen.active_bindings.get(key):
            await self._screen.app.run_action(active.binding.action, active.node)

    def _paste(self, text: str) -> None:
        changes = self._keys_of_changes()
        if changes and changes.paste(text):
            return
        if search := self._ui.layout.search:
            search.seek(search.query + one_line(text, _LONGEST_PASTED_QUERY))
        elif not self._ui.replay:
            from pilothouse.tui.commands.pasting import paste_from_terminal

            paste_from_terminal(self._ui, text)
            self._screen.completion.update()

    def _give_to_search(self, event: events.Key) -> bool:
        """Returns whether a search is open and has used up the key."""
        search = self._ui.layout.search
        if search is None:
            return False
        key = event.key
        query = edit_query(search.query, event)
        if query is not None:
            search.seek(query)
        elif key == "up":
            search.step(-1)
        elif key == "down":
            search.step(1)
        elif key == "enter":
            search.step(search.direction)
        else:
            return self._ui.keymap.find(key, "anywhere") is None
        return True
