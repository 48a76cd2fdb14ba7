"""A stretch of a pane's text, and that text without the margins and the wrapping."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Final

from rich.cells import cell_len

from pilothouse.tui.panes.scroller import Position
from pilothouse.tui.render.lines import Chrome, Line, Wrapped, cut, text_of

Point = tuple[Position, int]
"""A line, and a character in it."""
LINE_END: Final = 1 << 20
"""Past the end of any line."""


@dataclass
class Selection:
    """The characters from one point to another, both included. Either may come first."""

    anchor: Point
    head: Point

    @property
    def first_block(self) -> int:
        (index, _), _ = min(self.anchor, self.head)
        return index

    @property
    def last_block(self) -> int:
        (index, _), _ = max(self.anchor, self.head)
        return index

    def range_in(self, position: Position) -> tuple[int, int] | None:
        """Returns the start and the end of what is selected in one line, if anything is."""
        first_line, first_character = min(self.anchor, self.head)
        last_line, last_character = max(self.anchor, self.head)
        if not first_line <= position <= last_line:
            return None
        start = first_character if position == first_line else 0
        end = last_character + 1 if position == last_line else LINE_END
        return start, end

    def text(self, lines_of: Callable[[int], Sequence[Line]]) -> str:
        """`lines_of` returns the lines of the block with that index."""
        rows: list[str] = []
        for index in range(self.first_block, self.last_block + 1):
            for line_number, line in enumerate(lines_of(index)):
                selected = self.range_in((index, line_number))
                if selected is None:
                    continue
                segments = cut(line, *selected)
                text = text_of(segment for segment in segments if not isinstance(segment, Chrome))
                continues_row = any(isinstance(segment, Wrapped) for segment in line)
                if rows and continues_row:
                    rows[-1] += text
                else:
                    rows.append(text)
        return "\n".join(row.rstrip() for row in rows).strip("\n")


def character_at(line: Line, cell: int) -> int:
    """Returns the index of the character that covers a cell. Some characters are two cells wide."""
    character_ends = list(accumulate(map(cell_len, text_of(line))))
    return bisect_right(character_ends, cell)
