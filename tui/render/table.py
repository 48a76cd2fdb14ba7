"""Lays a table out within a width, wrapping its widest columns first."""

from itertools import zip_longest
from typing import Final

from rich.segment import Segment

from pilothouse.tui.render.lines import BLANK, Line, width_of, wrap
from pilothouse.tui.render.palette import Palette

_GAP: Final = 2
_NARROWEST: Final = 4


def draw_table(rows: list[list[Line]], width: int, palette: Palette) -> list[Line]:
    """The first row is the header."""
    wanted = [max(1, *map(width_of, column)) for column in zip(*rows, strict=False)]
    room = width - _GAP * (len(wanted) - 1)
    if sum(min(size, _NARROWEST) for size in wanted) > room:
        return _as_records(rows, width)
    cap = next(cap for cap in range(room, 0, -1) if sum(min(size, cap) for size in wanted) <= room)
    sizes = [min(size, cap) for size in wanted]
    lines = _row(rows[0], sizes)
    lines.append([Segment((" " * _GAP).join("─" * size for size in sizes), palette.rule)])
    return lines + [line for row in rows[1:] for line in _row(row, sizes)]


def _row(cells: list[Line], sizes: list[int]) -> list[Line]:
    wrapped = [wrap(cell, size) for cell, size in zip(cells, sizes, strict=False)]
    return [
        [
            segment
            for part, size in zip(parts, sizes, strict=False)
            for segment in Segment.adjust_line_length(part, size + _GAP)
            if segment.text
        ]
        for parts in zip_longest(*wrapped, fillvalue=BLANK)
    ]


def _as_records(rows: list[list[Line]], width: int) -> list[Line]:
    """For a table with more columns than fit: a line for each cell."""
    header, lines = rows[0], []
    for row in rows[1:] or [[BLANK] * len(header)]:
        for name, cell in zip(header, row, strict=False):
            lines += wrap([*name, Segment(": "), *cell], width)
        lines.append(BLANK)
    return lines[:-1]
