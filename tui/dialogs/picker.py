"""Chooses one of many things, by typing a few of its letters."""

from collections.abc import Callable, Sequence
from typing import Final

from rich.segment import Segment
from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen

from pilothouse.tui.dialogs.search_menu import MenuItem, SearchMenu
from pilothouse.tui.panes.widgets import Lines
from pilothouse.tui.render.lines import BLANK, Line
from pilothouse.tui.render.palette import Palette

_MOST_ROWS: Final = 14
_ROWS_AROUND_MENU: Final = 9


class Picker(ModalScreen[None]):
    """A dialog that is a `SearchMenu` and no more."""

    def __init__(
        self,
        title: str,
        items: Sequence[MenuItem],
        *,
        chosen: int = 0,
        on_cancel: Callable[[], object] = lambda: None,
    ) -> None:
        super().__init__(classes="dialog picker")
        self._heading = title
        self._cancel = on_cancel
        self._menu = SearchMenu(items, chosen=chosen)
        self._lines = Lines(self._draw)

    def compose(self) -> ComposeResult:
        with Vertical(classes="frame") as frame:
            frame.border_title = Content(self._heading)
            yield self._lines

    def paste(self, text: str) -> None:
        self._menu.paste(text)
        self._redraw()

    def press(self, event: events.Key) -> None:
        if event.key == "escape":
            self.dismiss()
            self._cancel()
        elif event.key == "enter" and (item := self._menu.chosen):
            self.dismiss()
            item.pick()
        else:
            self._menu.press(event)
            self._redraw()

    def on_mouse_scroll_up(self) -> None:
        self._menu.move(-1)
        self._redraw()

    def on_mouse_scroll_down(self) -> None:
        self._menu.move(1)
        self._redraw()

    def _redraw(self) -> None:
        if self._lines.is_mounted:
            self._lines.update()

    def _draw(self, width: int, palette: Palette) -> list[Line]:
        room = self.app.size.height - _ROWS_AROUND_MENU
        rows = max(1, min(_MOST_ROWS, len(self._menu.items), room))
        hint = [Segment(" ↑↓ Enter choose · Esc closes", palette.muted)]
        return [*self._menu.draw(rows, width, palette), BLANK, hint]
