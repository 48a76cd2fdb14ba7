"""Draws a list to choose from."""

from collections.abc import Sequence
from typing import Final

from rich.cells import cell_len
from rich.segment import Segment

from pilothouse.tui.render.lines import Line, fit, shaded, span, width_of
from pilothouse.tui.render.palette import Palette

LABEL_SHARE: Final = 0.6
_POINTER: Final = " ▸ "
_NO_POINTER: Final = " " * len(_POINTER)
_COLUMN_GAP: Final = 2


def draw_menu(
    items: Sequence[tuple[str, str]],
    selected: int,
    height: int,
    width: int,
    palette: Palette,
    *,
    label_share: float = LABEL_SHARE,
) -> list[Line]:
    """Draws up to `height` items around the selected one. An item is a label and a description."""
    centred = selected - height // 2
    first = max(0, min(centred, len(items) - height))
    visible = items[first : first + height]
    label_width = _label_width(visible, width, label_share)

    lines = []
    for index, (label, description) in enumerate(visible, first):
        is_selected = index == selected
        label_style = palette.strong if is_selected else palette.text
        fitted_label = fit([span(label, label_style)], label_width)
        line = [Segment(_POINTER if is_selected else _NO_POINTER, palette.accent), *fitted_label]
        if description:
            gap = Segment(" " * (label_width + _COLUMN_GAP - width_of(fitted_label)))
            line += [gap, span(description, palette.muted)]
        line = fit(line, width)
        if is_selected:
            line = shaded(line, width, palette.selected)
        lines.append(line)
    return lines


def _label_width(items: Sequence[tuple[str, str]], width: int, share: float) -> int:
    """Returns the width of the labels, which take at most `share` of a line with descriptions."""
    if not any(description for _, description in items):
        return width - len(_POINTER)
    longest = max(cell_len(label) for label, _ in items)
    return min(longest, int(width * share))
