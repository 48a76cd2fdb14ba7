"""The rows of one file's diff, worked out one at a time, so that its size costs nothing.

- A diff is a series of *sections*. Hunk `i` is section `2i + 1`, and the even sections are the
  unchanged stretches around the hunks, which may be empty.
- A `Spot` names a row. Spots sort in reading order, and unfolding lines changes none of them.
- In a stretch, lines far from any hunk are hidden. Each run of those is one row, a `GapRow`.
- What has been unfolded is kept by old line numbers, which hold while the new version changes.
- Lines count from 0.
"""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Final, NamedTuple

from pilothouse.core.protocol.changes import Hunk
from pilothouse.core.protocol.comments import Side

CONTEXT_LINES: Final = 3
_SHORTEST_GAP: Final = 3
"""Fewer lines are not worth the row that would stand for them."""


class Spot(NamedTuple):
    """A row: its section, its place in that, and which note under it is meant, counted from 1."""

    section: int
    offset: int
    note: int = 0

    @property
    def code(self) -> "Spot":
        """The row itself, or the one that this note hangs under."""
        return Spot(self.section, self.offset)


TOP: Final = Spot(-1, 0)
"""The file as a whole."""


class CodeRow(NamedTuple):
    """A row that shows an old line, a new line or both. `hunk` is None if they are unchanged."""

    old: int | None
    new: int | None
    hunk: int | None = None


class GapRow(NamedTuple):
    """A row that stands for hidden lines, by their old numbers."""

    lines: range


class DiffOutline:
    """The order of the rows, for one way of laying them out."""

    def __init__(self, hunks: Sequence[Hunk], old_length: int) -> None:
        self.hunks = hunks
        self.is_side_by_side = False
        self.shows_whole_file = False
        self.unfolded: list[range] = []
        self._old_length = old_length
        self._last_section = 2 * len(hunks)

    def row(self, spot: Spot) -> CodeRow | GapRow:
        """`spot` must not be `TOP`."""
        index, is_hunk = divmod(spot.section, 2)
        if is_hunk:
            return self._row_of_hunk(index, spot.offset)
        old_lines, new_start = self._stretch(index)
        old = old_lines.start + spot.offset
        for gap in self._gaps(index):
            if old in gap:
                return GapRow(gap)
        return CodeRow(old, new_start + spot.offset)

    def after(self, spot: Spot) -> Spot | None:
        offset = spot.offset + 1
        if spot != TOP and isinstance(row := self.row(spot), GapRow):
            offset = spot.offset + len(row.lines)
        section = spot.section
        while offset >= self._length(section):
            if section == self._last_section:
                return None
            section += 1
            offset = 0
        return Spot(section, offset)

    def before(self, spot: Spot) -> Spot | None:
        if spot == TOP:
            return None
        section = spot.section
        offset = spot.offset
        while offset == 0:
            section -= 1
            offset = self._length(section)
        return self.shown_as(Spot(section, offset - 1))

    def last(self) -> Spot:
        return self.before(Spot(self._last_section + 1, 0)) or TOP

    def shown_as(self, spot: Spot) -> Spot:
        """Returns the spot itself, or that of the gap which hides it."""
        if spot.code != TOP and isinstance(row := self.row(spot), GapRow):
            old_lines, _ = self._stretch(spot.section // 2)
            return Spot(spot.section, row.lines.start - old_lines.start)
        return spot

    def find(self, side: Side, line: int) -> Spot:
        """Returns the spot of a line, even a hidden one. Past the file's end, it is the last."""
        if side == "old":
            index = bisect_right(self.hunks, line, key=lambda hunk: hunk.old_start + hunk.old_count)
        else:
            index = bisect_right(self.hunks, line, key=lambda hunk: hunk.new_start + hunk.new_count)
        old_lines, new_start = self._stretch(index)
        offset = max(0, line - (old_lines.start if side == "old" else new_start))
        if offset < len(old_lines):
            return Spot(2 * index, offset)
        if index == len(self.hunks):
            return self.last()
        offset -= len(old_lines)
        if side == "new" and not self.is_side_by_side:
            offset += self.hunks[index].old_count
        return Spot(2 * index + 1, offset)

    def unfold_around(self, spot: Spot) -> None:
        """Brings a line of a stretch out of its gap, with its neighbours."""
        if spot.code != TOP and isinstance(self.row(spot), GapRow):
            old_lines, _ = self._stretch(spot.section // 2)
            old = old_lines.start + spot.offset
            self.unfolded.append(range(old - CONTEXT_LINES, old + CONTEXT_LINES + 1))

    def hunks_between(self, first: Spot, last: Spot) -> range:
        """Returns the hunks that these rows touch, or else one whose context they are in."""
        touched = range(max(0, first.section // 2), (last.section + 1) // 2)
        if touched or first.section < 0 or first.section != last.section:
            return touched
        index = first.section // 2
        to_next = self._length(first.section) - 1 - last.offset
        distances = [(first.offset, index - 1), (to_next, index)]
        near = [
            hunk
            for distance, hunk in sorted(distances)
            if distance < CONTEXT_LINES and 0 <= hunk < len(self.hunks)
        ]
        return range(near[0], near[0] + 1) if near else range(0)

    def new_line_near(self, spot: Spot) -> int:
        """Returns a row's new line. For removed lines, it is the one that is now in their place."""
        if spot.code == TOP:
            return 0
        index, is_hunk = divmod(spot.section, 2)
        if not is_hunk:
            return self._stretch(index)[1] + spot.offset
        row = self._row_of_hunk(index, spot.offset)
        return self.hunks[index].new_start if row.new is None else row.new

    def _row_of_hunk(self, index: int, offset: int) -> CodeRow:
        hunk = self.hunks[index]
        new_offset = offset if self.is_side_by_side else offset - hunk.old_count
        return CodeRow(
            old=hunk.old_start + offset if offset < hunk.old_count else None,
            new=hunk.new_start + new_offset if 0 <= new_offset < hunk.new_count else None,
            hunk=index,
        )

    def _length(self, section: int) -> int:
        if section == TOP.section:
            return 1
        index, is_hunk = divmod(section, 2)
        if not is_hunk:
            return len(self._stretch(index)[0])
        hunk = self.hunks[index]
        if self.is_side_by_side:
            return max(hunk.old_count, hunk.new_count)
        return hunk.old_count + hunk.new_count

    def _stretch(self, index: int) -> tuple[range, int]:
        """Returns the old lines before a hunk, and the number that the first has in the new."""
        end = self.hunks[index].old_start if index < len(self.hunks) else self._old_length
        if index == 0:
            return range(end), 0
        above = self.hunks[index - 1]
        return range(above.old_start + above.old_count, end), above.new_start + above.new_count

    def _gaps(self, index: int) -> list[range]:
        if self.shows_whole_file:
            return []
        lines, _ = self._stretch(index)
        start = lines.start + CONTEXT_LINES if index > 0 else lines.start
        end = lines.stop - CONTEXT_LINES if index < len(self.hunks) else lines.stop
        gaps = []
        for shown in sorted(self.unfolded, key=lambda shown: shown.start):
            gaps.append(range(start, min(end, shown.start)))
            start = max(start, shown.stop)
        gaps.append(range(start, end))
        return [gap for gap in gaps if len(gap) >= _SHORTEST_GAP]
