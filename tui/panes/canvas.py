"""Paints panes, and writes only the rows that changed: straight to the terminal, if it can.

A frame is a list of rows, and a row is a tuple of strips. A line that was on the last frame gets
the very same strip again, so comparing two frames costs little more than comparing identities.
"""

import asyncio
import time
from typing import Final

from rich.segment import Segment
from textual.color import Color
from textual.geometry import Region, Size
from textual.strip import Strip

from pilothouse.tui.panes.line_view import LineView, Row
from pilothouse.tui.panes.widgets import PaintedWidget
from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.terminal.internals import show_rows_now

WHEEL_LINES: Final = 3
_FRAME_SECONDS: Final = 1 / 30
_SPARE_FRAMES: Final = 2
"""So many frames may come early. The engine paces a stream below our rate, so neither its pieces
nor its end have to wait a second time here."""

Frame = list[tuple[Strip, ...]]
_StripCache = dict[tuple[int, bool, bool, int], tuple[Line, Strip]]
"""By a line's identity and its decorations. The line is held, so that its id is not used again."""


class Canvas(PaintedWidget):
    """A widget whose subclass draws whole frames, at most thirty a second unless it insists."""

    def __init__(self) -> None:
        super().__init__()
        self._frame: Frame = []
        self._joined_rows: list[Strip] = []
        self._last_frame_strips: _StripCache = {}
        self._this_frame_strips: _StripCache = {}
        self._drawn_for: tuple[Size, Palette] | None = None
        self._next_frame_at = 0.0
        self._is_paint_due = False

    def draw(self, width: int, height: int) -> Frame:
        raise NotImplementedError

    def paint_soon(self) -> None:
        """Asks for a frame. Requests within one frame's time are served together."""
        if not self._is_paint_due and self.is_mounted:
            self._is_paint_due = True
            delay = max(0, self._next_frame_at - time.monotonic())
            asyncio.get_running_loop().call_later(delay, self.call_later, self.paint)

    def paint(self) -> None:
        now = time.monotonic()
        earliest = now - _SPARE_FRAMES * _FRAME_SECONDS
        self._next_frame_at = min(max(self._next_frame_at, earliest), now) + _FRAME_SECONDS
        self._is_paint_due = False
        width = self.size.width
        changed_rows = {y: self._joined_rows[y] for y in self._draw_frame()}
        if changed_rows and not show_rows_now(self, changed_rows):
            self.refresh(*(Region(0, y, width, 1) for y in changed_rows))

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual's own pass over each line, for padding and borders, would double the cost."""
        if self._drawn_for != (self.size, self.palette):
            self._draw_frame()
        strips = self._joined_rows[crop.y : crop.bottom]
        if crop.width == self.size.width:
            return strips
        return [strip.crop(crop.x, crop.right) for strip in strips]

    def view_strips(self, view: LineView, width: int, height: int) -> list[Strip]:
        """Gives the view this size, and returns its rows."""
        view.fit_width(width)
        heading = view.heading(view.width)
        if heading is None:
            view.height = height
            rows = view.rows()
        else:
            view.height = max(0, height - 1)
            rows = [Row(heading), *view.rows()]
        return [self._row_strip(row, width) for row in rows[:height]]

    def to_filtered_strip(self, line: Line, width: int) -> Strip:
        """Also applies Textual's filters, such as `NO_COLOR`'s, which `render_lines` skips."""
        segments = self.fill_row(line, width)
        for line_filter in self.get_line_filters():
            segments = line_filter.apply(segments, self._filter_background)
        return Strip(segments, width)

    def _row_strip(self, row: Row, width: int) -> Strip:
        key = id(row.line), row.has_cursor, row.has_thumb, width
        cached = self._last_frame_strips.get(key) or self._this_frame_strips.get(key)
        if cached is None:
            cached = row.line, self.to_filtered_strip(self._decorate(row, width), width)
        self._this_frame_strips[key] = cached
        return cached[1]

    def _decorate(self, row: Row, width: int) -> Line:
        margin = Segment("▌", self.palette.accent) if row.has_cursor else Segment(" ")
        if not row.has_thumb:
            return [margin, *row.line]
        text = Segment.adjust_line_length([margin, *row.line], width - 1)
        return [*text, Segment("▐", self.palette.rule)]

    def _draw_frame(self) -> list[int]:
        """Returns the numbers of the rows that differ from the last frame's."""
        width, height = self.size
        if self._drawn_for != (self.size, self.palette):
            self._drawn_for = self.size, self.palette
            self._last_frame_strips = {}
            self._frame = []
            self._filter_background: Color = self.background_colors[1]
        frame = self.draw(width, height)[:height]
        self._last_frame_strips = self._this_frame_strips
        self._this_frame_strips = {}

        if len(frame) != len(self._frame):
            self._frame = [()] * len(frame)
            self._joined_rows = [Strip([])] * len(frame)
        changed_rows = [y for y, pieces in enumerate(frame) if pieces != self._frame[y]]
        for y in changed_rows:
            pieces = frame[y]
            self._joined_rows[y] = pieces[0] if len(pieces) == 1 else Strip.join(pieces)
        self._frame = frame
        return changed_rows
