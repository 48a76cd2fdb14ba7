"""Draws a program's output. Colours and overwrites apply; every other code is dropped."""

from contextlib import suppress
from pathlib import Path
from typing import Final

from rich.ansi import AnsiDecoder
from rich.segment import Segment

from pilothouse.core.base.text import as_displayed
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.lines import Line, span, wrap
from pilothouse.tui.render.palette import Palette

_FULL: Final = 2000
_LONGEST_OPEN_LINE: Final = 4000
_STRETCH: Final = 8192


class Printed(Block):
    """A stretch of output. Stretches are short, so that one more line redraws little."""

    def __init__(self, text: str = "") -> None:
        self._text = text

    @property
    def full(self) -> bool:
        return len(self._text) > _FULL

    def words(self, palette: Palette) -> str:
        return self._text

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


class Saved(Block):
    """A stretch of a saved output, read only when it comes into view."""

    def __init__(self, path: Path, start: int) -> None:
        self._path, self._start = path, start

    def words(self, palette: Palette) -> str:
        data = b""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._start)
            data = file.read(2 * _STRETCH)
        # It runs from the first line end in its own bytes to the first in the next stretch's.
        start = data.find(b"\n", 0, _STRETCH) + 1 if self._start else 0
        end = data.find(b"\n", _STRETCH) + 1 or _STRETCH
        return data[start:end].decode("utf-8", "replace")

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        return Printed(self.words(palette)).draw(width, palette, expanded)


def whole_output(text: str, saved: str | None) -> list[Block]:
    with suppress(OSError):
        if saved and (path := Path(saved)).is_file():
            return [Saved(path, start) for start in range(0, path.stat().st_size, _STRETCH)]
    rows = text.split("\n")
    return [Printed("\n".join(rows[at : at + 50]) + "\n") for at in range(0, len(rows), 50)]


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
