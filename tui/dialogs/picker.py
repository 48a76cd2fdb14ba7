"""Chooses one of many things, by typing a few of its letters."""

from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from pilothouse.core.base.fuzzy import FuzzyFinder
from pilothouse.tui.panes.widgets import Lines
from pilothouse.tui.render.lines import BLANK, Line, span, spread
from pilothouse.tui.render.menu import draw_menu
from pilothouse.tui.render.palette import Palette

_ROWS_MOVED_BY_KEY: Final = {
    "up": -1,
    "down": 1,
    "ctrl+p": -1,
    "ctrl+n": 1,
    "ctrl+r": 1,
    "pageup": -10,
    "pagedown": 10,
}
_MOST_ROWS: Final = 14
_ROWS_AROUND_MENU: Final = 9
_LONGEST_PASTE: Final = 200


class Item(NamedTuple):
    """One thing that can be picked."""

    label: str
    remark: str
    pick: Callable[[], object]
    preview: Callable[[], object] = lambda: None
    """Called when the cursor reaches the item."""


class Picker(ModalScreen[None]):
    """A list that narrows as the person types. Matches of a label come before those of a remark."""

    def __init__(
        self,
        title: str,
        items: Sequence[Item],
        *,
        chosen: int = 0,
        on_cancel: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__(classes="dialog picker")
        self._heading = title
        self._items = items
        self._cancel = on_cancel
        self._label_finder = FuzzyFinder(item.label for item in items)
        self._remark_finder = FuzzyFinder(item.remark for item in items)
        self._query = ""
        self._matches = list(items)
        self._chosen = chosen
        self._lines = Lines(self._draw)

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(self._heading)
            yield self._lines

    def paste(self, text: str) -> None:
        self._filter(self._query + " ".join(text.split())[:_LONGEST_PASTE])

    def press(self, event: events.Key) -> None:
        if event.key == "escape":
            self.dismiss()
            self._cancel()
        elif event.key == "enter" and self._matches:
            self.dismiss()
            self._matches[self._chosen].pick()
        elif event.key in _ROWS_MOVED_BY_KEY:
            self._move_to(self._chosen + _ROWS_MOVED_BY_KEY[event.key])
        elif event.key == "backspace":
            self._filter(self._query[:-1])
        elif event.key == "ctrl+u":
            self._filter("")
        elif event.is_printable and event.character:
            self._filter(self._query + event.character)

    def on_mouse_scroll_up(self) -> None:
        self._move_to(self._chosen - 1)

    def on_mouse_scroll_down(self) -> None:
        self._move_to(self._chosen + 1)

    def _filter(self, query: str) -> None:
        by_label = self._label_finder.find(query, len(self._items))
        by_remark = self._remark_finder.find(query, len(self._items))
        self._query = query
        self._matches = [self._items[index] for index in dict.fromkeys([*by_label, *by_remark])]
        self._move_to(0)

    def _move_to(self, index: int) -> None:
        self._chosen = max(0, min(index, len(self._matches) - 1))
        if self._matches:
            self._matches[self._chosen].preview()
        if self._lines.is_mounted:
            self._lines.update()

    def _draw(self, width: int, palette: Palette) -> list[Line]:
        room = self.app.size.height - _ROWS_AROUND_MENU
        rows = max(1, min(_MOST_ROWS, len(self._items), room))
        if self._query:
            query = span(self._query, palette.text)
        else:
            query = span("Type to filter", palette.muted)
        count = Segment(f"{len(self._matches)} of {len(self._items)} ", palette.muted)
        entries = [(item.label, item.remark) for item in self._matches]
        menu = draw_menu(entries, self._chosen, rows, width, palette)
        padding = [BLANK] * (rows - len(menu))
        return [
            spread([Segment(" › ", palette.heading), query], [count], width),
            BLANK,
            *menu,
            *padding,
            BLANK,
            [Segment(" ↑↓ Enter choose · Esc closes", palette.muted)],
        ]
