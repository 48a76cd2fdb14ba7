"""The whole run on one screen."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.text import counted
from pilothouse.tui.panes.base import Looks
from pilothouse.tui.panes.line_view import LineView, Row
from pilothouse.tui.panes.plan import LOOKS
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Drawn
from pilothouse.tui.render.lines import BLANK, Line, fit, span, spread, width_of
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.live import DiffShown
    from pilothouse.tui.state.view import SessionView

_SPARKLINE_ROWS: Final = 3
_LEVELS: Final = " ▁▂▃▄▅▆▇█"
_FAILURES_LISTED: Final = 5
_FIGURE: Final = 16


class Overview(LineView):
    tab = "Overview"

    def __init__(self, looks: Looks) -> None:
        super().__init__(looks, follows=False)
        self.blocks = [Drawn(self._draw)]
        self._changes: dict[str, tuple[int, int]] = {}
        self._drawn_at: object = None

    def take_changes(self, shown: "DiffShown") -> None:
        """The engine also knows what commands changed."""
        self._changes = {one.path: (one.added, one.removed) for one in shown.changes}
        self._drawn_at = None
        self.redraw()

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if event.type == "reset":
            self._changes = {}
        if event.type not in ("delta", "output"):
            self.redraw()

    def tick(self) -> None:
        self.redraw()

    def rows(self) -> list[Row]:
        # Drawing goes through the whole story, so once a second is enough.
        moment = self.view and (id(self.view), int(self.view.now()), self.view.working)
        if self._drawn_at != moment:
            self._drawn_at = moment
            self.blocks[0].changed()
        return super().rows()

    def _draw(self, width: int, palette: Palette) -> list[Line]:
        if (view := self.view) is None or not view.timeline.turns:
            return [[Segment("Nothing has run yet.", palette.muted)]]
        timeline = view.timeline
        worked = timeline.worked(view.now())
        facts = [counted(timeline.turns, "turn"), counted(len(timeline.steps), "step")]
        title = view.title or (view.plan_state.plan and view.plan_state.plan.title) or "Timeline"
        summary = Segment(" · ".join([figures.duration(worked), *facts]), palette.muted)
        lines = [spread([span(title, palette.strong)], [summary], width), BLANK]
        lines += _Chart(view, worked, width, palette).lines()
        files = timeline.edits | self._changes
        lines += [BLANK, [Segment(f"{counted(len(files), 'file')} changed", palette.strong)]]
        for path, counts in sorted(files.items(), key=lambda file: -sum(file[1]))[:300]:
            right = figures.line_counts(*counts, palette)
            lines.append(spread([span(path, palette.text)], right, min(width, 70)))
        if failures := [mark for mark in timeline.marks if mark.kind == "failure"]:
            lines += [BLANK, [Segment("Latest failures", palette.strong)]]
            for mark in failures[-_FAILURES_LISTED:]:
                when = Segment(f"{figures.minutes(mark.worked):>7}  ", palette.muted)
                lines.append(fit([when, span(mark.text, palette.text)], width))
        return lines


class _Chart:
    """Rows that share one axis of time."""

    def __init__(self, view: "SessionView", worked: float, width: int, palette: Palette) -> None:
        self._view, self._worked, self._palette = view, max(worked, 0.001), palette
        self._label = min(32, width // 4)
        self._cells = max(4, width - self._label - _FIGURE - 2)

    def lines(self) -> list[Line]:
        view, palette, lines = self._view, self._palette, []
        timeline = view.timeline
        for id, task in view.plan_state.tasks.items():
            mark, tone = LOOKS[task.state]
            spells = ([*spell, self._worked][:2] for spell in timeline.spells.get(id, ()))
            cells = (c for a, b in spells for c in range(self._cell(a), self._cell(b) + 1))
            figure = f"{mark} {figures.minutes(task.seconds_at(view.now()))}"
            lines.append(self._row(f"{id} {task.task.title}", self._dots(cells, "━"), tone, figure))
        for kind, glyph, tone in (("failure", "✗", "error"), ("compaction", "▾", "warning")):
            at = [self._cell(mark.worked) for mark in timeline.marks if mark.kind == kind]
            lines.append(self._row(f"{kind.title()}s", self._dots(at, glyph), tone, str(len(at))))
        if steps := timeline.steps:
            context = self._series((step.worked, step.context) for step in steps)
            peak = f"peak {figures.tokens(max(step.context for step in steps))}"
            cost = steps[-1].cost
            spend = self._series((s.worked, (s.cost or 0) if cost else s.tokens) for s in steps)
            total = f"${cost:.2f}" if cost else f"{figures.tokens(steps[-1].tokens)} tokens"
            for label, values, tone, figure in (
                ("Context", context, "accent", peak),
                ("Spend", spend, "keyword", total),
            ):
                *above, base = _sparkline(values)
                lines += [BLANK, *(self._row("", row, tone, "") for row in above)]
                lines.append(self._row(label, base, tone, figure))
        ends = (Segment(figures.minutes(at), palette.muted) for at in (0, self._worked))
        return [
            *lines,
            [Segment(" " * (self._label + 1)), *spread([next(ends)], [*ends], self._cells)],
        ]

    def _cell(self, worked: float) -> int:
        return min(self._cells - 1, int(worked / self._worked * self._cells))

    def _dots(self, cells: Iterable[int], glyph: str) -> str:
        filled = set(cells)
        return "".join(glyph if cell in filled else "·" for cell in range(self._cells))

    def _series(self, points: Iterable[tuple[float, float]]) -> list[float]:
        """Each cell holds the last value up to its time."""
        latest, values = {self._cell(at): value for at, value in points}, [0.0]
        for cell in range(self._cells):
            values.append(latest.get(cell, values[-1]))
        return values[1:]

    def _row(self, label: str, cells: str, tone: str, figure: str) -> Line:
        palette, style = self._palette, getattr(self._palette, tone)
        left = fit([span(label, palette.text)], self._label)
        drawn = (Segment(cell, palette.rule if cell == "·" else style) for cell in cells)
        gap = Segment(" " * (self._label + 1 - width_of(left)))
        return [
            *left,
            gap,
            *Segment.simplify(drawn),
            Segment(f" {figure:>{_FIGURE}}", palette.muted),
        ]


def _sparkline(values: Sequence[float]) -> list[str]:
    """The top row first."""
    top = max(values) or 1
    eighths = [math.ceil(value / top * 8 * _SPARKLINE_ROWS) for value in values]
    floors = range(8 * (_SPARKLINE_ROWS - 1), -1, -8)
    return [
        "".join(_LEVELS[min(8, max(0, level - floor))] for level in eighths) for floor in floors
    ]
