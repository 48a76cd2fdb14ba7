"""What the mouse does among the panes: it chooses, selects text and drags the dividers."""

from collections.abc import Callable
from typing import Any

from textual.events import MouseEvent

from pilothouse.tui.panes.borders import tab_edges
from pilothouse.tui.panes.selection import Point, Selection


class Pointer:
    def __init__(self, deck: Any, copy: Callable[[str], None]) -> None:
        self._deck, self._copy = deck, copy
        self._held: str | None = None
        """A pane, or the divider `side` or `upper`."""
        self._anchor: Point | None = None
        self._on_text = False

    def press(self, event: MouseEvent) -> None:
        deck = self._deck
        for pane in deck.panes.values():
            if pane.selection:
                pane.selection = None
                pane.redraw()
        if event.button > 1:
            return
        if event.y == 0:
            if tab := next((name for name, edge in tab_edges(deck.tabs) if event.x < edge), None):
                deck.bring_up(tab)
        elif name := self._pane_at(event):
            self._held, self._anchor = name, self._point(name, event)
            pane = deck.panes[name]
            self._on_text = 0 <= self._row(name, event) < len(pane.scroller.window(pane.height))
        elif len(deck.places) > 1 and event.y < deck.size.height - 1:
            self._held = "side" if event.x == deck.places["transcript"].width else "upper"
        if self._held:
            deck.capture_mouse()

    def drag(self, event: MouseEvent) -> None:
        deck, held = self._deck, self._held
        if held == "side":
            deck.arrangement.side = 1 - (event.x + 1) / deck.size.width
        elif held == "upper":
            deck.arrangement.upper = (event.y - 1) / max(1, deck.size.height - 2)
        elif held in deck.places and held and self._anchor:
            pane, row = deck.panes[held], self._row(held, event)
            if not 0 <= row < pane.height:
                pane.scroll_lines(-1 if row < 0 else 1)
            if (head := self._point(held, event)) and (pane.selection or head != self._anchor):
                pane.selection = Selection(self._anchor, head)
                pane.redraw()
        if held:
            deck.paint_soon()

    def release(self) -> None:
        pane, self._held = self._deck.panes.get(self._held or ""), None
        self._deck.release_mouse()
        if pane and pane.selection:
            self._copy(pane.selected_text())
        elif pane and self._anchor and self._on_text:
            pane.choose_at(self._anchor[0][0])

    def wheel(self, event: MouseEvent, lines: int) -> None:
        event.stop()
        if name := self._pane_at(event):
            self._deck.panes[name].scroll_lines(lines)

    def _pane_at(self, event: MouseEvent) -> str | None:
        return next(
            (name for name, at in self._deck.places.items() if at.contains(event.x, event.y)), None
        )

    def _row(self, name: str, event: MouseEvent) -> int:
        return int(event.y - self._deck.places[name].bottom + self._deck.panes[name].height)

    def _point(self, name: str, event: MouseEvent) -> Point | None:
        x = event.x - self._deck.places[name].x - 1
        point: Point | None = self._deck.panes[name].point_at(x, self._row(name, event))
        return point
