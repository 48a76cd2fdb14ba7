"""The lines between the panes, and the tabs and hints that are set into them."""

from collections.abc import Iterator, Mapping

from rich.segment import Segment

from pilothouse.tui.render.lines import Line, fit, span, width_of
from pilothouse.tui.render.palette import Palette


def rule(width: int, palette: Palette, inset: Line, joint: tuple[int, str] | None) -> Line:
    """`joint` is where the divider meets it, and the glyph for that."""
    line = fit([Segment("─", palette.rule), *inset], width)
    rest = ["─"] * (width - (used := width_of(line)))
    if joint and used <= joint[0] < width:
        rest[joint[0] - used] = joint[1]
    return [*line, Segment("".join(rest), palette.rule)]


def tabs(labels: Mapping[str, str], chosen: str, palette: Palette) -> Line:
    line = []
    for name, label in labels.items():
        style = palette.chip(palette.accent) if name == chosen else palette.muted
        line += [span(f" {label} ", style), Segment("─", palette.rule)]
    return line


def tab_edges(labels: Mapping[str, str]) -> Iterator[tuple[str, int]]:
    """Each tab, with the column at which it ends."""
    edge = 1
    for name, label in labels.items():
        edge += len(label) + 3
        yield name, edge
