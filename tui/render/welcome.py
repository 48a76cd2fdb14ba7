"""The first lines of every transcript."""

from rich.segment import Segment

from pilothouse.tui.render.lines import Line, wrap
from pilothouse.tui.render.palette import Palette


def draw_welcome(width: int, palette: Palette) -> list[Line]:
    hint = "Type @ to attach a file, ! to run a command, or / for everything else."
    return wrap([Segment(hint, palette.muted)], width)
