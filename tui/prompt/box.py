"""The box itself: Enter sends, and nothing typed is ever thrown away by the program."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Final

from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.widgets import TextArea

from pilothouse.core.text import printable

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.view import SessionView

_IDLE: Final = "Ask, or describe a change"
_WORKING: Final = "Steer the run, or press Esc to interrupt"


class PromptBox(TextArea):
    BINDINGS = [Binding("ctrl+j,shift+enter", "new_line", "Add a line (or \\ then Enter)")]

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self) -> None:
        super().__init__(compact=True, highlight_cursor_line=False, placeholder=_IDLE)
        self.cursor_blink = False  # A blink would repaint an idle screen twice a second.
        self.last_key = 0.0

    def show(self, event: "Event", view: "SessionView") -> None:
        if event.type in ("turn_started", "result"):
            self.placeholder = _WORKING if view.working else _IDLE

    def restore(self, text: str) -> None:
        """Puts text back, ahead of anything typed since."""
        self.insert(printable(text) + "\n" * bool(self.text), (0, 0))
        self.move_cursor(self.document.end)

    def action_new_line(self) -> None:
        self.insert("\n")

    def take_key(self, event: events.Key) -> None:
        """Takes a key that was meant for this box while a dialog had the focus."""
        if event.key == "enter":
            self._enter()
        elif event.key == "backspace":
            self.action_delete_left()
        elif event.is_printable and event.character:
            self.insert(event.character)

    def on_key(self, event: events.Key) -> None:
        self.last_key = time.monotonic()
        if event.key == "enter":
            event.prevent_default()
            event.stop()
            self._enter()

    def _enter(self) -> None:
        row, column = self.cursor_location
        if self.document[row][:column].endswith("\\"):
            self.replace("\n", (row, column - 1), (row, column))
        elif text := self.text.strip():
            self.clear()
            self.last_key = 0.0
            self.post_message(self.Submitted(text))

    def on_paste(self, event: events.Paste) -> None:
        self.last_key = time.monotonic()
        event.text = printable(event.text.replace("\r\n", "\n").replace("\r", "\n"))
