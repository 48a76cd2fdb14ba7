"""Scrolls over blocks without knowing their total height, so only those in view are drawn."""

from collections.abc import Callable
from dataclasses import dataclass

Place = tuple[int, int]
"""A block's index, and a line within it."""


@dataclass
class Scroller:
    count: Callable[[], int]
    height_of: Callable[[int], int]
    follows: bool
    """Whether reaching the end pins the view there as more arrives."""
    top: Place | None = None
    """None while pinned to the end."""

    def window(self, rows: int) -> list[Place]:
        if self.top is not None:
            places = self._forward(self.top, rows + 1)
            if len(places) > rows:
                return places[:rows]
        return self._forward(self._backward((self.count(), 0), rows), rows)

    def at_end(self, rows: int) -> bool:
        return self.top is None or len(self._forward(self.top, rows + 1)) <= rows

    def scroll(self, lines: int, rows: int) -> None:
        if not (window := self.window(rows)):
            return
        if lines < 0:
            self.top = self._backward(window[0], -lines)
        else:
            self.top = self._forward(window[0], lines + 1)[-1]
        if self.follows and self.at_end(rows):
            self.top = None

    def _forward(self, start: Place, rows: int) -> list[Place]:
        (index, line), places = start, list[Place]()
        while index < self.count() and len(places) < rows:
            last = min(self.height_of(index), line + rows - len(places))
            places += [(index, number) for number in range(line, last)]
            index, line = index + 1, 0
        return places

    def _backward(self, start: Place, rows: int) -> Place:
        index, line = start
        while rows > line and index > 0:
            rows, index = rows - line, index - 1
            line = self.height_of(index)
        return index, max(0, line - rows)
