"""Paints panes with Textual's line API, and tells Textual only of the rows that changed."""

import asyncio
import time
from typing import Final

from rich.segment import Segment
from textual.color import Color
from textual.geometry import Region
from textual.strip import Strip

from pilothouse.tui.panes.base import Painted
from pilothouse.tui.panes.line_view import LineView, Row
from pilothouse.tui.render.lines import Line

FRAME: Final = 1 / 30
WHEEL_LINES: Final = 3


class Canvas(Painted):
    def __init__(self) -> None:
        super().__init__()
        self._frame: list[tuple[Strip, ...]] = []
        self._strips: list[Strip] = []
        self._made: dict[tuple[object, ...], tuple[Line, Strip]] = {}
        self._used: dict[tuple[object, ...], tuple[Line, Strip]] = {}
        self._painted, self._due = 0.0, False
        self._look: object = None

    def draw(self, width: int, height: int) -> list[tuple[Strip, ...]]:
        """The pieces of each row."""
        raise NotImplementedError

    def paint_soon(self) -> None:
        """Requests within one frame are served together."""
        if not self._due and self.is_mounted:
            self._due = True
            wait = max(0, self._painted + FRAME - time.monotonic())
            asyncio.get_running_loop().call_later(wait, self.call_later, self.paint)

    def paint(self) -> None:
        self._painted, self._due = time.monotonic(), False
        width = self.size.width
        if changed := self._update():
            self.refresh(*(Region(0, y, width, 1) for y in changed))

    def render_lines(self, crop: Region) -> list[Strip]:
        """Textual's own pass over each line, for padding and borders, would double the cost."""
        if self._look != (self.size, self.palette):
            self._update()
        whole = crop.width == self.size.width
        strips = self._strips[crop.y : crop.bottom]
        return strips if whole else [strip.crop(crop.x, crop.right) for strip in strips]

    def pane_strips(self, pane: LineView, width: int, height: int) -> list[Strip]:
        pane.width = max(4, width - 2)
        heading = pane.heading(pane.width)
        pane.height = max(0, height - (heading is not None))
        rows = pane.rows() if heading is None else [Row(heading), *pane.rows()]
        return [self._row_strip(row, width) for row in rows[:height]]

    def filtered(self, line: Line, width: int) -> Strip:
        strip, background = self.strip(line, width), self._background
        for line_filter in self.get_line_filters():
            strip = strip.apply_filter(line_filter, background)
        return strip

    def _row_strip(self, row: Row, width: int) -> Strip:
        key = id(row.line), row.cursor, row.thumb, width
        if (known := self._made.get(key) or self._used.get(key)) is None:
            margin = Segment("▌", self.palette.accent) if row.cursor else Segment(" ")
            if row.thumb:
                text = Segment.adjust_line_length([margin, *row.line], width - 1)
                strip = self.filtered([*text, Segment("▐", self.palette.rule)], width)
            else:
                strip = self.filtered([margin, *row.line], width)
            known = row.line, strip  # The line is held, so that its id is not used again.
        self._used[key] = known
        return known[1]

    def _update(self) -> list[int]:
        width, height = self.size
        if self._look != (look := (self.size, self.palette)):
            self._look, self._made, self._frame = look, {}, []
            self._background: Color = self.background_colors[1]
        frame = self.draw(width, height)[:height]
        self._made, self._used = self._used, {}
        if len(frame) != len(self._frame):
            self._frame, self._strips = [()] * len(frame), [Strip([])] * len(frame)
        changed = [y for y, pieces in enumerate(frame) if pieces != self._frame[y]]
        for y in changed:
            self._strips[y] = frame[y][0] if len(frame[y]) == 1 else Strip.join(frame[y])
        self._frame = frame
        return changed
