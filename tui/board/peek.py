"""Draws the end of what a session has said and done."""

from typing import Final, assert_never

from rich.segment import Segment

from pilothouse.core.protocol.cards import Peek, PeekItem
from pilothouse.tui.render.lines import Line, fit, indented, span, wrap
from pilothouse.tui.render.palette import Palette

_MARGIN: Final = 2
_OUTPUT_LINES: Final = 3
"""Of an earlier call. The latest output gets all the room that there is."""


def draw_peek(peek: Peek, height: int, width: int, palette: Palette) -> list[Line]:
    """Returns the last `height` lines. Items above those are not drawn."""
    lines: list[Line] = []
    for item in reversed(peek.items):
        if len(lines) >= height:
            break
        drawn = _draw_item(item, width - 2 * _MARGIN, palette)
        if item.kind == "output" and lines:
            drawn = drawn[-_OUTPUT_LINES:]
        lines = drawn + lines
    lines = lines or [[Segment("It has said nothing yet.", palette.muted)]]
    return indented(lines[-height:], _MARGIN)


def _draw_item(item: PeekItem, width: int, palette: Palette) -> list[Line]:
    text = item.text.rstrip()
    if not text:
        return []
    match item.kind:
        case "message":
            return wrap([span(text, palette.strong)], width, [Segment("› ", palette.heading)])
        case "reply":
            # The parser is slow to load, and a board may never be peeked into.
            from pilothouse.tui.render.markdown import draw_markdown

            return draw_markdown(text, width, palette)
        case "call":
            mark = Segment("● ", palette.accent) if item.ok else Segment("✗ ", palette.error)
            return [fit([mark, span(text, palette.code)], width)]
        case "output":
            return [fit([span(f"  {row}", palette.muted)], width) for row in text.split("\n")]
        case "notice" | "result":
            style = palette.muted if item.ok else palette.warning
            return wrap([span(text, style)], width, [Segment("· " if item.ok else "! ", style)])
        case _:
            assert_never(item.kind)
