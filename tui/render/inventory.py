"""What a session took from the user's files and what it passed over, as `/status` shows it."""

from functools import partial
from typing import Final

from rich.segment import Segment

from pilothouse.core.protocol.inventory import InventoryShown
from pilothouse.tui.render.blocks import Block, FunctionBlock
from pilothouse.tui.render.lines import BLANK, Line, span, wrap
from pilothouse.tui.render.palette import Palette

_COLUMN_GAP: Final = 2
_NEEDS_MENDING: Final = ("broken", "untrusted")


def inventory_block(shown: InventoryShown, *, everything: bool) -> Block:
    return FunctionBlock(partial(_draw, shown, everything))


def _draw(shown: InventoryShown, everything: bool, width: int, palette: Palette) -> list[Line]:
    labels = [*(kind.count for kind in shown.used), *(row.cause for row in shown.unused)]
    column = min(max(map(len, labels), default=0) + _COLUMN_GAP, width // 2)
    indent = [Segment(" " * column)]

    lines = [BLANK, [Segment("Used", palette.strong)]]
    for kind in shown.used:
        lead = [span(f"{kind.count} ".ljust(column), palette.code)]
        for text in kind.sources if everything else [", ".join(kind.sources)]:
            lines += wrap([span(text, palette.text)], width, lead)
            lead = indent
    if shown.unused:
        lines += [BLANK, [Segment("Not used", palette.strong)]]
    for row in shown.unused:
        style = palette.warning if row.cause in _NEEDS_MENDING else palette.code
        lead = [span(f"{row.cause} ".ljust(column), style)]
        lines += wrap([span(row.subject, palette.text)], width, lead)
        lines += wrap([span(row.reason, palette.muted)], width, indent)
    hint = "/reload reads your files again."
    if not everything:
        hint = f"/status all gives the full list. {hint}"
    return [*lines, BLANK, *wrap([Segment(hint, palette.muted)], width)]
