"""Lays styled text out in lines.

- A `Line` is a list of Rich segments that makes one row of the screen.
- Widths are counted in terminal cells, of which a character takes none, one or two. Positions in a
  line, as `cut` and `marked` take them, are counted in characters.
- Text from outside (the model, a file, a command) must enter through `span`, which spells out
  control characters. A bare `Segment` is only for text that we wrote.
- A segment's class tells a selection how to copy it: `Chrome` is left out, and a line that holds
  `Wrapped` is joined to the one above. A function that rebuilds segments therefore keeps their
  class, with `type(segment)(...)`.
- Lines are shared and cached, `BLANK` above all, so no function changes one in place.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from rich.cells import cell_len, chop_cells
from rich.segment import Segment
from rich.style import Style

from pilothouse.core.base.text import printable

Line = list[Segment]
BLANK: Final[Line] = []
_WORD: Final = re.compile(r" *[^ ]+ *| +")
_WIDEST_CHARACTER: Final = 2
"""In cells."""


class Chrome(Segment):
    """A margin, a gutter or padding. It is shown, and never copied."""


class Wrapped(Chrome):
    """An empty segment that marks a line as the continuation of the one above."""


def span(text: str, style: Style | None = None) -> Segment:
    """Returns a segment that is safe to show, whatever `text` holds."""
    return Segment(printable(text).replace("\t", "    "), style)


def width_of(line: Iterable[Segment]) -> int:
    return sum(cell_len(segment.text) for segment in line)


def text_of(line: Iterable[Segment]) -> str:
    return "".join(segment.text for segment in line)


def wrap(
    spans: Iterable[Segment],
    width: int,
    first_prefix: Sequence[Segment] = (),
    later_prefix: Sequence[Segment] | None = None,
    *,
    words: bool = True,
) -> list[Line]:
    """Breaks `spans` into at least one line, at their newlines and wherever they pass `width`.

    `later_prefix` defaults to blanks as wide as `first_prefix`. Without `words`, a line breaks at
    the last cell that fits instead of between words.
    """
    indent = width_of(first_prefix)
    if later_prefix is None:
        later_prefix = [Chrome(" " * indent)] if indent else []
    room = max(_WIDEST_CHARACTER, width - indent)
    lines: list[Line] = []
    for source_line in Segment.split_lines(spans):
        for index, piece in enumerate(_break_line(source_line, room, words=words)):
            prefix = later_prefix if lines else first_prefix
            line = [*prefix, *piece]
            if index > 0:
                line.append(Wrapped(""))
            lines.append(line)
    return lines or [list(first_prefix)]


def _break_line(line: Line, room: int, *, words: bool) -> Iterable[Line]:
    text = text_of(line)
    # The first test spares most lines the cost of being measured.
    if len(text) <= room // _WIDEST_CHARACTER or cell_len(text) <= room:
        return [line]
    if words:
        return _split_line(line, _word_wrapped_lengths(text, room))
    return _split_line(line, map(len, chop_cells(text, room)))


def _split_line(line: Line, lengths: Iterable[int]) -> Iterator[Line]:
    """Yields consecutive pieces of `line`, each with the given number of characters."""
    stack = line[::-1]
    offset = 0  # Into the segment on top of the stack.
    for length in lengths:
        piece: Line = []
        missing = length
        while missing and stack:
            text, style, _ = stack[-1]
            taken = text[offset : offset + missing]
            piece.append(Segment(taken, style))
            missing -= len(taken)
            offset += len(taken)
            if offset == len(text):
                stack.pop()
                offset = 0
        yield piece


def _word_wrapped_lengths(text: str, room: int) -> Iterator[int]:
    """Yields the number of characters in each line. Spaces at a line's end may overhang."""
    length = 0
    cells = 0
    for word in _WORD.findall(text):
        visible = word.rstrip(" ")
        needed = cell_len(visible)
        if length and cells + needed > room:
            yield length
            length = 0
            cells = 0
        remainder = word
        if needed > room:
            # A word that no line can hold fills whole lines, and its end starts the next.
            *full_lines, _ = map(len, chop_cells(visible, room))
            yield from full_lines
            remainder = word[sum(full_lines) :]
        length += len(remainder)
        cells += cell_len(remainder)
    yield length


def fit(line: Sequence[Segment], width: int) -> Line:
    """Returns `line` as a single row, cut short with an ellipsis if it is too wide."""
    flat = [type(segment)(segment.text.replace("\n", " "), segment.style) for segment in line]
    if width_of(flat) <= width:
        return flat
    shortened = Segment.adjust_line_length(flat, max(0, width - 1), pad=False)
    last_style = shortened[-1].style if shortened else None
    return [*shortened, Segment("…", last_style)]


def spread(left: Sequence[Segment], right: Sequence[Segment], width: int) -> Line:
    """Returns one line with `right` at its far end.

    `left` is cut short to make room, but `right` is dropped if it needs over half of the width.
    """
    right_width = width_of(right)
    if not right or right_width > width // 2:
        return fit(left, width)
    fitted = fit(left, width - right_width - 1)
    gap = Segment(" " * (width - width_of(fitted) - right_width))
    return [*fitted, gap, *right]


def shaded(line: Line, width: int, background: Style) -> Line:
    """Returns `line` on a background that reaches across the whole width."""
    padding = Chrome(" " * max(0, width - width_of(line)))
    return [type(segment)(segment.text, background + segment.style) for segment in (*line, padding)]


def indented(lines: Iterable[Line], cells: int) -> list[Line]:
    margin = Chrome(" " * cells)
    return [[margin, *line] for line in lines]


def cut(line: Line, start: int, end: int) -> Line:
    """Returns the characters of `line` from `start` up to `end`."""
    pieces = []
    offset = 0
    for segment in line:
        if text := segment.text[max(0, start - offset) : max(0, end - offset)]:
            pieces.append(type(segment)(text, segment.style))
        offset += len(segment.text)
    return pieces


def marked(line: Line, ranges: Iterable[tuple[int, int]], style: Style) -> Line:
    """Returns `line` with `style` laid over ranges of its characters, which must be in order."""
    pieces: Line = []
    position = 0
    for start, end in ranges:
        pieces += cut(line, position, start)
        for segment in cut(line, start, end):
            combined = Style.chain(segment.style or style, style)
            pieces.append(type(segment)(segment.text, combined))
        position = end
    if not pieces:
        return line
    return pieces + cut(line, position, len(text_of(line)))
