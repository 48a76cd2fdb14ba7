"""The lines around and between the panes, and the tabs that are set into the top one."""

from collections.abc import Mapping, Sequence
from typing import Final

from rich.segment import Segment
from textual.geometry import Region

from pilothouse.tui.panes.splits import Divider
from pilothouse.tui.render.lines import Line, fit, span, width_of
from pilothouse.tui.render.palette import Palette

_TAB_PADDING: Final = 3
"""A space on each side of the label, and the dash that follows."""


def draw_edge(row: Region, inset: Line, dividers: Sequence[Divider], palette: Palette) -> Line:
    """Returns the rule above or below the panes, with `inset` near its start."""
    line = fit([Segment("─", palette.rule), *inset], row.width)
    rest = horizontal_glyphs(row, dividers)[width_of(line) :]
    return [*line, Segment(rest, palette.rule)]


def horizontal_glyphs(row: Region, dividers: Sequence[Divider]) -> str:
    """Returns a line across `row`, with a joint wherever a vertical divider meets it."""
    glyphs = ["─"] * row.width
    for divider in dividers:
        line = divider.line
        if divider.split.axis == "columns" and row.x <= line.x < row.right:
            if line.y == row.bottom:
                glyphs[line.x - row.x] = "┬"
            elif line.bottom == row.y:
                glyphs[line.x - row.x] = "┴"
    return "".join(glyphs)


def vertical_glyphs(column: Region, dividers: Sequence[Divider]) -> list[str]:
    """Returns a line down `column`, with a joint wherever a horizontal divider meets it."""
    glyphs = ["│"] * column.height
    for divider in dividers:
        line = divider.line
        if divider.split.axis == "rows" and column.y <= line.y < column.bottom:
            if line.x == column.right:
                glyphs[line.y - column.y] = "├"
            elif line.right == column.x:
                glyphs[line.y - column.y] = "┤"
    return glyphs


def draw_tabs(titles: Mapping[str, str], shown_id: str, palette: Palette) -> Line:
    line = []
    for pane_id, title in titles.items():
        style = palette.chip(palette.accent) if pane_id == shown_id else palette.muted
        line += [span(f" {title} ", style), Segment("─", palette.rule)]
    return line


def tab_at(titles: Mapping[str, str], x: int) -> str | None:
    """Returns the id of the pane whose tab is at this column of the top rule."""
    end = 1
    for pane_id, title in titles.items():
        end += len(title) + _TAB_PADDING
        if x < end:
            return pane_id
    return None
