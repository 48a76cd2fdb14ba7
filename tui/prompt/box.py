"""The box that a message is written in. The program never throws away what was typed."""

import re
from typing import Final, Literal

from textual.widgets import TextArea

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import counted, printable
from pilothouse.tui.prompt.history import PromptHistory

IDLE: Final = "Ask, or describe a change"
FOLDED_LINES: Final = 10
FOLDED_CHARACTERS: Final = 2000
_FOLD: Final = r"\[Pasted #\d+: [\d,]+ lines?\]"


class PromptBox(TextArea):
    """It gets its keys from the screen, which holds the bindings."""

    def __init__(self, sent: PromptHistory) -> None:
        super().__init__(compact=True, highlight_cursor_line=False, placeholder=IDLE)
        self.cursor_blink = False  # A blink would repaint an idle screen twice a second.
        self.sent = sent
        self._folds: dict[str, str] = {}
        self._cut = ""
        self._recalled: tuple[int, str] | None = None
        """How far back in the history the text is, and the draft that it replaced."""

    @property
    def message(self) -> str:
        return re.sub(_FOLD, lambda fold: self._folds.get(fold[0], fold[0]), self.text)

    @property
    def before_cursor(self) -> str:
        row, column = self.cursor_location
        return self.document[row][:column]

    @property
    def is_recalled(self) -> bool:
        return self._recalled is not None

    def type(self, text: str) -> None:
        self._recalled = None
        self.replace(text, *self.selection, maintain_selection_offset=False)

    def paste(self, text: str) -> None:
        self.type(self._folded(text.replace("\r\n", "\n").replace("\r", "\n")))

    def restore(self, text: str) -> None:
        """Puts text back, ahead of anything typed since."""
        self.insert(self._folded(text) + "\n" * bool(self.text), (0, 0))
        self.move_cursor(self.document.end)

    def take(self) -> str | None:
        """Empties the box. None if it only added a line, after a backslash."""
        if self.before_cursor.endswith("\\"):
            self.replace_last(1, "\n")
            return None
        text, self._recalled = self.message.strip(), None
        self.clear()
        return text

    def replace_last(self, characters: int, text: str) -> None:
        row, column = self.cursor_location
        self.replace(
            text, (row, column - characters), (row, column), maintain_selection_offset=False
        )

    def erase(self) -> None:
        self._recalled = None
        if fold := re.search(f"{_FOLD}$", self.before_cursor):
            self.replace_last(len(fold[0]), "")
        else:
            self.action_delete_left()

    def to(self, edge: Literal["start", "end"]) -> None:
        row = self.cursor_location[0]
        self.move_cursor((row, 0 if edge == "start" else len(self.document[row])))

    def cut(self, what: Literal["word_before", "word_after", "start", "end"]) -> None:
        here = row, column = self.cursor_location
        line = self.document[row]
        other = {
            "word_before": (row, len(re.sub(r"\S*\s*$", "", line[:column], count=1))),
            "word_after": self.get_cursor_word_right_location(),
            "start": (row, 0),
            "end": (row, len(line)),
        }[what]
        if other == here:  # At the line's edge, the break goes.
            back = what in ("start", "word_before")
            other = self.get_cursor_left_location() if back else self.get_cursor_right_location()
        self._cut = (
            self.delete(here, other, maintain_selection_offset=False).replaced_text or self._cut
        )

    def yank(self) -> None:
        self.type(self._cut)

    def step(self, by: int) -> None:
        """Up or down a line, and past the first or the last into the history."""
        at, way = self.cursor_location, self.navigator
        at_edge = way.is_first_wrapped_line(at) if by < 0 else way.is_last_wrapped_line(at)
        if not at_edge and not self._recalled:
            self.action_cursor_up() if by < 0 else self.action_cursor_down()
            return
        back, draft = self._recalled or (0, self.text)
        if 0 <= (back := back - by) <= len(self.sent.messages):
            self.clear()
            self.insert(self._folded(self.sent.messages[-back]) if back else draft)
            self._recalled = (back, draft) if back else None

    def settle(self) -> None:
        """The arrows move within a recalled message from now on."""
        self._recalled = None

    def edit_outside(self) -> None:
        from pilothouse.tui.terminal.editor import edit_text

        try:
            text = edit_text(self.app, self.message, "message.md")
        except UserError as error:
            self.notify(str(error), severity="error", markup=False)
        else:
            self.clear()
            self.paste(text.rstrip("\n"))

    def _folded(self, text: str) -> str:
        lines = text.count("\n") + 1
        if lines <= FOLDED_LINES and len(text) <= FOLDED_CHARACTERS:
            return printable(text)
        self._folds[fold := f"[Pasted #{len(self._folds) + 1}: {counted(lines, 'line')}]"] = text
        return fold
