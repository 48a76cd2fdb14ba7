"""A scrolling pane on Textual's line API. Its cost depends on its size, not on its contents."""

import time
from collections import OrderedDict
from collections.abc import Sequence
from typing import Final

from rich.segment import Segment
from textual import events
from textual.geometry import Region
from textual.strip import Strip

from pilothouse.tui.panes.base import Pane
from pilothouse.tui.panes.scroller import Place, Scroller
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.lines import Line

FRAME: Final = 1 / 30
_BLOCKS_CACHED: Final = 400
_WHEEL_LINES: Final = 3


class LineView(Pane):
    DEFAULT_CSS = "LineView { height: 1fr; padding-left: 1; }"

    def __init__(self, *, follows: bool, id: str | None = None) -> None:
        super().__init__(id=id)
        self.blocks: list[Block] = []
        self.expanded = False
        self.scroller = Scroller(
            lambda: len(self.blocks),
            lambda index: len(self.lines_of(self.blocks[index])),
            follows,
            None if follows else (0, 0),
        )
        self._cache: OrderedDict[Block, tuple[object, Sequence[Line]]] = OrderedDict()
        self._places: list[Place] = []
        self._rows: list[Line] = []
        self._thumb = range(0)
        self._painted, self._due = 0.0, False

    @property
    def text_width(self) -> int:
        """The last column is the scroll bar's."""
        return max(4, self.size.width - 1)

    def lines_of(self, block: Block) -> Sequence[Line]:
        look = (self.text_width, self.palette, self.expanded != block.flipped)
        key, lines = self._cache.pop(block, (None, ()))
        if key != (*look, block.version):
            lines = block.draw(*look)
        self._cache[block] = (*look, block.version), lines
        if len(self._cache) > _BLOCKS_CACHED:
            self._cache.popitem(last=False)
        return lines

    def redraw(self) -> None:
        """Asks for a repaint. Requests within one frame are served together."""
        if self._due:
            return
        if (wait := self._painted + FRAME - time.monotonic()) > 0:
            self._due = True
            self.set_timer(wait, self._repaint)
        else:
            self._repaint()

    def _repaint(self) -> None:
        self._painted, self._due = time.monotonic(), False
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        self._places = self.scroller.window(self.size.height)
        self._rows = [self.lines_of(self.blocks[index])[line] for index, line in self._places]
        self._thumb = self._thumb_rows()
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        text = self.strip(self._rows[y] if y < len(self._rows) else [], self.text_width)
        bar = self.strip([Segment("▐", self.palette.rule)] if y in self._thumb else [], 1)
        return Strip.join([text, bar])

    def _thumb_rows(self) -> range:
        """Blocks stand in for lines here, since most have never been measured."""
        height = self.size.height
        if self.scroller.top is None or not self._places:
            return range(0)
        (first, above), (last, shown) = self._places[0], self._places[-1]
        start = (first + above / self.scroller.height_of(first)) / len(self.blocks)
        end = (last + (shown + 1) / self.scroller.height_of(last)) / len(self.blocks)
        if len(self._places) < height or (start == 0 and end == 1):
            return range(0)
        top = min(height - 1, int(start * height))
        return range(top, max(top + 1, int(end * height)))

    def scroll_lines(self, lines: int) -> None:
        self.scroller.scroll(lines, self.size.height)
        self.refresh()

    def scroll_pages(self, pages: int) -> None:
        self.scroll_lines(pages * max(1, self.size.height - 2))

    def jump(self, top: Place | None) -> None:
        self.scroller.top = top
        self.refresh()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop()
        self.scroll_lines(-_WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop()
        self.scroll_lines(_WHEEL_LINES)

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) and offset.y < len(self._places):
            block = self.blocks[self._places[offset.y][0]]
            block.flipped = not block.flipped
            # Held still, the block opens downwards from under the pointer.
            self.scroller.top = self._places[0]
            self.scroll_lines(0)
