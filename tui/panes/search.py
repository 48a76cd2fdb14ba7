"""Looks for text in a pane, folded text included."""

import re

from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.panes.scroller import Place
from pilothouse.tui.render.blocks import Block
from pilothouse.tui.render.lines import text_of


class Search:
    def __init__(self, pane: LineView) -> None:
        self.pane, self.query = pane, ""
        self.direction = -1 if pane.scroller.follows else 1
        """A transcript is searched from its end."""
        self._words: list[str] = []
        self._hits: list[int] = []
        self._at: Place | None = None
        self._opened: Block | None = None
        """Unfolded to show a match, and folded again when the search moves on."""
        self.status = ""

    def _count(self) -> str:
        if self._at is None:
            return "no match" if self.query else ""
        (index, line), wanted = self._at, self.query.lower()
        counts = [sum(wanted in row for row in self._words[hit].split("\n")) for hit in self._hits]
        lines = self._lines(index) if index < len(self.pane.blocks) else []
        counts[place := self._hits.index(index)] = len(lines) or 1
        return f"{sum(counts[:place]) + sum(n < line for n in lines) + 1} of {sum(counts)}"

    def seek(self, query: str) -> None:
        pane, self.query, self._at = self.pane, query, None
        if query and len(self._words) != len(pane.blocks):
            self._words = [block.plain_text(pane.palette).lower() for block in pane.blocks]
        wanted = query.lower()
        self._hits = [index for index, words in enumerate(self._words) if query and wanted in words]
        self._go_to_block(
            self._hits[min(0, self.direction)] if self._hits else None, self.direction
        )

    def step(self, by: int) -> None:
        if self._at is None or self._hits[-1] >= len(self.pane.blocks):
            self.seek(self.query)
            return
        index, line = self._at
        if further := [number for number in self._lines(index)[::by] if (number - line) * by > 0]:
            self._show((index, further[0]))
        else:
            self._go_to_block(self._hits[(self._hits.index(index) + by) % len(self._hits)], by)

    def close(self) -> None:
        self.pane.sought = None
        self.pane.redraw()

    def _go_to_block(self, index: int | None, by: int) -> None:
        if self._opened:
            self._opened.flipped, self._opened = not self._opened.flipped, None
        if index is None:
            self._show(None)
            return
        block = self.pane.blocks[index]
        if not self._lines(index) and block.flipped == self.pane.expanded:
            block.flipped, self._opened = not block.flipped, block
        self._show((index, (self._lines(index) or [0])[min(0, by)]))

    def _lines(self, index: int) -> list[int]:
        lines, wanted = self.pane.lines_of(index), self.query.lower()
        return [number for number, line in enumerate(lines) if wanted in text_of(line).lower()]

    def _show(self, place: Place | None) -> None:
        self._at, pattern = place, re.compile(re.escape(self.query), re.IGNORECASE)
        self.status = self._count()
        self.pane.sought = (pattern, place) if self.query else None
        self.pane.reveal(place) if place else self.pane.redraw()
