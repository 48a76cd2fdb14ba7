"""Paints the board. A frame costs as much as the rows in view, however long the list is."""

from collections.abc import Callable
from time import monotonic
from time import time as now
from typing import Final

from rich.segment import Segment
from textual.strip import Strip

from pilothouse.core.protocol.cards import SessionCard
from pilothouse.tui.board import bars
from pilothouse.tui.board.board import Board
from pilothouse.tui.board.peek import draw_peek
from pilothouse.tui.board.table import Table, cells_of, draw_heading, draw_row
from pilothouse.tui.panes.canvas import Canvas, Frame
from pilothouse.tui.render.lines import BLANK, Line

_ROWS_ABOVE_TABLE: Final = 2
_ROWS_BELOW_TABLE: Final = 2
_LEAST_PEEK_SHARE: Final = 0.55


class BoardCanvas(Canvas):
    """The title, the table, the selected session's details, and its latest output."""

    DEFAULT_CSS = "BoardCanvas { height: 1fr; }"

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.shown_rows = range(0)
        self._board = board
        self._table = Table()
        self._table_project = board.project
        self._last_strips: dict[object, Strip] = {}
        self._next_strips: dict[object, Strip] = {}
        self._peek_strips: tuple[object, list[Strip]] = None, []

    def row_at(self, y: int) -> int | None:
        """Returns the index of the card that is drawn on this line."""
        index = self.shown_rows.start + y - _ROWS_ABOVE_TABLE
        return index if index in self.shown_rows else None

    def draw(self, width: int, height: int) -> Frame:
        board = self._board
        palette = self.palette
        strips = [self._line(bars.draw_title(board.project, board.rows.cards, width, palette))]
        if card := board.rows.selected:
            room = max(1, height - _ROWS_ABOVE_TABLE - _ROWS_BELOW_TABLE)
            table_height = room
            if board.is_peeking:
                most = max(1, room - int(room * _LEAST_PEEK_SHARE))
                table_height = min(len(board.rows.cards), most)
            strips += self._draw_table(width, table_height)
            strips.append(self._line(bars.draw_rule(card, width, palette)))
            strips.append(self._line(bars.draw_details(card, width, palette)))
            strips += self._draw_peek(card, width, room - table_height)
        elif board.has_looked:
            self.shown_rows = range(0)
            lines = bars.draw_no_sessions(board.project, self.keymap, width, palette)
            strips += map(self._line, lines)
        strips += [self._line(BLANK)] * (height - len(strips))
        self._last_strips = self._next_strips
        self._next_strips = {}
        return [(strip,) for strip in strips]

    def _draw_table(self, width: int, height: int) -> list[Strip]:
        board = self._board
        rows = board.rows
        if self._table_project != board.project:
            self._table_project = board.project
            self._table = Table()
        self.shown_rows = rows.in_view(height, monotonic())
        moment = now()
        cells = {
            index: cells_of(rows.cards[index], moment, names_project=board.shows_all)
            for index in self.shown_rows
        }
        widths = self._table.fit_columns(cells.values(), width)
        thumb = _thumb(self.shown_rows, len(rows.cards))

        def row_strip(index: int) -> Strip:
            has_cursor = index == rows.cursor

            def draw() -> Line:
                line = draw_row(cells[index], widths, width, self.palette, has_cursor=has_cursor)
                if index not in thumb:
                    return line
                line = Segment.adjust_line_length(line, width - 1)
                return [*line, Segment("▐", self.palette.rule)]

            return self._strip((*cells[index].items(), widths, has_cursor, index in thumb), draw)

        strips = [self._strip(widths, lambda: draw_heading(widths, width, self.palette))]
        strips += map(row_strip, self.shown_rows)
        return strips + [self._line(BLANK)] * (height - len(self.shown_rows))

    def _draw_peek(self, card: SessionCard, width: int, height: int) -> list[Strip]:
        peek = self._board.peeks.get(card.id)
        if peek is None or height < 2:
            return []
        drawn_for = peek, width, height, self.palette
        if self._peek_strips[0] != drawn_for:
            lines = [BLANK, *draw_peek(peek, height - 1, width, self.palette)]
            self._peek_strips = drawn_for, [self.to_filtered_strip(line, width) for line in lines]
        return self._peek_strips[1]

    def _line(self, line: Line) -> Strip:
        return self._strip(tuple(line), lambda: line)

    def _strip(self, content: object, draw: Callable[[], Line]) -> Strip:
        """Returns the last frame's own strip for the same content, which is then not repainted."""
        width = self.size.width
        key = content, width, self.palette
        strip = self._last_strips.get(key) or self.to_filtered_strip(draw(), width)
        self._next_strips[key] = strip
        return strip


def _thumb(shown: range, count: int) -> range:
    """Returns the rows beside which the scroll bar's thumb is. There is none if all rows show."""
    height = len(shown)
    if height >= count:
        return range(0)
    length = max(1, height * height // count)
    start = shown.start + (height - length) * shown.start // (count - height)
    return range(start, start + length)
