"""The overview's chart: tasks, failures, context and spend, over the time that was worked."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.tui.panes.plan import TASK_MARKS
from pilothouse.tui.render import figures
from pilothouse.tui.render.lines import BLANK, Line, fit, span, spread, width_of
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.tui.state.view import SessionView

_MARK_ROWS: Final = (
    ("failure", "Failures", "✗", "error"),
    ("compaction", "Compactions", "▾", "warning"),
)
"""The kind of each row's marks, and its label, glyph and tone."""
_EMPTY_CELL: Final = "·"
_SPARKLINE_ROWS: Final = 3
_LEVEL_GLYPHS: Final = " ▁▂▃▄▅▆▇█"
_LEVELS_PER_ROW: Final = len(_LEVEL_GLYPHS) - 1
_WIDEST_LABEL: Final = 32
_FIGURE_WIDTH: Final = 16
_GAP_COLUMNS: Final = 2
_FEWEST_CELLS: Final = 4
_SHORTEST_AXIS_SECONDS: Final = 0.001

Sample = tuple[float, float]
"""A time worked, and a value."""


class Chart:
    """Rows that share one axis of time. Each has a label, a cell for each moment, and a figure."""

    def __init__(self, view: "SessionView", worked: float, width: int, palette: Palette) -> None:
        self._view = view
        self._timeline = view.timeline
        self._palette = palette
        self._axis_seconds = max(worked, _SHORTEST_AXIS_SECONDS)
        self._label_width = min(_WIDEST_LABEL, width // 4)
        room = width - self._label_width - _FIGURE_WIDTH - _GAP_COLUMNS
        self._cell_count = max(_FEWEST_CELLS, room)

    def draw(self) -> list[Line]:
        lines = self._draw_tasks() + self._draw_marks()
        if self._timeline.steps:
            lines += self._draw_context() + self._draw_spend()
        return [*lines, self._draw_axis()]

    def _draw_tasks(self) -> list[Line]:
        lines = []
        for task_id, progress in self._view.plan_state.tasks.items():
            cells: list[int] = []
            for start, *end_if_any in self._timeline.task_intervals.get(task_id, ()):
                end = end_if_any[0] if end_if_any else self._axis_seconds
                cells += range(self._cell_at(start), self._cell_at(end) + 1)
            mark = TASK_MARKS[progress.state]
            figure = f"{mark.glyph} {figures.minutes(progress.seconds_at(self._view.now()))}"
            label = f"{task_id} {progress.task.title}"
            lines.append(self._draw_row(label, self._fill(cells, "━"), mark.tone, figure))
        return lines

    def _draw_marks(self) -> list[Line]:
        lines = []
        for kind, label, glyph, tone in _MARK_ROWS:
            marks = [mark for mark in self._timeline.marks if mark.kind == kind]
            cells = [self._cell_at(mark.worked) for mark in marks]
            lines.append(self._draw_row(label, self._fill(cells, glyph), tone, str(len(marks))))
        return lines

    def _draw_context(self) -> list[Line]:
        steps = self._timeline.steps
        samples = [(step.worked, step.context) for step in steps]
        peak = figures.tokens(max(step.context for step in steps))
        return self._draw_sparkline("Context", samples, "accent", f"peak {peak}")

    def _draw_spend(self) -> list[Line]:
        """In money if the prices are known, and else in tokens."""
        steps = self._timeline.steps
        if cost := steps[-1].cost:
            samples = [(step.worked, step.cost or 0.0) for step in steps]
            total = f"${cost:.2f}"
        else:
            samples = [(step.worked, step.tokens) for step in steps]
            total = f"{figures.tokens(steps[-1].tokens)} tokens"
        return self._draw_sparkline("Spend", samples, "keyword", total)

    def _draw_sparkline(
        self, label: str, samples: Iterable[Sample], tone: str, figure: str
    ) -> list[Line]:
        *upper_rows, bottom_row = _sparkline_rows(self._value_of_each_cell(samples))
        return [
            BLANK,
            *(self._draw_row("", row, tone, "") for row in upper_rows),
            self._draw_row(label, bottom_row, tone, figure),
        ]

    def _draw_axis(self) -> Line:
        start = Segment(figures.minutes(0), self._palette.muted)
        end = Segment(figures.minutes(self._axis_seconds), self._palette.muted)
        return [Segment(" " * (self._label_width + 1)), *spread([start], [end], self._cell_count)]

    def _draw_row(self, label: str, cells: str, tone: str, figure: str) -> Line:
        palette = self._palette
        style = palette.named(tone)
        left = fit([span(label, palette.text)], self._label_width)
        gap = Segment(" " * (self._label_width + 1 - width_of(left)))
        middle = (Segment(cell, palette.rule if cell == _EMPTY_CELL else style) for cell in cells)
        right = Segment(f" {figure:>{_FIGURE_WIDTH}}", palette.muted)
        return [*left, gap, *Segment.simplify(middle), right]

    def _cell_at(self, worked: float) -> int:
        return min(self._cell_count - 1, int(worked / self._axis_seconds * self._cell_count))

    def _fill(self, cells: Iterable[int], glyph: str) -> str:
        filled = set(cells)
        return "".join(glyph if cell in filled else _EMPTY_CELL for cell in range(self._cell_count))

    def _value_of_each_cell(self, samples: Iterable[Sample]) -> list[float]:
        """Each cell holds the last value up to its time."""
        last_in_cell = {self._cell_at(worked): value for worked, value in samples}
        values = []
        value = 0.0
        for cell in range(self._cell_count):
            value = last_in_cell.get(cell, value)
            values.append(value)
        return values


def _sparkline_rows(values: Sequence[float]) -> list[str]:
    """Returns bars that are scaled to the largest value, the top row first."""
    largest = max(values) or 1
    levels = [math.ceil(value / largest * _LEVELS_PER_ROW * _SPARKLINE_ROWS) for value in values]
    rows = []
    for row in reversed(range(_SPARKLINE_ROWS)):
        floor = row * _LEVELS_PER_ROW
        in_this_row = (min(_LEVELS_PER_ROW, max(0, level - floor)) for level in levels)
        rows.append("".join(_LEVEL_GLYPHS[level] for level in in_this_row))
    return rows
