"""The box that a message is written in. The program never throws away what was typed."""

import re
from collections.abc import Sequence
from typing import Final, Literal, assert_never

from rich.text import Text
from textual.binding import Binding
from textual.widgets import TextArea
from textual.widgets.text_area import Location

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import counted, printable
from pilothouse.core.system.pasted_images import IMAGE_MARKER
from pilothouse.tui.prompt.history import PromptHistory
from pilothouse.tui.prompt.keeper import DraftKeeper
from pilothouse.tui.prompt.typed_text import FOLD_MARKER, IDLE_HINT, Draft, Editing, is_long
from pilothouse.tui.terminal import desktop

_ANY_MARKER: Final = f"(?:{FOLD_MARKER}|{IMAGE_MARKER})"

CutTarget = Literal["word_before", "word_after", "line_start", "line_end"]


class PromptBox(TextArea):
    """The editor of the next message. Its keys come from the session's `Keyboard`.

    A long text is folded: the box shows a marker, and `message` has the text in its place.
    The keeper has a copy of the draft. One that is cleared or displaced goes to the history.
    """

    # As on macOS. Textual has the other keys that select.
    BINDINGS = [
        Binding("alt+shift+left", "cursor_word_left(True)"),
        Binding("alt+shift+right", "cursor_word_right(True)"),
    ]

    def __init__(self, sent: PromptHistory, keeper: DraftKeeper) -> None:
        super().__init__(compact=True, highlight_cursor_line=False, placeholder=IDLE_HINT)
        self.cursor_blink = False  # A blink would repaint an idle screen twice a second.
        self.sent = sent
        self.keeper = keeper
        keeper.read_draft = lambda: self.draft
        self.last_typed_at = 0.0
        """By `time.monotonic`. A question waits for a pause in the typing."""
        self._folded_texts: dict[str, str] = {}
        self._cut_text = ""
        self._history_depth = 0
        """How many messages back the text comes from. Zero while it is the person's draft."""
        self._draft = ""
        """What was in the box before the person began to browse the history."""

    @property
    def message(self) -> str:
        """The text, with its folds opened."""
        return self._as_draft(self.text).message

    @property
    def draft(self) -> Draft:
        """What the person has written. A message that they only look at is in the history."""
        return self._as_draft(self._draft if self.is_browsing_history else self.text)

    @property
    def before_cursor(self) -> str:
        """The cursor's line, up to the cursor."""
        row, column = self.cursor_location
        return self.document[row][:column]

    @property
    def is_browsing_history(self) -> bool:
        return self._history_depth > 0

    def stop_browsing_history(self) -> None:
        """The arrows move within the recalled message from now on."""
        if self.is_browsing_history:
            self.sent.add_cleared(self.draft.message)
            self._history_depth = 0
            self.keeper.save_soon()

    def on_text_area_changed(self) -> None:
        self.keeper.save_soon()

    def type(self, text: str) -> None:
        self.stop_browsing_history()
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def paste(self, text: str) -> None:
        self.type(self._fold_if_long(text.replace("\r\n", "\n").replace("\r", "\n")))

    def restore(self, text: str) -> None:
        """Puts text back, ahead of anything typed since."""
        self._insert_ahead(self._fold_if_long(text))

    def restore_draft(self, draft: Draft) -> None:
        """Puts a draft back as it was written: only its pastes are folded."""

        def fold_again(marker: re.Match[str]) -> str:
            paste = draft.pastes.get(marker[0])
            return marker[0] if paste is None else self._fold_if_long(paste)

        self._insert_ahead(re.sub(FOLD_MARKER, fold_again, printable(draft.text)))

    def give_back(self, texts: Sequence[str]) -> None:
        """Restores texts that came to nothing, less those that are here already, and saves."""
        if not texts:
            return
        own_lines = f"\n{self.draft.message}\n"
        for text in reversed(texts):
            if f"\n{text}\n" not in own_lines:
                self.restore(text)
        self.keeper.save_now()

    def clear_draft(self) -> Draft:
        """Empties the box, and returns what was in it. Undo and the history both have that."""
        self.stop_browsing_history()
        draft = self.draft
        self.sent.add_cleared(draft.message)
        self.clear()
        return draft

    def take_message(self) -> str | None:
        """Empties the box and returns its message. After a backslash it only adds a line."""
        if self.before_cursor.endswith("\\"):
            self.replace_last(1, "\n")
            return None
        message = self.message.strip()
        self.stop_browsing_history()
        self.last_typed_at = 0.0
        self.clear()
        return message

    def take_draft_from(self, other: "PromptBox") -> None:
        """Moves another box's text here, with what can be undone and pasted there."""
        other.stop_browsing_history()
        own_message = self.message
        self.load_text(other.text)
        self.selection = other.selection
        self._folded_texts = dict(other._folded_texts)
        self._cut_text = other._cut_text
        self.history, other.history = other.history, self.history
        other.load_text("")
        if own_message:
            self.restore(own_message)
        self.keeper.save_now()
        other.keeper.save_now()

    def replace_last(self, character_count: int, text: str) -> None:
        """Replaces the characters just before the cursor."""
        row, column = self.cursor_location
        start = (row, column - character_count)
        self.replace(text, start, (row, column), maintain_selection_offset=False)

    def replace_from(self, start: Location, text: str) -> None:
        """Replaces what is between `start` and the cursor, as a step of its own to undo."""
        self.history.checkpoint()
        self.replace(text, start, self.cursor_location, maintain_selection_offset=False)

    def get_line(self, line_index: int) -> Text:
        line = super().get_line(line_index)
        line.highlight_regex(_ANY_MARKER, "bold")
        return line

    def delete_forwards(self) -> None:
        """A fold or an image goes as a whole."""
        row, column = self.cursor_location
        marker = re.match(_ANY_MARKER, self.document[row][column:])
        if marker and self.selection.is_empty:
            self.delete((row, column), (row, column + marker.end()))
        else:
            self.action_delete_right()

    def erase(self) -> None:
        """Deletes backwards. A fold or an image goes as a whole."""
        self.stop_browsing_history()
        marker = re.search(f"{_ANY_MARKER}$", self.before_cursor)
        if marker and self.selection.is_empty:
            self.replace_last(len(marker[0]), "")
        else:
            self.action_delete_left()

    def move_to_line_start(self) -> None:
        self.move_cursor(self._location_of("line_start"))

    def move_to_line_end(self) -> None:
        self.move_cursor(self._location_of("line_end"))

    def cut(self, target: CutTarget) -> None:
        """Cuts from the cursor to `target`. At the line's edge, the line break goes."""
        other_end = self._location_of(target)
        if other_end == self.cursor_location:
            if target in ("line_start", "word_before"):
                other_end = self.get_cursor_left_location()
            else:
                other_end = self.get_cursor_right_location()
        edit = self.delete(self.cursor_location, other_end, maintain_selection_offset=False)
        self._cut_text = edit.replaced_text or self._cut_text

    def yank(self) -> None:
        self.type(self._cut_text)

    def action_cut(self) -> None:
        """Textual's own would take the whole line when nothing is selected."""
        if not self.selection.is_empty:
            # Also to the desktop's clipboard, or an older image there would be pasted instead.
            desktop.copy(self.app, self.selected_text)
            self.delete(*self.selection, maintain_selection_offset=False)

    def move_up(self) -> None:
        """Goes up a line, or from the first line to an earlier message."""
        if self.is_browsing_history or self.navigator.is_first_wrapped_line(self.cursor_location):
            self._recall(self._history_depth + 1)
        else:
            self.action_cursor_up()

    def move_down(self) -> None:
        """Goes down a line, or to a later message, and at last back to the draft."""
        if self.is_browsing_history:
            self._recall(self._history_depth - 1)
        elif not self.navigator.is_last_wrapped_line(self.cursor_location):
            self.action_cursor_down()

    def open_in_editor(self) -> None:
        from pilothouse.tui.terminal.editor import edit_text

        editing = Editing("message.md", self.message, is_draft=True)
        with self.keeper.editing(editing) as folder:
            try:
                text = edit_text(self.app, editing.original, editing.file_name, folder)
            except UserError as error:
                self.notify(str(error), severity="error", markup=False)
            else:
                self.clear()
                self.paste(text.rstrip("\n"))

    def _as_draft(self, text: str) -> Draft:
        pastes = {marker: paste for marker, paste in self._folded_texts.items() if marker in text}
        return Draft(text, pastes)

    def _insert_ahead(self, shown_text: str) -> None:
        """The cursor stays where the person is typing."""
        if self.is_browsing_history:
            self._recall(0)
        if self.text:
            row, column = self.cursor_location
            self.insert(f"{shown_text}\n", (0, 0))
            self.move_cursor((row + shown_text.count("\n") + 1, column))
        else:
            self.insert(shown_text)
            self.move_cursor(self.document.end)

    def _recall(self, depth: int) -> None:
        if depth > len(self.sent.messages):
            return
        if not self.is_browsing_history:
            self._draft = self.text
        self.clear()
        self.insert(self._fold_if_long(self.sent.messages[-depth]) if depth else self._draft)
        self._history_depth = depth

    def _location_of(self, target: CutTarget) -> Location:
        row, _ = self.cursor_location
        match target:
            case "word_before":
                return row, _start_of_last_word(self.before_cursor)
            case "word_after":
                return self.get_cursor_word_right_location()
            case "line_start":
                return row, 0
            case "line_end":
                return row, len(self.document[row])
            case _:
                assert_never(target)

    def _fold_if_long(self, text: str) -> str:
        """Returns what the box shows for `text`."""
        if not is_long(text):
            return printable(text)
        line_count = text.count("\n") + 1
        marker = f"[Pasted #{len(self._folded_texts) + 1}: {counted(line_count, 'line')}]"
        self._folded_texts[marker] = text
        return marker


def _start_of_last_word(line: str) -> int:
    """A marker is a word, though it has spaces inside and may have none around it."""
    words = re.finditer(rf"{_ANY_MARKER}|(?:(?!{_ANY_MARKER})\S)+", line)
    return max((word.start() for word in words), default=0)
