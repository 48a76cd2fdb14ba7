"""Draws a unified diff with line numbers and syntax colours."""

import re

from rich.segment import Segment

from pilothouse.tui.render.code import coloured, language_of
from pilothouse.tui.render.lines import Line, shaded, span, wrap
from pilothouse.tui.render.palette import Palette


def draw_diff(rows: list[str], path: str, width: int, palette: Palette) -> list[Line]:
    code = coloured("\n".join(row[1:] for row in rows), language_of(path), palette)
    looks = {"+": (palette.success, palette.on_added), "-": (palette.error, palette.on_removed)}
    lines: list[Line] = []
    old = new = 1
    for row, text in zip(rows, code, strict=False):
        sign = row[:1]
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", row):
            old, new = int(hunk[1]), int(hunk[2])
            lines += [[Segment("   ⋮", palette.muted)]] if lines else []
        elif sign == "\\":
            lines += wrap([span(row[2:], palette.warning)], width)
        else:
            colour, background = looks.get(sign, (palette.muted, None))
            number = Segment(f"{old if sign == '-' else new:>4} ", palette.muted)
            drawn = wrap(text, width, [number, Segment(f"{sign} ", colour)], words=False)
            lines += [shaded(line, width, background) for line in drawn] if background else drawn
            old, new = old + (sign != "+"), new + (sign != "-")
    return lines
