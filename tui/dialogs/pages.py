"""A dialog that shows one page at a time: a few words, and a line to type in or a list."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from pilothouse.core.base.redaction import Redactor
from pilothouse.tui.dialogs.line_editor import LineEditor
from pilothouse.tui.dialogs.search_menu import SearchMenu
from pilothouse.tui.panes.widgets import Lines
from pilothouse.tui.render.lines import BLANK, Chrome, Line, fit, span, wrap
from pilothouse.tui.render.palette import Palette

_MOST_ROWS: Final = 14
_ROWS_AROUND_PAGE: Final = 6
"""The frame, and the two lines above a list."""
_MOST_PROBLEM_LINES: Final = 4
_LONGEST_PASTE: Final = 8000
_MARGIN: Final = (Chrome(" "),)
_KEY_IN_THE_OPEN: Final = (
    "That looks like a key, so it was left out. Keys have a page of their own."
)


@dataclass
class Page:
    """What a dialog shows just now, and what its keys do."""

    title: str
    lead: str
    body: LineEditor | SearchMenu
    hint: str
    keys: dict[str, Callable[[], object]]
    """Any other key goes to the body."""
    success: str = ""
    warning: str = ""
    problem: str = ""
    waiting_for: str = ""
    """While this is set, it stands in for the hint, and Esc is the only key. It ends the wait."""
    least_rows: int = 1
    """So that a list which is still filling does not make the dialog jump."""
    draw_footer: Callable[[int, Palette], list[Line]] = field(default=lambda *_: [])


class PageDialog(ModalScreen[None]):
    """Draws `page`, and gives it the keys."""

    def __init__(self, page: Page) -> None:
        super().__init__(classes="dialog pages")
        self.page = page
        self._lines = Lines(self._draw)
        self._frame = Vertical(self._lines, classes="frame")

    def compose(self) -> ComposeResult:
        self._frame.border_title = Content(self.page.title)
        yield self._frame

    def show(self, page: Page) -> None:
        self.page = page
        self.redraw()

    def redraw(self) -> None:
        """Does nothing once the dialog has closed, which a late reply may find."""
        if self._lines.is_attached and self._lines.is_mounted:
            self._frame.border_title = Content(self.page.title)
            self._lines.update()

    def press(self, event: events.Key) -> None:
        page = self.page
        if page.waiting_for:
            if event.key == "escape":
                page.waiting_for = ""
        elif action := page.keys.get(event.key):
            action()
        else:
            page.body.press(event)
        self.redraw()

    def paste(self, text: str) -> None:
        page = self.page
        text = text.strip()[:_LONGEST_PASTE]
        if page.waiting_for:
            return
        is_secret = isinstance(page.body, LineEditor) and page.body.is_secret
        if not is_secret and Redactor().spans(text):
            page.problem = _KEY_IN_THE_OPEN
        else:
            page.body.paste(text)
        self.redraw()

    def on_mouse_scroll_up(self) -> None:
        self._scroll(-1)

    def on_mouse_scroll_down(self) -> None:
        self._scroll(1)

    def _scroll(self, rows: int) -> None:
        if isinstance(self.page.body, SearchMenu) and not self.page.waiting_for:
            self.page.body.move(rows)
            self.redraw()

    def _draw(self, width: int, palette: Palette) -> list[Line]:
        page = self.page
        above = _draw_words(page, width, palette)
        if page.waiting_for:
            hint = [
                span(f" {page.waiting_for}", palette.accent),
                span(" · Esc stops", palette.muted),
            ]
        else:
            hint = [span(f" {page.hint}", palette.muted)]
        below = [BLANK, *page.draw_footer(width, palette), fit(hint, width)]
        if isinstance(page.body, LineEditor):
            return [*above, page.body.draw(width, palette), *below]
        room = self.app.size.height - _ROWS_AROUND_PAGE - len(above) - len(below)
        wanted = max(page.least_rows, len(page.body.items) + 1)
        rows = max(1, min(_MOST_ROWS, wanted, room))
        return [*above, *page.body.draw(rows, width, palette), *below]


def _draw_words(page: Page, width: int, palette: Palette) -> list[Line]:
    """Draws what stands above the body. Each kind of message has a mark, for want of colour."""
    lines: list[Line] = []
    if page.success:
        lines += wrap([span(page.success, palette.success)], width, [span(" ✓ ", palette.success)])
    if page.problem:
        problem = wrap([span(page.problem, palette.error)], width, [span(" ✗ ", palette.error)])
        lines += problem[:_MOST_PROBLEM_LINES]
    if page.lead:
        lines += wrap([span(page.lead, palette.text)], width - 1, _MARGIN)
    if page.warning:
        lines += wrap([span(page.warning, palette.warning)], width, [span(" ! ", palette.warning)])
    return [*lines, BLANK] if lines else []
