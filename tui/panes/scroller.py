"""Scrolls over blocks without knowing their total height, so only those in view are drawn."""

from collections.abc import Callable
from dataclasses import dataclass

Position = tuple[int, int]
"""A block's index, and a line within it."""


@dataclass
class Scroller:
    """A scroll position that is a line of a block, and not a distance from the start."""

    count: Callable[[], int]
    """Returns the number of blocks."""
    height_of: Callable[[int], int]
    follows: bool
    """Whether reaching the end pins the view there as more arrives."""
    top: Position | None = None
    """None while pinned to the end."""
    hidden_span: Callable[[int], range | None] = lambda _: None
    """Returns the blocks that are folded away along with one, if it is."""

    def window(self, rows: int) -> list[Position]:
        """Returns the lines in view. It never leaves rows empty while there are lines above."""
        if self.top is not None:
            positions = self._lines_from(self.top, rows + 1)
            if len(positions) > rows:
                return positions[:rows]
        end = (self.count(), 0)
        return self._lines_from(self._line_above(end, rows), rows)

    def at_end(self, rows: int) -> bool:
        return self.top is None or len(self._lines_from(self.top, rows + 1)) <= rows

    def scroll(self, lines: int, rows: int) -> None:
        window = self.window(rows)
        if not window:
            return
        if lines < 0:
            self.top = self._line_above(window[0], -lines)
        else:
            self.top = self._lines_from(window[0], lines + 1)[-1]
        if self.follows and self.at_end(rows):
            self.top = None

    def _lines_from(self, start: Position, limit: int) -> list[Position]:
        index, first_line = start
        positions: list[Position] = []
        while index < self.count() and len(positions) < limit:
            if hidden := self.hidden_span(index):
                index = hidden.stop
                first_line = 0
                continue
            end_line = min(self.height_of(index), first_line + limit - len(positions))
            positions += [(index, line) for line in range(first_line, end_line)]
            index += 1
            first_line = 0
        return positions

    def _line_above(self, start: Position, distance: int) -> Position:
        """Returns the line that far above `start`, or the very first."""
        index, line = start
        if hidden := self.hidden_span(index):
            index = hidden.start
            line = 0
        while distance > line and index > 0:
            distance -= line
            index -= 1
            if hidden := self.hidden_span(index):
                index = hidden.start
            line = self.height_of(index)
        return index, max(0, line - distance)
