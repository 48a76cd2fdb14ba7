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
from pilothouse.tui.panes.base import Lines
from pilothouse.tui.render.lines import BLANK, Line, span, spread
from pilothouse.tui.render.menu import draw_menu
from pilothouse.tui.render.palette import Palette

_MOVES: Final = {
    "up": -1,
    "down": 1,
    "ctrl+p": -1,
    "ctrl+n": 1,
    "ctrl+r": 1,
    "pageup": -10,
    "pagedown": 10,
}


class Item(NamedTuple):
    label: str
    remark: str
    pick: Callable[[], object]
    preview: Callable[[], object] = lambda: None


class Picker(ModalScreen[None]):
    def __init__(
        self,
        title: str,
        items: Sequence[Item],
        *,
        at: int = 0,
        on_cancel: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__(classes="dialog picker")
        self._title, self._items, self._on_cancel = title, items, on_cancel
        self._finders = (
            FuzzyFinder(item.label for item in items),
            FuzzyFinder(item.remark for item in items),
        )
        self._query, self._shown, self._at = "", list(items), at
        self._lines = Lines(self._draw)

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(self._title)
            yield self._lines

    def paste(self, text: str) -> None:
        self._filter(self._query + " ".join(text.split())[:200])

    def press(self, event: events.Key) -> None:
        if event.key == "escape":
            self.dismiss()
            self._on_cancel()
        elif event.key == "enter" and self._shown:
            self.dismiss()
            self._shown[self._at].pick()
        elif event.key in _MOVES:
            self._go(self._at + _MOVES[event.key])
        elif event.key in ("backspace", "ctrl+u"):
            self._filter(self._query[:-1] if event.key == "backspace" else "")
        elif event.is_printable and event.character:
            self._filter(self._query + event.character)

    def on_mouse_scroll_up(self) -> None:
        self._go(self._at - 1)

    def on_mouse_scroll_down(self) -> None:
        self._go(self._at + 1)

    def _filter(self, query: str) -> None:
        found = (
            index for finder in self._finders for index in finder.find(query, len(self._items))
        )
        self._query, self._shown = query, [self._items[index] for index in dict.fromkeys(found)]
        self._go(0)

    def _go(self, at: int) -> None:
        self._at = max(0, min(at, len(self._shown) - 1))
        if self._shown:
            self._shown[self._at].preview()
        if self._lines.is_mounted:
            self._lines.update()

    def _draw(self, width: int, palette: Palette) -> list[Line]:
        rows = max(1, min(14, len(self._items), self.app.size.height - 9))
        typed = (
            span(self._query, palette.text)
            if self._query
            else span("Type to filter", palette.muted)
        )
        count = Segment(f"{len(self._shown)} of {len(self._items)} ", palette.muted)
        menu = draw_menu([item[:2] for item in self._shown], self._at, rows, width, palette)
        return [
            spread([Segment(" › ", palette.heading), typed], [count], width),
            BLANK,
            *menu,
            *[BLANK] * (rows - len(menu) + 1),
            [Segment(" ↑↓ Enter choose · Esc closes", palette.muted)],
        ]
