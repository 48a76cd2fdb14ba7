"""A stretch of a pane's text, and that text without the margins and the wrapping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Final

from rich.cells import cell_len

from pilothouse.tui.panes.scroller import Place
from pilothouse.tui.render.lines import Chrome, Line, Wrapped, cut, text_of

Point = tuple[Place, int]
"""A line, and a character in it."""
_LINE_END: Final = 1 << 20


@dataclass
class Selection:
    anchor: Point
    head: Point

    def span_in(self, place: Place) -> tuple[int, int] | None:
        (first, start), (last, end) = sorted((self.anchor, self.head))
        if not first <= place <= last:
            return None
        return start if place == first else 0, end + 1 if place == last else _LINE_END

    def text(self, lines_of: Callable[[int], Sequence[Line]]) -> str:
        (first, _), (last, _) = sorted((self.anchor, self.head))
        rows: list[str] = []
        for index in range(first[0], last[0] + 1):
            for number, line in enumerate(lines_of(index)):
                if span := self.span_in((index, number)):
                    text = text_of(one for one in cut(line, *span) if not isinstance(one, Chrome))
                    if rows and any(isinstance(one, Wrapped) for one in line):
                        rows[-1] += text
                    else:
                        rows.append(text)
        return "\n".join(row.rstrip() for row in rows).strip("\n")


def character_at(line: Line, cell: int) -> int:
    return sum(end <= cell for end in accumulate(map(cell_len, text_of(line))))
