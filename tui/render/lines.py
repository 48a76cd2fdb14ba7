"""Lays styled text out in lines, measured in cells. All outside text enters through here."""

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


class Chrome(Segment):
    """A margin, a gutter or padding. It is shown, and never copied."""


class Wrapped(Chrome):
    """Empty. It marks a line that only continues the one above."""


def span(text: str, style: Style | None = None) -> Segment:
    return Segment(printable(text).replace("\t", "    "), style)


def width_of(line: Iterable[Segment]) -> int:
    return sum(cell_len(segment.text) for segment in line)


def wrap(
    spans: Iterable[Segment],
    width: int,
    first: Sequence[Segment] = (),
    rest: Sequence[Segment] | None = None,
    *,
    words: bool = True,
) -> list[Line]:
    """`first` and `rest` are prefixes. `rest` defaults to blanks as wide as `first`."""
    indent = width_of(first)
    if rest is None:
        rest = [Chrome(" " * indent)] if indent else []
    room = max(2, width - indent)
    lines: list[Line] = []
    for line in Segment.split_lines(spans):
        for index, piece in enumerate(_broken(line, room, words)):
            lines.append([*(rest if lines else first), *piece, *([Wrapped("")] if index else ())])
    return lines or [[*first]]


def _broken(line: Line, room: int, words: bool) -> Iterator[Line]:
    plain = "".join(segment.text for segment in line)
    if len(plain) <= room // 2 or cell_len(plain) <= room:
        yield line
        return
    remaining, used = line[::-1], 0
    for length in _word_lengths(plain, room) if words else map(len, chop_cells(plain, room)):
        piece: Line = []
        while length and remaining:
            text, style, _ = remaining[-1]
            taken = text[used : used + length]
            piece.append(Segment(taken, style))
            length, used = length - len(taken), used + len(taken)
            if used == len(text):
                remaining.pop()
                used = 0
        yield piece


def _word_lengths(plain: str, room: int) -> Iterator[int]:
    """The number of characters in each line. Spaces at a line's end may overhang."""
    length = cells = 0
    for word in _WORD.findall(plain):
        bare = word.rstrip(" ")
        needed = cell_len(bare)
        if length and cells + needed > room:
            yield length
            length = cells = 0
        if needed > room:
            *whole, _ = map(len, chop_cells(bare, room))
            yield from whole
            word = word[sum(whole) :]
        length, cells = length + len(word), cells + cell_len(word)
    yield length


def fit(line: Sequence[Segment], width: int) -> Line:
    """One line, cut short with an ellipsis if it is too wide."""
    flat = [type(one)(one.text.replace("\n", " "), one.style) for one in line]
    if width_of(flat) <= width:
        return flat
    cut = Segment.adjust_line_length(flat, max(0, width - 1), pad=False)
    return [*cut, Segment("…", cut[-1].style if cut else None)]


def spread(left: Sequence[Segment], right: Sequence[Segment], width: int) -> Line:
    """One line with `right` at its far end. `left` gives way, down to half of the width."""
    if not right or width_of(right) > width // 2:
        return fit(left, width)
    fitted = fit(left, width - width_of(right) - 1)
    return [*fitted, Segment(" " * (width - width_of(fitted) - width_of(right))), *right]


def shaded(line: Line, width: int, background: Style) -> Line:
    padding = Chrome(" " * max(0, width - width_of(line)))
    return [type(one)(one.text, background + one.style) for one in (*line, padding)]


def indented(lines: Iterable[Line], by: int) -> list[Line]:
    margin = Chrome(" " * by)
    return [[margin, *line] for line in lines]


def text_of(line: Iterable[Segment]) -> str:
    return "".join(segment.text for segment in line)


def cut(line: Line, start: int, end: int) -> Line:
    """The characters from `start` up to `end`."""
    pieces, at = [], 0
    for segment in line:
        if text := segment.text[max(0, start - at) : max(0, end - at)]:
            pieces.append(type(segment)(text, segment.style))
        at += len(segment.text)
    return pieces


def marked(line: Line, spans: Iterable[tuple[int, int]], style: Style) -> Line:
    """Lays `style` over spans of characters, which must be in order."""
    pieces, done = [], 0
    for start, end in spans:
        inside = cut(line, start, end)
        pieces += cut(line, done, start)
        pieces += [type(one)(one.text, Style.chain(one.style or style, style)) for one in inside]
        done = end
    return pieces + cut(line, done, len(text_of(line))) if pieces else line
