"""The commands and the keys, over the screen."""

from collections.abc import Mapping
from typing import Final

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from pilothouse.core.base.text import one_line
from pilothouse.tui.dialogs.base import edit_query
from pilothouse.tui.panes.base import ThemeAndKeys
from pilothouse.tui.panes.canvas import WHEEL_LINES, Canvas, Frame
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.render.blocks import Block, FunctionBlock
from pilothouse.tui.render.lines import BLANK, Line, fit, span
from pilothouse.tui.render.listings import facts_block
from pilothouse.tui.render.palette import Palette

Sections = Mapping[str, Mapping[str, str]]
"""Under each heading, what each command or key does."""

_LINE_KEYS: Final = {"up": -1, "down": 1}
_PAGE_KEYS: Final = {"pageup": -1, "pagedown": 1}
_LONGEST_QUERY: Final = 60
_HINT: Final = "Type to filter · ↑↓ PgUp PgDn scroll · Esc closes"


class _HelpText(LineView):
    """The rows that hold the query, under a line that shows it."""

    def __init__(self, theme: ThemeAndKeys, sections: Sections) -> None:
        super().__init__(theme, follows=False)
        self._sections = sections
        self.filter("")

    def heading(self, width: int) -> Line:
        palette = self.palette
        if not self.query:
            return fit([Segment(_HINT, palette.muted)], width)
        return fit(
            [Segment("Filter: ", palette.heading), span(f"{self.query}▏", palette.text)], width
        )

    def filter(self, query: str) -> None:
        self.query = query[:_LONGEST_QUERY]
        wanted = self.query.lower()
        blocks: list[Block] = []
        for title, rows in self._sections.items():
            found = {
                name: text for name, text in rows.items() if wanted in f"{name} {text}".lower()
            }
            if found:
                blocks.append(facts_block(title, found))
        self.blocks = blocks or [FunctionBlock(_draw_no_match)]
        self.jump((0, 0))


class _HelpCanvas(Canvas):
    """Paints the help."""

    def __init__(self, text: _HelpText) -> None:
        super().__init__()
        self._text = text
        text.on_change = self.paint_soon

    def draw(self, width: int, height: int) -> Frame:
        return [(strip,) for strip in self.view_strips(self._text, width, height)]


class HelpOverlay(ModalScreen[None]):
    """Scrolls, and narrows to the rows that hold what is typed."""

    def __init__(self, theme: ThemeAndKeys, sections: Sections) -> None:
        super().__init__(classes="dialog help")
        self._theme = theme
        self._text = _HelpText(theme, sections)

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content("Help")
            yield _HelpCanvas(self._text)

    def press(self, event: events.Key) -> None:
        text = self._text
        key = event.key
        if key in ("escape", "enter") or self._theme.keymap.find(key, "anywhere") == "help":
            self.dismiss()
        elif key in _LINE_KEYS:
            text.scroll_lines(_LINE_KEYS[key])
        elif key in _PAGE_KEYS:
            text.scroll_pages(_PAGE_KEYS[key])
        elif key in ("home", "end"):
            text.jump((0, 0) if key == "home" else None)
        elif (query := edit_query(text.query, event)) is not None:
            text.filter(query)

    def paste(self, text: str) -> None:
        self._text.filter(self._text.query + one_line(text))

    def on_mouse_scroll_up(self) -> None:
        self._text.scroll_lines(-WHEEL_LINES)

    def on_mouse_scroll_down(self) -> None:
        self._text.scroll_lines(WHEEL_LINES)


def _draw_no_match(width: int, palette: Palette) -> list[Line]:
    return [
        BLANK,
        fit([Segment("No command or key has that. Backspace widens it.", palette.muted)], width),
    ]
