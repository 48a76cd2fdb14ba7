"""A scrolling list of blocks. Its cost depends on its size, not on its contents.

- Only the blocks in view are drawn, so the total height is never known. See `scroller.py`.
- A block's lines are cached until its version, the width, the palette or its folding changes.
- The search's matches and the selection are laid over those lines, and never stored in them.
- Whoever changes what shows calls `redraw`. Nothing here paints.
"""

import re
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from pilothouse.tui.panes.base import ThemeAndKeys
from pilothouse.tui.panes.folds import Folds
from pilothouse.tui.panes.scroller import Position, Scroller
from pilothouse.tui.panes.selection import LINE_END, Point, Selection, character_at
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.lines import BLANK, Line, marked, text_of
from pilothouse.tui.render.palette import Palette

_BLOCKS_CACHED: Final = 150
_MARGIN_COLUMNS: Final = 2
"""One for the cursor, and one for the scroll bar."""
_NARROWEST_TEXT: Final = 4
_PAGE_OVERLAP: Final = 2


class Row(NamedTuple):
    """One row in view, and whether the cursor and the scroll bar's thumb are beside it."""

    line: Line
    has_cursor: bool = False
    has_thumb: bool = False


class Highlight(NamedTuple):
    """What a search marks."""

    pattern: re.Pattern[str]
    current: Position | None
    """The line of the match that the search is at."""


class LineView:
    """Blocks that can be scrolled, stepped through, searched and selected."""

    has_cursor = False
    """Whether the arrow keys go from block to block, or else just scroll."""

    def __init__(self, theme: ThemeAndKeys, *, follows: bool) -> None:
        """With `follows` it starts at its end, and stays there as more arrives."""
        self.blocks: list[Block] = []
        self.expanded = False
        """Whether blocks are unfolded, except those that the person has flipped."""
        self.width = 80
        self.height = 24
        """Of the text: the margin, the scroll bar and the heading are not counted."""
        self.cursor: int | None = None
        self.selection: Selection | None = None
        self.highlight: Highlight | None = None
        self.on_change: Callable[[], None] = lambda: None
        self.folds = Folds()
        self.scroller = Scroller(
            count=lambda: len(self.blocks),
            height_of=lambda index: len(self.lines_of(index)),
            follows=follows,
            top=None if follows else (0, 0),
            hidden_span=self.hidden_span,
        )
        self._theme = theme
        self._cache: OrderedDict[Block, tuple[object, Sequence[Line]]] = OrderedDict()

    @property
    def palette(self) -> Palette:
        return self._theme.palette

    def heading(self, width: int) -> Line | None:
        """Returns the line that stays above the blocks, if there is one."""
        return None

    def choose(self, block: Block) -> None:
        """Does what Enter or a click means for a block."""
        block.flipped = not block.flipped

    def redraw(self) -> None:
        self.on_change()

    def fit_width(self, outer_width: int) -> None:
        self.width = text_width(outer_width)

    def hidden_span(self, index: int) -> range | None:
        return self.folds.hidden_span(index, expanded=self.expanded)

    def lines_of(self, index: int) -> Sequence[Line]:
        if self.hidden_span(index):
            return ()
        block = self.blocks[index]
        palette = self.palette
        is_expanded = self.expanded != block.flipped
        drawn_for, lines = self._cache.pop(block, (None, ()))
        if drawn_for != (self.width, palette, is_expanded, block.version):
            lines = block.draw(self.width, palette, is_expanded)
        self._cache[block] = (self.width, palette, is_expanded, block.version), lines
        if len(self._cache) > _BLOCKS_CACHED:
            self._cache.popitem(last=False)
        return lines

    def replace_blocks(self, blocks: list[Block]) -> None:
        """The view stays on the block that it was on, if that is among the new ones."""
        if self.scroller.top:
            index, line_number = self.scroller.top
            if index < len(self.blocks) and self.blocks[index] in blocks:
                self.scroller.top = blocks.index(self.blocks[index]), line_number
        only_appends = blocks[: len(self.blocks)] == self.blocks
        if not only_appends:
            self.selection = None
        if self.cursor is not None:
            self.cursor = min(self.cursor, len(blocks) - 1) if blocks and self.has_cursor else None
        self.blocks = blocks
        self.redraw()

    def rows(self) -> list[Row]:
        """Returns exactly `height` rows."""
        window = self.scroller.window(self.height)
        thumb = self._thumb_rows(window)
        rows = []
        for y, position in enumerate(window):
            index, line_number = position
            line = self.lines_of(index)[line_number]
            is_gap_above_block = line_number == 0 and not line
            has_cursor = index == self.cursor and not is_gap_above_block
            rows.append(Row(self._with_highlights(line, position), has_cursor, y in thumb))
        return rows + [Row(BLANK)] * (self.height - len(rows))

    def scroll_lines(self, lines: int) -> None:
        self.scroller.scroll(lines, self.height)
        self.redraw()

    def scroll_pages(self, pages: int) -> None:
        self.scroll_lines(pages * max(1, self.height - _PAGE_OVERLAP))

    def jump(self, top: Position | None) -> None:
        """Scrolls a line to the top, or with None goes to the end."""
        self.scroller.top = top
        if top is None and not self.scroller.follows:
            self.scroll_lines(0)  # This fixes the position, so that it does not follow from now on.
        self.redraw()

    def reveal(self, position: Position) -> None:
        """Scrolls a line that is out of view to a third of the way down."""
        if position not in self.scroller.window(self.height):
            self.scroller.top = position
            self.scroll_lines(-(self.height // 3))
        self.redraw()

    def move(self, step: int) -> None:
        """Does what an arrow key means. With a step of 0 it only brings the cursor into view."""
        in_view = [index for index, _ in self.scroller.window(self.height)]
        if not self.has_cursor or not in_view:
            self.scroll_lines(step)
        elif self.cursor is None or self.cursor not in in_view:
            self.cursor = in_view[-1] if self.scroller.follows else in_view[0]
        else:
            self.cursor = self._next_visible_block(self.cursor, step)
            starts_with_gap = self.lines_of(self.cursor)[:1] == [BLANK]
            self.reveal((self.cursor, 1 if starts_with_gap else 0))
        self.redraw()

    def choose_at(self, index: int | None, *, fold: bool = False) -> None:
        """Chooses a block. With `fold` it is opened or folded in place, whatever it is."""
        if index is None or index >= len(self.blocks):
            return
        block = self.blocks[index]
        window = self.scroller.window(self.height)
        was_flipped = block.flipped
        if fold:
            block.flipped = not block.flipped
        else:
            self.choose(block)
        if block.flipped != was_flipped and window:
            self.scroller.top = window[0]  # Held still, the block opens downwards.
            self.scroll_lines(0)
        self.redraw()

    def point_at(self, x: int, y: int) -> Point | None:
        """Returns the character nearest to a cell. Below the text, that is the last one."""
        window = self.scroller.window(self.height)
        if not window:
            return None
        position = window[min(len(window) - 1, max(0, y))]
        index, line_number = position
        cell = x if y < len(window) else LINE_END
        return position, character_at(self.lines_of(index)[line_number], cell)

    def clear_selection(self) -> None:
        if self.selection:
            self.selection = None
            self.redraw()

    def selected_text(self) -> str:
        """Returns the selection, or else the block under the cursor, or else an empty string."""
        if self.selection and self.selection.last_block < len(self.blocks):
            return self.selection.text(self.lines_of)
        if self.cursor is not None and self.cursor < len(self.blocks):
            return self.blocks[self.cursor].plain_text(self.palette)
        return ""

    def _next_visible_block(self, index: int, step: int) -> int:
        """Returns the nearest block in that direction that has lines, or else `index` itself."""
        if step == 0:
            return index
        candidate = index + step
        while 0 <= candidate < len(self.blocks):
            if hidden := self.hidden_span(candidate):
                candidate = hidden[-1] if step > 0 else hidden[0]
            elif self.lines_of(candidate):
                return candidate
            candidate += step
        return index

    def _with_highlights(self, line: Line, position: Position) -> Line:
        palette = self.palette
        if self.highlight:
            ranges = [match.span() for match in self.highlight.pattern.finditer(text_of(line))]
            is_current = position == self.highlight.current
            style = palette.chip(palette.warning) if is_current else palette.selected
            line = marked(line, ranges, style)
        if self.selection and (selected := self.selection.range_in(position)):
            line = marked(line, [selected], palette.selected)
        return line

    def _thumb_rows(self, window: list[Position]) -> range:
        """Blocks stand in for lines here, since most have never been measured."""
        if self.scroller.top is None or not window:
            return range(0)
        first_block, first_line = window[0]
        last_block, last_line = window[-1]
        blocks_above = first_block + first_line / self.scroller.height_of(first_block)
        blocks_to_bottom = last_block + (last_line + 1) / self.scroller.height_of(last_block)
        start = blocks_above / len(self.blocks)
        end = blocks_to_bottom / len(self.blocks)
        if len(window) < self.height or (start == 0 and end == 1):
            return range(0)
        top = min(self.height - 1, int(start * self.height))
        return range(top, max(top + 1, int(end * self.height)))


def text_width(outer_width: int) -> int:
    """Returns how many of a view's columns are left for its text."""
    return max(_NARROWEST_TEXT, outer_width - _MARGIN_COLUMNS)
