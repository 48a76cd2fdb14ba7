"""The first lines of every transcript."""

from rich.segment import Segment

from pilothouse.tui.render.lines import Line, wrap
from pilothouse.tui.render.palette import Palette


def draw_welcome(width: int, palette: Palette) -> list[Line]:
    hint = (
        "Ask about this folder or describe a change. Shift+Tab changes mode; /help lists the rest."
    )
    return wrap([Segment(hint, palette.muted)], width)
