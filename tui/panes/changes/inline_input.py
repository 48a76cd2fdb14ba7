"""A few lines of text to type in, inside the pane. It obeys the prompt's keys.

It is drawn among the diff's rows and scrolls with them, so it cannot be a widget, as the dialogs'
`TextBox` is.
"""

import re
from collections.abc import Callable
from typing import Final

from rich.segment import Segment
from rich.style import Style

from pilothouse.tui.render.lines import Line, fit, span, wrap
from pilothouse.tui.render.palette import Palette

_CURSOR: Final = Style(reverse=True)


class InlineInput:
    """A title, a text and its cursor."""

    def __init__(
        self, title: str, on_enter: Callable[[str], object], text: str = "", *, verb: str = "saves"
    ) -> None:
        self.title = title
        self.text = text
        self.on_enter = on_enter
        self.on_leave: Callable[[str], object] = lambda text: None
        """Gets the text when the person closes the box without Enter."""
        self.is_kept = False
        """Whether the text is worth a copy on the disk, as a comment is and a search is not."""
        self.verb = verb
        """What Enter does, for the hint."""
        self._cursor = len(text)

    def type(self, text: str) -> None:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        self.text = self.text[: self._cursor] + text + self.text[self._cursor :]
        self._cursor += len(text)

    def replace_text(self, text: str) -> None:
        self.text = text
        self._cursor = len(text)

    def edit(self, action: str) -> None:
        """Runs an action of the prompt's keymap. Those that mean nothing here are ignored."""
        places = self._places()
        cuts = {
            "erase": "left",
            "delete": "right",
            "cut_word": "word_left",
            "cut_next_word": "word_right",
            "cut_start": "line_start",
            "cut_end": "line_end",
        }
        if action == "new_line":
            self.type("\n")
        elif action in places:
            self._cursor = places[action]
        elif action in cuts:
            start, end = sorted((self._cursor, places[cuts[action]]))
            self.text = self.text[:start] + self.text[end:]
            self._cursor = start

    def draw(self, width: int, most_rows: int, palette: Palette) -> list[Line]:
        """With too little room it shows the rows that end at the cursor."""
        cursor = self._cursor
        under_cursor = self.text[cursor : cursor + 1].strip("\n")
        cursor_style = palette.text + _CURSOR
        spans = [
            span(self.text[:cursor], palette.text),
            span(under_cursor or " ", cursor_style),
            span(self.text[cursor + len(under_cursor) :], palette.text),
        ]
        bar = [Segment("┃ ", palette.accent)]
        lines = wrap(spans, width, bar, bar)
        cursor_row = 0
        for y, line in enumerate(lines):
            if any(part.style == cursor_style for part in line):
                cursor_row = y
                break
        rows = max(1, most_rows - 1)
        first = max(0, cursor_row + 1 - rows)
        return [fit([*bar, span(self.title, palette.heading)], width), *lines[first : first + rows]]

    def _places(self) -> dict[str, int]:
        """Returns where each movement would leave the cursor."""
        text = self.text
        cursor = self._cursor
        line_start = text.rfind("\n", 0, cursor) + 1
        line_end = _end_of_line(text, cursor)
        column = cursor - line_start
        start_above = text.rfind("\n", 0, max(0, line_start - 1)) + 1
        word_before = re.match(r"\W*\w*", text[:cursor][::-1])
        word_after = re.match(r"\W*\w*", text[cursor:])
        assert word_before is not None
        assert word_after is not None
        return {
            "left": max(0, cursor - 1),
            "right": min(len(text), cursor + 1),
            "word_left": cursor - word_before.end(),
            "word_right": cursor + word_after.end(),
            "line_start": line_start,
            "line_end": line_end,
            "previous": max(0, min(start_above + column, line_start - 1)),
            "next": min(line_end + 1 + column, _end_of_line(text, line_end + 1)),
        }


def _end_of_line(text: str, position: int) -> int:
    end = text.find("\n", position)
    return len(text) if end < 0 else end
