"""Draws a program's output. Colours and overwrites apply; every other code is dropped."""

from typing import Final

from rich.ansi import AnsiDecoder
from rich.segment import Segment

from pilothouse.core.text import as_displayed
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.lines import Line, span, wrap
from pilothouse.tui.render.palette import Palette

_FULL: Final = 2000
_LONGEST_OPEN_LINE: Final = 4000


class Printed(Block):
    """A stretch of output. Stretches are short, so that one more line redraws little."""

    def __init__(self, text: str = "") -> None:
        self._text = text

    @property
    def full(self) -> bool:
        return len(self._text) > _FULL

    def add(self, text: str) -> None:
        self._text += text
        self.changed()

    def sequel(self) -> "Printed":
        """Hands the unfinished last line on to a new stretch."""
        whole, newline, rest = self._text.rpartition("\n")
        if "\r" in rest[:-1]:  # A progress bar, of which only the latest state matters.
            start = rest.rindex("\r", 0, len(rest) - 1)
            rest = as_displayed(rest[:start], colour=True) + rest[start:]
        if len(rest) > _LONGEST_OPEN_LINE:
            return Printed()
        self._text = whole + newline
        self.changed()
        return Printed(rest)

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        decoder, lines = AnsiDecoder(), []
        shown = as_displayed(self._text, colour=True).removesuffix("\n")
        for row in shown.split("\n") if self._text else []:
            lines += wrap(_spans(row.expandtabs(), decoder, palette), width, words=False)
        return lines


def _spans(row: str, decoder: AnsiDecoder, palette: Palette) -> list[Segment]:
    if "\x1b" not in row:
        return [span(row, palette.text + decoder.style)]
    text, spans, done = decoder.decode_line(row), [], 0
    for start, end, style in text.spans:
        assert not isinstance(style, str)
        spans += [span(text.plain[done:start], palette.text)]
        spans += [span(text.plain[start:end], palette.text + style)]
        done = end
    return [*spans, span(text.plain[done:], palette.text)]
