"""Looks for text in a pane, folded text included.

Blocks are matched by their plain text, which is cheap. Only the block that the search is at gets
drawn, to find the lines that match, so the count of matches in other blocks is an estimate.
"""

import re

from pilothouse.tui.panes.line_view import Highlight, LineView
from pilothouse.tui.panes.scroller import Position
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.lines import text_of


class Search:
    """One search of one pane, whatever its case. A direction is 1 for down, and -1 for up."""

    def __init__(self, pane: LineView) -> None:
        self.query = ""
        self.status = ""
        """Such as `2 of 5`."""
        self.direction = -1 if pane.scroller.follows else 1
        """Where Enter goes. A transcript is searched from its end."""
        self._pane = pane
        self._block_texts: list[str] = []
        self._matching_blocks: list[int] = []
        self._current: Position | None = None
        self._unfolded: list[Block] = []
        """Unfolded to show a match, and folded again when the search moves on."""

    def seek(self, query: str) -> None:
        """Starts again with another query, and goes to its first match."""
        pane = self._pane
        self.query = query
        if query and len(self._block_texts) != len(pane.blocks):
            self._block_texts = [block.plain_text(pane.palette).lower() for block in pane.blocks]
        wanted = query.lower()
        self._matching_blocks = [
            index for index, text in enumerate(self._block_texts) if query and wanted in text
        ]
        if self._matching_blocks:
            self._go_to_block(self._matching_blocks[:: self.direction][0], self.direction)
        else:
            self._fold_again()
            self._go_to_line(None)

    def step(self, direction: int) -> None:
        """Goes to the next match in that direction, and from the last one round to the first."""
        has_lost_blocks = self._current and self._matching_blocks[-1] >= len(self._pane.blocks)
        if self._current is None or has_lost_blocks:
            self.seek(self.query)
            return
        index, current_line = self._current
        for line in self._matching_lines(index)[::direction]:
            if (line - current_line) * direction > 0:
                self._go_to_line((index, line))
                return
        rank = (self._matching_blocks.index(index) + direction) % len(self._matching_blocks)
        self._go_to_block(self._matching_blocks[rank], direction)

    def close(self) -> None:
        self._pane.highlight = None
        self._pane.redraw()

    def _go_to_block(self, index: int, direction: int) -> None:
        self._fold_again()
        for fold in self._pane.folds.closed_over(index, expanded=self._pane.expanded):
            self._unfold(fold)
        block = self._pane.blocks[index]
        is_folded = block.flipped == self._pane.expanded
        if is_folded and not self._matching_lines(index):
            self._unfold(block)
        # A match that wraps is on no single line.
        lines = self._matching_lines(index) or [0]
        self._go_to_line((index, lines[::direction][0]))

    def _go_to_line(self, position: Position | None) -> None:
        self._current = position
        self.status = self._describe_position()
        pattern = re.compile(re.escape(self.query), re.IGNORECASE)
        self._pane.highlight = Highlight(pattern, position) if self.query else None
        if position:
            self._pane.reveal(position)
        else:
            self._pane.redraw()

    def _unfold(self, block: Block) -> None:
        block.flipped = not block.flipped
        self._unfolded.append(block)

    def _fold_again(self) -> None:
        for block in self._unfolded:
            block.flipped = not block.flipped
        self._unfolded = []

    def _matching_lines(self, index: int) -> list[int]:
        wanted = self.query.lower()
        lines = self._pane.lines_of(index)
        return [number for number, line in enumerate(lines) if wanted in text_of(line).lower()]

    def _describe_position(self) -> str:
        if self._current is None:
            return "no match" if self.query else ""
        index, current_line = self._current
        lines = self._matching_lines(index)
        rank = self._matching_blocks.index(index)
        counts = [self._estimate_matches(block) for block in self._matching_blocks]
        counts[rank] = len(lines) or 1
        lines_above = [line for line in lines if line < current_line]
        return f"{sum(counts[:rank]) + len(lines_above) + 1} of {sum(counts)}"

    def _estimate_matches(self, index: int) -> int:
        wanted = self.query.lower()
        return len([row for row in self._block_texts[index].split("\n") if wanted in row])
