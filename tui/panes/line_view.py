"""A scrolling pane. Its cost depends on its size, not on its contents."""

import re
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from pilothouse.tui.panes.base import EventSubscriber, Looks
from pilothouse.tui.panes.scroller import Place, Scroller
from pilothouse.tui.panes.selection import Point, Selection, character_at
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.lines import BLANK, Line, marked, text_of
from pilothouse.tui.render.palette import Palette

_BLOCKS_CACHED: Final = 150


class Row(NamedTuple):
    line: Line
    cursor: bool = False
    thumb: bool = False


class LineView(EventSubscriber):
    has_cursor = False
    """Whether the arrow keys go from block to block, or else just scroll."""

    def __init__(self, looks: Looks, *, follows: bool) -> None:
        self.looks = looks
        self.blocks: list[Block] = []
        self.expanded = False
        self.width, self.height = 80, 24
        """Of the text: the margin, the scroll bar and the heading are not counted."""
        self.cursor: int | None = None
        self.selection: Selection | None = None
        self.sought: tuple[re.Pattern[str], Place | None] | None = None
        self.on_change: Callable[[], None] = lambda: None
        self.scroller = Scroller(
            lambda: len(self.blocks),
            lambda index: len(self.lines_of(index)),
            follows,
            None if follows else (0, 0),
        )
        self._cache: OrderedDict[Block, tuple[object, Sequence[Line]]] = OrderedDict()
        self._places: list[Place] = []

    @property
    def palette(self) -> Palette:
        return self.looks.palette

    @property
    def tab(self) -> str:
        return type(self).__name__

    def heading(self, width: int) -> Line | None:
        return None

    def choose(self, block: Block) -> None:
        """What Enter or a click does."""
        block.flipped = not block.flipped

    def redraw(self) -> None:
        self.on_change()

    def lines_of(self, index: int) -> Sequence[Line]:
        block = self.blocks[index]
        look = (self.width, self.palette, self.expanded != block.flipped)
        key, lines = self._cache.pop(block, (None, ()))
        if key != (*look, block.version):
            lines = block.draw(*look)
        self._cache[block] = (*look, block.version), lines
        if len(self._cache) > _BLOCKS_CACHED:
            self._cache.popitem(last=False)
        return lines

    def replace_blocks(self, blocks: list[Block]) -> None:
        """The view stays on the block that it was on."""
        if (
            (top := self.scroller.top)
            and top[0] < len(self.blocks)
            and self.blocks[top[0]] in blocks
        ):
            self.scroller.top = blocks.index(self.blocks[top[0]]), top[1]
        if blocks[: len(self.blocks)] != self.blocks:
            self.selection = None
        if self.cursor is not None:
            self.cursor = min(self.cursor, len(blocks) - 1) if blocks and self.has_cursor else None
        self.blocks = blocks
        self.redraw()

    def rows(self) -> list[Row]:
        self._places = self.scroller.window(self.height)
        thumb, rows = self._thumb_rows(), []
        for y, place in enumerate(self._places):
            line = self.lines_of(place[0])[place[1]]
            at_cursor = place[0] == self.cursor and bool(line or place[1])
            rows.append(Row(self._highlighted(line, place), at_cursor, y in thumb))
        return rows + [Row(BLANK)] * (self.height - len(rows))

    def _highlighted(self, line: Line, place: Place) -> Line:
        palette = self.palette
        if self.sought:
            spans = [match.span() for match in self.sought[0].finditer(text_of(line))]
            style = palette.chip(palette.warning) if place == self.sought[1] else palette.selected
            line = marked(line, spans, style)
        if self.selection and (span := self.selection.span_in(place)):
            line = marked(line, [span], palette.selected)
        return line

    def _thumb_rows(self) -> range:
        """Blocks stand in for lines here, since most have never been measured."""
        if self.scroller.top is None or not self._places:
            return range(0)
        (first, above), (last, shown) = self._places[0], self._places[-1]
        start = (first + above / self.scroller.height_of(first)) / len(self.blocks)
        end = (last + (shown + 1) / self.scroller.height_of(last)) / len(self.blocks)
        if len(self._places) < self.height or (start == 0 and end == 1):
            return range(0)
        top = min(self.height - 1, int(start * self.height))
        return range(top, max(top + 1, int(end * self.height)))

    def scroll_lines(self, lines: int) -> None:
        self.scroller.scroll(lines, self.height)
        self.redraw()

    def scroll_pages(self, pages: int) -> None:
        self.scroll_lines(pages * max(1, self.height - 2))

    def jump(self, top: Place | None) -> None:
        self.scroller.top = top
        if top is None and not self.scroller.follows:
            self.scroll_lines(0)
        self.redraw()

    def reveal(self, place: Place) -> None:
        if place not in self.scroller.window(self.height):
            self.scroller.top = place
            self.scroll_lines(-(self.height // 3))
        self.redraw()

    def move(self, by: int) -> None:
        """What the arrow keys do."""
        in_view = [index for index, _ in self.scroller.window(self.height)]
        if not self.has_cursor or not in_view:
            self.scroll_lines(by)
        elif self.cursor is None or self.cursor not in in_view:
            self.cursor = in_view[-1 if self.scroller.follows else 0]
        else:
            further = range(self.cursor + by, len(self.blocks) if by > 0 else -1, by or 1)
            self.cursor = next((index for index in further if self.lines_of(index)), self.cursor)
            self.reveal((self.cursor, int(self.lines_of(self.cursor)[:1] == [BLANK])))
        self.redraw()

    def choose_at(self, index: int | None, *, fold: bool = False) -> None:
        if index is not None and index < len(self.blocks):
            block, window = self.blocks[index], self.scroller.window(self.height)
            before = block.flipped
            LineView.choose(self, block) if fold else self.choose(block)
            if block.flipped != before and window:
                self.scroller.top = window[0]  # Held still, the block opens downwards.
                self.scroll_lines(0)
            self.redraw()

    def point_at(self, x: int, y: int) -> Point | None:
        if not (places := self.scroller.window(self.height)):
            return None
        index, number = place = places[min(len(places) - 1, max(0, y))]
        return place, character_at(self.lines_of(index)[number], x if y < len(places) else 1 << 20)

    def selected_text(self) -> str:
        if self.selection and max(self.selection.anchor, self.selection.head)[0][0] < len(
            self.blocks
        ):
            return self.selection.text(self.lines_of)
        at_cursor = self.blocks[self.cursor : self.cursor + 1] if self.cursor is not None else []
        return "".join(block.plain_text(self.palette) for block in at_cursor)
