"""The whole run on one screen."""

from functools import partial
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.base.text import counted
from pilothouse.tui.panes.base import Requester, ThemeAndKeys
from pilothouse.tui.panes.chart import Chart
from pilothouse.tui.panes.line_view import Row
from pilothouse.tui.panes.pane import Pane
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import FunctionBlock
from pilothouse.tui.render.lines import BLANK, Line, fit, span, spread
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.plans.progress import LineCounts
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.live import DiffShown
    from pilothouse.tui.state.view import SessionView

_FAILURES_LISTED: Final = 5
_FILES_LISTED: Final = 300
_WIDEST_FILE_ROW: Final = 70


class OverviewPane(Pane):
    """A chart of the session, the files that it changed, and its latest failures."""

    id = "overview"
    title = "Overview"
    key_action = "overview"

    def __init__(self, theme: ThemeAndKeys, request: Requester) -> None:
        super().__init__(theme, follows=False)
        self.blocks = [FunctionBlock(self._draw)]
        self._request = request
        self._changes: LineCounts = {}
        self._counted_edits: LineCounts = {}
        """The timeline's edits that `_changes` takes in. Some may have been put back."""
        self._drawn_for: object = None

    def on_opened(self) -> None:
        """The timeline has only the tools' edits. The engine also knows what commands changed."""
        if self.view:
            from pilothouse.core.protocol.commands import ShowDiff  # Not for the first frame.

            edits = dict(self.view.timeline.edits)
            self._request(ShowDiff(scope="session"), partial(self._show_changes, edits))

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if event.type == "reset":
            self._changes = {}
            self._counted_edits = {}
        if event.type not in ("delta", "output"):
            self.redraw()

    def tick(self) -> None:
        self.redraw()

    def rows(self) -> list[Row]:
        # Drawing goes through the whole timeline, so once a second is enough.
        view = self.view
        moment = (id(view), int(view.now()), view.working) if view else None
        if self._drawn_for != moment:
            self._drawn_for = moment
            self.blocks[0].changed()
        return super().rows()

    def _show_changes(self, edits: "LineCounts", diff: "DiffShown") -> None:
        self._counted_edits = {} if diff.left_out else edits
        self._changes = {change.path: (change.added, change.removed) for change in diff.changes}
        self._drawn_for = None
        self.redraw()

    def _draw(self, width: int, palette: Palette) -> list[Line]:
        view = self.view
        if view is None or not view.timeline.turns:
            return [[Segment("Nothing has run yet.", palette.muted)]]
        worked = view.timeline.worked(view.now())
        edits = view.timeline.edits.items()
        later_edits = {path: sums for path, sums in edits if self._counted_edits.get(path) != sums}
        return [
            _draw_title(view, worked, width, palette),
            BLANK,
            *Chart(view, worked, width, palette).draw(),
            *_draw_files(later_edits | self._changes, width, palette),
            *_draw_failures(view, width, palette),
        ]


def _draw_title(view: "SessionView", worked: float, width: int, palette: Palette) -> Line:
    plan = view.plan_state.plan
    plan_title = plan.title if plan else ""
    title = span(view.title or plan_title or "Timeline", palette.strong)
    facts = [
        figures.duration(worked),
        counted(view.timeline.turns, "turn"),
        counted(len(view.timeline.steps), "step"),
    ]
    return spread([title], [Segment(" · ".join(facts), palette.muted)], width)


def _draw_files(files: "LineCounts", width: int, palette: Palette) -> list[Line]:
    lines = [BLANK, [Segment(f"{counted(len(files), 'file')} changed", palette.strong)]]
    most_changed_first = sorted(files, key=lambda path: -sum(files[path]))
    for path in most_changed_first[:_FILES_LISTED]:
        added, removed = files[path]
        counts = figures.line_counts(added, removed, palette)
        lines.append(spread([span(path, palette.text)], counts, min(width, _WIDEST_FILE_ROW)))
    return lines


def _draw_failures(view: "SessionView", width: int, palette: Palette) -> list[Line]:
    failures = [mark for mark in view.timeline.marks if mark.kind == "failure"]
    if not failures:
        return []
    lines = [BLANK, [Segment("Latest failures", palette.strong)]]
    for failure in failures[-_FAILURES_LISTED:]:
        when = Segment(f"{figures.minutes(failure.worked):>7}  ", palette.muted)
        lines.append(fit([when, span(failure.text, palette.text)], width))
    return lines
