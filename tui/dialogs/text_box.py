"""A field of one line or of many, for a dialog that handles its own keys."""

from textual import events
from textual.content import Content
from textual.widgets import TextArea

from pilothouse.core.base.text import printable
from pilothouse.tui.dialogs.base import typed_character
from pilothouse.tui.keymap import Handlers, Keymap


class TextBox(TextArea):
    """Edits with the same keys as the prompt."""

    DEFAULT_CSS = """
    TextBox, TextBox:focus {
        height: 1fr;
        min-height: 3;
        padding: 0;
        border: none;
        border-top: solid $secondary;
        border-title-color: $secondary;
        background: $background;
        scrollbar-size-vertical: 1;
    }
    TextBox:focus {
        border-top: heavy $accent;
        border-title-color: $accent;
        border-title-style: bold;
    }
    TextBox.one-line, TextBox.one-line:focus {
        height: auto;
        min-height: 2;
        max-height: 3;
    }
    """

    def __init__(self, title: str, text: str, *, is_one_line: bool = False) -> None:
        classes = "one-line" if is_one_line else None
        super().__init__(printable(text), highlight_cursor_line=False, classes=classes)
        self.cursor_blink = False
        self.set_title(title)
        self.is_one_line = is_one_line

    def on_mount(self) -> None:
        if self.is_one_line:
            self.move_cursor(self.document.end)

    def set_title(self, title: str) -> None:
        self.border_title = Content(f" {printable(title)} ")

    def type(self, text: str) -> None:
        text = printable(text.replace("\r\n", "\n").replace("\r", "\n"))
        if self.is_one_line:
            text = text.replace("\n", " ")
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def replace_all(self, text: str) -> None:
        """Undo brings the old text back."""
        self.history.checkpoint()
        self.replace(printable(text), (0, 0), self.document.end)
        self.history.checkpoint()
        self.move_cursor((0, len(self.document[0])))

    def press(self, event: events.Key, keymap: Keymap) -> None:
        if character := typed_character(event):
            self.type(character)
        elif action := self._actions().get(keymap.find(event.key, "prompt", "anywhere") or ""):
            action()

    def _actions(self) -> Handlers:
        return {
            "send": lambda: self.type("\n"),
            "new_line": lambda: self.type("\n"),
            "previous": self.action_cursor_up,
            "next": self.action_cursor_down,
            "left": self.action_cursor_left,
            "right": self.action_cursor_right,
            "word_left": self.action_cursor_word_left,
            "word_right": self.action_cursor_word_right,
            "line_start": self.action_cursor_line_start,
            "line_end": self.action_cursor_line_end,
            "page_up": self.action_cursor_page_up,
            "page_down": self.action_cursor_page_down,
            "first": lambda: self.move_cursor((0, 0)),
            "latest": lambda: self.move_cursor(self.document.end),
            "erase": self.action_delete_left,
            "delete": self.action_delete_right,
            "cut_word": self.action_delete_word_left,
            "cut_next_word": self.action_delete_word_right,
            "cut_start": self.action_delete_to_start_of_line,
            "cut_end": self._cut_to_line_end,
            "undo": self.undo,
            "redo": self.redo,
        }

    def _cut_to_line_end(self) -> None:
        if self.cursor_at_end_of_line:
            self.action_delete_right()
        else:
            self.action_delete_to_end_of_line()
