"""One open file: its rows, the notes among them, and the person's place in it.

Whatever changes the rows (a new version, a note, the layout, unfolding) happens between
`_bookmark` and `_return_to`, so the cursor stays on its line and that line stays where it is on
the screen.
"""

from collections.abc import Sequence
from typing import Final, NamedTuple

from pilothouse.core.protocol.comments import Side
from pilothouse.tui.panes.changes.notes import DiffNote
from pilothouse.tui.panes.changes.outline import TOP, CodeRow, DiffOutline, GapRow, Spot
from pilothouse.tui.panes.changes.painter import Painter
from pilothouse.tui.panes.changes.versions import Versions
from pilothouse.tui.panes.changes.viewport import Viewport
from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette

_LINES_UNFOLDED: Final = 10
"""At each end of a gap."""
_ROWS_CACHED: Final = 600
_FURTHEST_MOVE: Final = 2000
"""How far a line is looked for in a new version."""
_FURTHEST_REMOVAL: Final = 50
"""How far a removed line is looked for, from the new line that was in its place."""


class Look(NamedTuple):
    """All that decides how a file is drawn."""

    width: int
    height: int
    palette: Palette
    is_side_by_side: bool


class _Mark(NamedTuple):
    """A row by its line and its text, which outlast the outline that it was in."""

    side: Side
    line: int | None
    """None is the top."""
    text: str = ""
    hunk_start: int | None = None
    """For an added line, the old line at which its hunk starts."""
    offset: int = 0
    """For an added or a removed line, its place in its hunk."""
    note: int = 0
    removed_text: str | None = None
    """For a removed line that is marked by the new line in its place."""


class _Bookmark(NamedTuple):
    """The person's place."""

    cursor: _Mark
    y: int
    range_start: _Mark | None


class Reader:
    """The `ViewportRows` of one file, and the viewport on them."""

    def __init__(self, versions: Versions, notes: Sequence[DiffNote], look: Look) -> None:
        self.versions = versions
        self.outline = DiffOutline(versions.hunks, len(versions.old))
        self.viewport = Viewport(self)
        self.range_start: Spot | None = None
        """The other end of the range that the cursor ends."""
        self.notes: dict[Spot, list[DiffNote]] = {}
        self._all_notes = notes
        self._look = look
        self._painter = Painter(versions, look.palette)
        self._lines: dict[Spot, list[Line]] = {}
        self._arrange()
        if versions.hunks:
            self.viewport.go_to(Spot(1, 0))

    # What the viewport asks.

    def after(self, spot: Spot) -> Spot | None:
        if spot.note < len(self.notes.get(spot.code, ())):
            return spot._replace(note=spot.note + 1)
        return self.outline.after(spot.code)

    def before(self, spot: Spot) -> Spot | None:
        if spot.note:
            return spot._replace(note=spot.note - 1)
        above = self.outline.before(spot)
        return above and above._replace(note=len(self.notes.get(above, ())))

    def lines_of(self, spot: Spot) -> list[Line]:
        if spot not in self._lines:
            if len(self._lines) > _ROWS_CACHED:
                self._lines.clear()
            self._lines[spot] = self._draw(spot)
        return self._lines[spot]

    # What is at the cursor.

    @property
    def cursor(self) -> Spot:
        return self.viewport.cursor

    @property
    def selection(self) -> tuple[Spot, Spot]:
        """The first and the last row of the range, or else the cursor's row twice."""
        other_end = self.range_start or self.cursor
        return min(self.cursor, other_end), max(self.cursor, other_end)

    def item_at(self, spot: Spot) -> CodeRow | GapRow | DiffNote | None:
        if spot.note:
            return self.notes[spot.code][spot.note - 1]
        return None if spot == TOP else self.outline.row(spot)

    def selected_lines(self) -> tuple[Side, range] | None:
        """Returns the new lines that are selected, or the old ones if only removed lines are."""
        first, last = self.selection
        rows = []
        spot: Spot | None = first.code
        while spot is not None and spot <= last:
            if isinstance(row := self.item_at(spot), CodeRow):
                rows.append(row)
            spot = self.outline.after(spot)
        if new := [row.new for row in rows if row.new is not None]:
            return "new", range(new[0], new[-1] + 1)
        if old := [row.old for row in rows if row.old is not None]:
            return "old", range(old[0], old[-1] + 1)
        return None

    @property
    def indent_at_cursor(self) -> int:
        """The column at which a comment on the cursor's row would start."""
        row = self.item_at(self.cursor.code)
        if not isinstance(row, CodeRow):
            return 0
        is_on_right = self.outline.is_side_by_side and row.new is not None
        return self._painter.indent(self._look.width, is_on_right=is_on_right)

    def comment_spots(self) -> list[Spot]:
        return sorted(
            spot._replace(note=number)
            for spot, notes in self.notes.items()
            for number, note in enumerate(notes, 1)
            if note.comment
        )

    def go_to_end(self, direction: int) -> None:
        """Goes to the last row, or with -1 to the top."""
        last = self.outline.last()
        last = last._replace(note=len(self.notes.get(last, ())))
        self.viewport.go_to(last if direction > 0 else TOP)

    # What changes the rows.

    def set_look(self, look: Look) -> None:
        if look == self._look:
            return
        if look == self._look._replace(height=look.height):
            self._look = look
            self.viewport.height = max(1, look.height)
            self.viewport.go_to(self.cursor)
        else:
            bookmark = self._bookmark()
            if look.palette is not self._look.palette:
                self._painter = Painter(self.versions, look.palette)
            self._look = look
            self._return_to(bookmark)
            self.viewport.go_to(self.cursor)

    def set_notes(self, notes: Sequence[DiffNote]) -> None:
        bookmark = self._bookmark()
        self._all_notes = notes
        self._return_to(bookmark)

    def set_versions(self, versions: Versions, notes: Sequence[DiffNote]) -> None:
        """Shows the file as it is now, or as another scope has it."""
        has_same_base = versions.file.old_version == self.versions.file.old_version
        bookmark = self._bookmark(by_new_lines=not has_same_base)
        was_on_code = isinstance(self.item_at(self.cursor.code), CodeRow)
        previous = self.outline
        self.versions = versions
        self.outline = DiffOutline(versions.hunks, len(versions.old))
        self.outline.shows_whole_file = previous.shows_whole_file
        if has_same_base:
            self.outline.unfolded = previous.unfolded
        if was_on_code:  # Its hunk may have gone, as after a revert.
            self.outline.unfold_around(self._find(bookmark.cursor))
        self._painter = Painter(versions, self._look.palette)
        self._all_notes = notes
        self._return_to(bookmark)

    def toggle_whole_file(self) -> None:
        bookmark = self._bookmark()
        self.outline.shows_whole_file = not self.outline.shows_whole_file
        self.outline.unfolded = []
        self._return_to(bookmark)

    def unfold(self) -> None:
        """Shows more of the gap or the long line at the cursor."""
        bookmark = self._bookmark()
        row = self.item_at(self.cursor)
        if isinstance(row, CodeRow):
            self._painter.unfold(row)
        elif isinstance(row, GapRow):
            head = row.lines[:_LINES_UNFOLDED]
            tail = row.lines[-_LINES_UNFOLDED:]
            if row.lines.stop < len(self.versions.old):
                self.outline.unfolded.append(tail)
            if row.lines.start > 0 or row.lines.stop == len(self.versions.old):
                self.outline.unfolded.append(head)
                # The cursor goes with what is left of the gap, so that the key can be repeated.
                rest = _Mark("old", min(head.stop, row.lines[-1]))
                bookmark = bookmark._replace(cursor=rest, y=bookmark.y + len(head))
        self._return_to(bookmark)

    def show_line(self, side: Side, line: int) -> None:
        """Goes to a line, even a hidden one."""
        bookmark = self._bookmark()
        spot = self.outline.find(side, line)
        self.outline.unfold_around(spot)
        self._return_to(bookmark)
        self.viewport.jump_to(spot)

    def _arrange(self) -> None:
        versions = self.versions
        has_two_sides = bool(versions.old and versions.new)
        self.outline.is_side_by_side = self._look.is_side_by_side and has_two_sides
        self.viewport.height = max(1, self._look.height)
        self._lines = {}
        self.notes = {}
        for note in self._all_notes:
            spot = TOP if note.line is None else self.outline.find(note.side, note.line)
            self.outline.unfold_around(spot)
            self.notes.setdefault(spot, []).append(note)

    def _bookmark(self, *, by_new_lines: bool = False) -> _Bookmark:
        cursor = self._mark(self.cursor, by_new_lines=by_new_lines)
        start = self.range_start and self._mark(self.range_start, by_new_lines=by_new_lines)
        return _Bookmark(cursor, self.viewport.cursor_y, start)

    def _return_to(self, bookmark: _Bookmark) -> None:
        self._arrange()
        self.range_start = bookmark.range_start and self._spot(bookmark.range_start)
        self.viewport.put(self._spot(bookmark.cursor), bookmark.y)

    def _mark(self, spot: Spot, *, by_new_lines: bool) -> _Mark:
        row = self.item_at(spot.code)
        if not isinstance(row, CodeRow | GapRow):
            return _Mark("new", None, note=spot.note)
        new = self.outline.new_line_near(spot)
        text = "".join(self.versions.new[new : new + 1])
        if by_new_lines and isinstance(row, CodeRow) and row.new is None and row.old is not None:
            removed = self.versions.old[row.old]
            return _Mark("new", new, text, offset=spot.offset, note=spot.note, removed_text=removed)
        if by_new_lines:
            return _Mark("new", new, text)
        if isinstance(row, GapRow):
            return _Mark("old", row.lines.start)
        if row.hunk is None or row.new is None:
            return _Mark("old", row.old, note=spot.note)
        hunk = self.versions.hunks[row.hunk]
        return _Mark("new", new, text, hunk.old_start, new - hunk.new_start, spot.note)

    def _spot(self, mark: _Mark) -> Spot:
        spot = self.outline.shown_as(self._find(mark))
        return spot._replace(note=min(mark.note, len(self.notes.get(spot, ()))))

    def _find(self, mark: _Mark) -> Spot:
        if mark.line is None:
            return TOP
        line = self._new_line_of(mark, mark.line) if mark.side == "new" else mark.line
        if mark.removed_text is not None and (old := self._removed_line_of(mark, line)) is not None:
            return self.outline.find("old", old)
        return self.outline.find(mark.side, line)

    def _removed_line_of(self, mark: _Mark, new_line: int) -> int | None:
        """Returns the removed line with the mark's text that is nearest to a new line, if any."""
        candidates = [
            (abs(hunk.new_start - new_line), abs(offset - mark.offset), hunk.old_start + offset)
            for hunk in self.versions.hunks
            if abs(hunk.new_start - new_line) <= _FURTHEST_REMOVAL
            for offset in range(hunk.old_count)
            if self.versions.old[hunk.old_start + offset] == mark.removed_text
        ]
        return min(candidates)[-1] if candidates else None

    def _new_line_of(self, mark: _Mark, line_before: int) -> int:
        """Returns the line with the mark's text that is nearest to where it should be."""
        lines = self.versions.new
        expected = line_before
        if mark.hunk_start == 0:
            expected = mark.offset
        elif mark.hunk_start is not None:
            line_above_hunk = self.outline.find("old", mark.hunk_start - 1)
            expected = self.outline.new_line_near(line_above_hunk) + 1 + mark.offset
        for distance in range(_FURTHEST_MOVE if mark.text.strip() else 0):
            for line in (expected + distance, expected - distance):
                if 0 <= line < len(lines) and lines[line] == mark.text:
                    return line
        return expected

    def _draw(self, spot: Spot) -> list[Line]:
        width = self._look.width
        is_side_by_side = self.outline.is_side_by_side
        match self.item_at(spot):
            case DiffNote() as note:
                is_on_right = is_side_by_side and note.side == "new" and note.line is not None
                return self._painter.note(note, width, is_on_right=is_on_right)
            case GapRow() as gap:
                return self._painter.gap(gap, width)
            case CodeRow() as row if is_side_by_side:
                return self._painter.side_by_side(row, width)
            case CodeRow() as row:
                return self._painter.unified(row, width)
        return []
