"""The cursor, and which lines are in view, among rows whose number and heights are never known."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Final, Protocol

from pilothouse.tui.panes.changes.outline import TOP, Spot
from pilothouse.tui.render.lines import Line

ScreenLine = tuple[Spot, int]
"""A row, and one of the lines that it wraps to."""
_MARGIN_LINES: Final = 2
"""The cursor keeps this far from the edges."""


class ViewportRows(Protocol):
    """What a viewport moves over. Only `TOP` has no lines."""

    def after(self, spot: Spot) -> Spot | None: ...

    def before(self, spot: Spot) -> Spot | None: ...

    def lines_of(self, spot: Spot) -> Sequence[Line]: ...


class Viewport:
    """A window on some rows. The cursor is always in it."""

    def __init__(self, rows: ViewportRows) -> None:
        self.height = 1
        self.cursor = TOP
        self._rows = rows
        self._top: ScreenLine = (TOP, 0)

    def window(self) -> list[ScreenLine]:
        """Returns the lines in view. It leaves no room unused while there are lines above."""
        lines = list(islice(self._lines_from(self._top), self.height))
        if missing := self.height - len(lines):
            self._top = self._line_above(self._top, missing)
            lines = list(islice(self._lines_from(self._top), self.height))
        return lines

    @property
    def cursor_y(self) -> int:
        spots = [spot for spot, _ in self.window()]
        return spots.index(self.cursor) if self.cursor in spots else 0

    def put(self, spot: Spot, y: int) -> None:
        """Puts the cursor on a row, and that row this far down the window."""
        self.cursor = spot
        self._top = self._line_above((spot, 0), min(y, self.height - 1))

    def go_to(self, spot: Spot) -> None:
        """Moves the cursor, and scrolls as little as will show its row."""
        self.cursor = spot
        margin = min(_MARGIN_LINES, (self.height - 1) // 2)
        row_end = (spot, len(self._rows.lines_of(spot)))
        highest = min((spot, 0), self._line_above(row_end, self.height - margin))
        lowest = self._line_above((spot, 0), margin)
        self._top = max(highest, min(self._top, lowest))

    def jump_to(self, spot: Spot) -> None:
        """Moves the cursor. If that is out of view or near the end, it comes near the top."""
        upper_part = self.window()[: self.height * 2 // 3]
        if (spot, 0) in upper_part:
            self.go_to(spot)
        else:
            self.put(spot, self.height // 4)

    def step(self, direction: int) -> None:
        """Moves by a row, but first scrolls through one that is higher than the window."""
        window = self.window()
        last_line = len(self._rows.lines_of(self.cursor)) - 1
        if last_line > 0 and (self.cursor, last_line if direction > 0 else 0) not in window:
            self.scroll(direction)
            return
        neighbour = self._rows.after if direction > 0 else self._rows.before
        self.go_to(neighbour(self.cursor) or self.cursor)

    def scroll(self, lines: int) -> None:
        """The cursor stays on its row for as long as that is in view."""
        if lines < 0:
            self._top = self._line_above(self._top, -lines)
        elif passed := list(islice(self._lines_from(self._top), lines + 1)):
            self._top = passed[-1]
        if window := self.window():
            self.cursor = max(window[0][0], min(self.cursor, window[-1][0]))

    def turn_page(self, direction: int) -> None:
        """The cursor keeps its height in the window. From the last page it goes to the end."""
        before = self.window()
        y = self.cursor_y
        self.scroll(direction * max(1, self.height - _MARGIN_LINES))
        if window := self.window():
            if window == before:
                y = 0 if direction < 0 else len(window)
            self.cursor = window[min(y, len(window) - 1)][0]

    def _lines_from(self, start: ScreenLine) -> Iterator[ScreenLine]:
        spot: Spot | None
        spot, first_line = start
        while spot is not None:
            for line in range(first_line, len(self._rows.lines_of(spot))):
                yield spot, line
            spot = self._rows.after(spot)
            first_line = 0

    def _line_above(self, start: ScreenLine, distance: int) -> ScreenLine:
        spot, line = start
        while distance > line and (above := self._rows.before(spot)):
            distance -= line
            spot = above
            line = len(self._rows.lines_of(spot))
        return spot, max(0, line - distance)
