"""Lays a table out within a width, wrapping its widest columns first."""

from itertools import zip_longest
from typing import Final

from rich.segment import Segment

from pilothouse.tui.render.lines import BLANK, Line, width_of, wrap
from pilothouse.tui.render.palette import Palette

_COLUMN_GAP: Final = 2
_NARROWEST_COLUMN: Final = 4
"""No column is squeezed below this. The table is drawn as records instead."""


def draw_table(rows: list[list[Line]], width: int, palette: Palette) -> list[Line]:
    """Draws rows of cells, of which the first is the header."""
    columns = zip(*rows, strict=False)
    natural_widths = [max(1, *map(width_of, column)) for column in columns]
    room = width - _COLUMN_GAP * (len(natural_widths) - 1)
    if sum(_capped(natural_widths, _NARROWEST_COLUMN)) > room:
        return _draw_as_records(rows, width)
    column_widths = _squeezed(natural_widths, room)

    header, *body = rows
    lines = _draw_row(header, column_widths)
    rules = ["─" * column_width for column_width in column_widths]
    lines.append([Segment((" " * _COLUMN_GAP).join(rules), palette.rule)])
    for row in body:
        lines += _draw_row(row, column_widths)
    return lines


def _capped(widths: list[int], cap: int) -> list[int]:
    return [min(width, cap) for width in widths]


def _squeezed(widths: list[int], room: int) -> list[int]:
    """Returns the widths under the largest cap that makes them fit in `room` together."""
    cap = min(room, max(widths))
    while sum(_capped(widths, cap)) > room:
        cap -= 1
    return _capped(widths, cap)


def _draw_row(cells: list[Line], column_widths: list[int]) -> list[Line]:
    wrapped_cells = [wrap(cell, width) for cell, width in zip(cells, column_widths, strict=False)]
    lines = []
    for pieces in zip_longest(*wrapped_cells, fillvalue=BLANK):
        line: Line = []
        for piece, width in zip(pieces, column_widths, strict=False):
            padded = Segment.adjust_line_length(piece, width + _COLUMN_GAP)
            # Dropping empty segments drops `Wrapped`, which would join these lines in a copy.
            line += [segment for segment in padded if segment.text]
        lines.append(line)
    return lines


def _draw_as_records(rows: list[list[Line]], width: int) -> list[Line]:
    """Draws a table with more columns than fit: each cell on a line, after its column's name."""
    header, *body = rows
    if not body:
        body = [[BLANK] * len(header)]
    lines: list[Line] = []
    for row in body:
        if lines:
            lines.append(BLANK)
        for name, cell in zip(header, row, strict=False):
            lines += wrap([*name, Segment(": "), *cell], width)
    return lines
