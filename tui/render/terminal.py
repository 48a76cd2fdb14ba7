"""Draws a program's output. Colours and overwrites apply; every other code is dropped.

Output is split into chunks that are each a block, so that one more line redraws little and a pane
draws only the chunks that are in view.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Final

from rich.ansi import AnsiDecoder
from rich.segment import Segment

from pilothouse.core.base.text import as_displayed
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.lines import Line, cut, span, text_of, width_of, wrap
from pilothouse.tui.render.palette import Palette

_LIVE_CHUNK_CHARACTERS: Final = 2000
_FINISHED_CHUNK_ROWS: Final = 50
_SAVED_CHUNK_BYTES: Final = 8192
_CURSOR_UP: Final = r"\x1b\[\d*[AF]"
_REDRAWN_ROWS: Final = 16
_RULE_CHARACTERS: Final = "=-_─━⎯"
_LONGEST_CARRIED_LINE: Final = 4000
"""An unfinished line that is longer than this is split between two chunks."""


class OutputChunk(Block):
    """A chunk of output that is held in memory, and may still be growing."""

    def __init__(self, text: str = "") -> None:
        self._text = text

    @property
    def is_full(self) -> bool:
        """Whether further output should go to a new chunk."""
        return len(self._text) > _LIVE_CHUNK_CHARACTERS

    @property
    def is_empty(self) -> bool:
        return not self._text

    def plain_text(self, palette: Palette) -> str:
        return self._text

    def add(self, text: str) -> None:
        self._text += text
        self.changed()

    def next_chunk(self) -> "OutputChunk":
        """Returns the next chunk, and moves this one's unfinished last line into it."""
        whole_lines, newline, unfinished = self._text.rpartition("\n")
        unfinished = _collapse_overwrites(unfinished)
        if len(unfinished) > _LONGEST_CARRIED_LINE:
            return OutputChunk()
        if re.search(_CURSOR_UP, whole_lines):
            # The program redraws its last rows, so they must be in the chunk that gets the redraw.
            rows = as_displayed(whole_lines + newline, colour=True).split("\n")
            redrawn = "\n".join(rows[-_REDRAWN_ROWS:])
            if len(redrawn) < _LIVE_CHUNK_CHARACTERS:
                self._text = "".join(f"{row}\n" for row in rows[:-_REDRAWN_ROWS])
                self.changed()
                return OutputChunk(redrawn + unfinished)
        self._text = whole_lines + newline
        self.changed()
        return OutputChunk(unfinished)

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        if not self._text:
            return []
        # A colour lasts past the end of its row, so the rows share one decoder.
        decoder = AnsiDecoder()
        displayed = as_displayed(self._text, colour=True).removesuffix("\n")
        lines: list[Line] = []
        for row in displayed.split("\n"):
            segments = _decode_colours(row.expandtabs(), decoder, palette)
            lines += wrap(_with_rule_shortened(segments, width), width)
        return lines


class SavedChunk(Block):
    """A chunk of output that was saved to a file. It is read only when it comes into view."""

    def __init__(self, path: Path, offset: int) -> None:
        self._path = path
        self._offset = offset

    def plain_text(self, palette: Palette) -> str:
        data = b""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(self._offset)
            data = file.read(2 * _SAVED_CHUNK_BYTES)
        # So that lines stay whole, a chunk runs from the first line end in its own bytes to the
        # first in the next chunk's. Where there is none, it is cut at the boundary.
        start = 0
        if self._offset > 0:
            start = data.find(b"\n", 0, _SAVED_CHUNK_BYTES) + 1
        next_line_end = data.find(b"\n", _SAVED_CHUNK_BYTES)
        end = _SAVED_CHUNK_BYTES if next_line_end == -1 else next_line_end + 1
        return data[start:end].decode("utf-8", "replace")

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        return OutputChunk(self.plain_text(palette)).draw(width, palette, expanded)


def chunk_sized_pieces(text: str) -> Iterator[str]:
    """Cuts a burst of output at line ends, unless it redraws rows. There is at least one piece."""
    start = 0
    if not re.search(_CURSOR_UP, text):
        while end := text.find("\n", start + _LIVE_CHUNK_CHARACTERS, -1) + 1:
            yield text[start:end]
            start = end
    yield text[start:]


def whole_output(text: str, saved_path: str | None) -> list[Block]:
    """Returns a finished command's output as chunks: of its saved file, or else of `text`."""
    if saved_path:
        path = Path(saved_path)
        with suppress(OSError):
            if path.is_file():
                offsets = range(0, path.stat().st_size, _SAVED_CHUNK_BYTES)
                return [SavedChunk(path, offset) for offset in offsets]
    rows = text.split("\n")
    chunks: list[Block] = []
    for start in range(0, len(rows), _FINISHED_CHUNK_ROWS):
        chunk_rows = rows[start : start + _FINISHED_CHUNK_ROWS]
        chunks.append(OutputChunk("\n".join(chunk_rows) + "\n"))
    return chunks


def _collapse_overwrites(line: str) -> str:
    """Shortens a line that redraws itself, such as a progress bar, to its latest state."""
    # A carriage return at the very end has overwritten nothing yet.
    last_return = line.rfind("\r", 0, len(line) - 1)
    if last_return == -1:
        return line
    return as_displayed(line[:last_return], colour=True) + line[last_return:]


def _with_rule_shortened(row: Line, width: int) -> Line:
    """Shortens a row such as `==== FAILURES ====`, which would only wrap into more of itself."""
    excess = width_of(row) - width
    text = text_of(row)
    if excess <= 0 or text[0] not in _RULE_CHARACTERS:
        return row
    title = text.strip(text[0])
    if not title:
        return cut(row, 0, width)
    before = len(text) - len(text.lstrip(text[0]))
    after = len(text) - len(text.rstrip(text[0]))
    cut_before = excess // 2
    cut_after = excess - cut_before
    if cut_before >= before or cut_after >= after:
        return row
    return cut(row, cut_before, len(text) - cut_after)


def _decode_colours(row: str, decoder: AnsiDecoder, palette: Palette) -> list[Segment]:
    if "\x1b" not in row:
        return [span(row, palette.text + decoder.style)]
    decoded = decoder.decode_line(row)
    text = decoded.plain
    segments = []
    position = 0
    for start, end, style in decoded.spans:
        assert not isinstance(style, str)
        segments.append(span(text[position:start], palette.text))
        segments.append(span(text[start:end], palette.text + style))
        position = end
    segments.append(span(text[position:], palette.text))
    return segments
