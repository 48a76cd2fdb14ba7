"""A list to choose from."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.segment import Segment

from pilothouse.tui.render.lines import Line, fit, shaded, span, width_of
from pilothouse.tui.render.palette import Palette


def draw_menu(
    items: Sequence[tuple[str, str]], at: int, rows: int, width: int, palette: Palette
) -> list[Line]:
    """Each item is a label and a remark."""
    first = max(0, min(at - rows // 2, len(items) - rows))
    shown, lines = items[first : first + rows], []
    longest = max((cell_len(label) for label, _ in shown), default=0)
    column = min(longest, width * 3 // 5) if any(remark for _, remark in shown) else width - 3
    for index, (label, remark) in enumerate(shown, first):
        left = fit([span(label, palette.strong if index == at else palette.text)], column)
        gap = Segment(" " * (column + 2 - width_of(left)))
        mark = Segment(" ▸ " if index == at else "   ", palette.accent)
        line = fit([mark, *left, *([gap, span(remark, palette.muted)] if remark else [])], width)
        lines.append(shaded(line, width, palette.selected) if index == at else line)
    return lines
