"""One line of text to type in, for a dialog that handles its own keys."""

import re
from typing import Final

from rich.segment import Segment
from rich.style import Style
from textual import events

from pilothouse.tui.dialogs.base import typed_character
from pilothouse.tui.render.lines import Line, span
from pilothouse.tui.render.palette import Palette

_MARK: Final = " › "
_MOST_DOTS: Final = 40
_CURSOR: Final = Style(reverse=True)


class LineEditor:
    """A line and its cursor. A secret one is drawn as dots, and its text is never on the screen."""

    def __init__(self, text: str = "", *, placeholder: str = "", is_secret: bool = False) -> None:
        self.text = text
        self._cursor = len(text)
        self._placeholder = placeholder
        self.is_secret = is_secret

    def paste(self, text: str) -> None:
        self._replace(self._cursor, self._cursor, text.replace("\n", " "))

    def clear(self) -> None:
        self._replace(0, len(self.text), "")

    def press(self, event: events.Key) -> None:
        cursor = self._cursor
        match event.key:
            case "left":
                self._cursor = max(0, cursor - 1)
            case "right":
                self._cursor = min(len(self.text), cursor + 1)
            case "home" | "ctrl+a":
                self._cursor = 0
            case "end" | "ctrl+e":
                self._cursor = len(self.text)
            case "backspace":
                self._replace(max(0, cursor - 1), cursor, "")
            case "delete":
                self._replace(cursor, cursor + 1, "")
            case "ctrl+w":
                self._replace(len(re.sub(r"\w*\W*$", "", self.text[:cursor])), cursor, "")
            case "ctrl+u":
                self.clear()
            case _:
                self.paste(typed_character(event) or "")

    def draw(self, width: int, palette: Palette) -> Line:
        mark = Segment(_MARK, palette.heading)
        if not self.text:
            return [mark, Segment(" ", _CURSOR), span(self._placeholder, palette.muted)]
        if self.is_secret:
            dots = Segment("•" * min(len(self.text), _MOST_DOTS), palette.text)
            count = Segment(f" {len(self.text)} characters", palette.muted)
            return [mark, dots, Segment(" ", _CURSOR), count]
        cursor = self._cursor
        first_shown = max(0, cursor + len(_MARK) + 1 - width)
        return [
            mark,
            span(self.text[first_shown:cursor], palette.text),
            span(self.text[cursor : cursor + 1] or " ", palette.text + _CURSOR),
            span(self.text[cursor + 1 :], palette.text),
        ]

    def _replace(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]
        self._cursor = start + len(text)
