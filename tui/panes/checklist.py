"""The plan's tasks, each with the checks that close it."""

from functools import partial
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.tui.panes import base
from pilothouse.tui.panes.base import Bar
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Drawn
from pilothouse.tui.render.lines import Line, fit, span, spread, wrap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.plans.board import Board
    from pilothouse.core.plans.progress import CheckProgress, TaskProgress
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.view import SessionView

_LOOKS: Final = {
    "pending": ("○", "muted"),
    "in_progress": ("▶", "accent"),
    "validating": ("◆", "accent"),
    "done": ("✓", "success"),
    "failed": ("✗", "error"),
    "skipped": ("–", "warning"),
    "waived": ("–", "muted"),
}
_STANDINGS: Final = {
    "verified": ("✓", "success", ""),
    "failed": ("✗", "error", ""),
    "confirmed": ("✓", "accent", "confirmed"),
    "claimed": ("~", "warning", "claimed"),
    "waived": ("–", "muted", "waived"),
    "open": ("◌", "muted", ""),
}
_NO_PLAN: Final = "No plan. For larger work, ask for one or switch to plan mode."
_CHANGES_THE_LIST: Final = (
    "ready",
    "plan_drafted",
    "plan_approved",
    "draft_closed",
    "plan_closed",
    "task_moved",
    "check_started",
    "check_finished",
    "check_marked",
    "checks_flagged",
    "plan_reopened",
    "tool_finished",
)


def _shown_board(view: "SessionView | None") -> "Board | None":
    if view is None:
        return None
    board = view.board
    return board.as_drafted() if board.draft and not board.active else board if board.plan else None


class ChecklistTitle(Bar):
    def draw(self, width: int) -> Line:
        palette, board = self.palette, _shown_board(self.view)
        if self.view is None or board is None or board.plan is None:
            return [Segment("Plan", palette.strong)]
        left = [
            Segment(f"Plan v{board.version}  ", palette.strong),
            span(board.plan.title, palette.text),
        ]
        if draft := self.view.board.draft:
            standing = Segment(
                f"v{draft.version} waits" if board is self.view.board else "draft", palette.warning
            )
        elif board.closed in ("stopped", "discarded"):
            standing = Segment(board.closed, palette.warning)
        else:
            standing = Segment(f"{board.done_count}/{len(board.tasks)}", palette.muted)
        return spread(left, [standing], width)


class Checklist(LineView):
    def __init__(self) -> None:
        super().__init__(follows=False)
        self.blocks = [Drawn(lambda width, palette: wrap([span(_NO_PLAN, palette.muted)], width))]
        self._empty = self.blocks[:]

    def show(self, event: "Event", view: "SessionView") -> None:
        if not view.ready or event.type not in _CHANGES_THE_LIST:
            return
        board = _shown_board(view)
        tasks = list(board.tasks.values()) if board else []
        self.blocks = [Drawn(partial(self._draw_task, board, task)) for task in tasks if board]
        self.blocks = self.blocks or self._empty
        if event.type in ("ready", "task_moved") and board and board.current:
            self.scroller.top = (max(0, tasks.index(board.current) - 1), 0)
        self.redraw()

    def tick(self) -> None:
        if self.view and (current := self.view.board.current):
            self.blocks[list(self.view.board.tasks).index(current.task.id)].changed()
            self.redraw()

    def _draw_task(
        self, board: "Board", progress: "TaskProgress", width: int, palette: Palette
    ) -> list[Line]:
        mark, tone = _LOOKS[progress.state]
        task, current = progress.task, progress is board.current
        left = [
            Segment(f"{mark} ", getattr(palette, tone)),
            span(f"{task.id} ", palette.muted),
            span(task.title, palette.strong if current else palette.text),
        ]
        right: Line = []
        if files := progress.files.values():
            added, removed = map(sum, zip(*files, strict=True))
            right += [*figures.line_counts(added, removed, palette), Segment(" ")]
        if progress.state in ("skipped", "waived"):
            right.append(Segment(progress.state, getattr(palette, tone)))
        elif progress.state != "pending":
            spent = figures.clock(progress.seconds_at(base.now()))
            right.append(Segment(spent.removeprefix("00:").removeprefix("0"), palette.muted))
        lines = [spread(left, right, width)]
        if progress.note and progress.state in ("failed", "skipped", "pending"):
            lines += wrap([span(progress.note, palette.aside)], width, [Segment("  ")])
        order = list(board.tasks)
        for check in board.checks.values():
            # A check stands under the last of its tasks, which is where it usually runs.
            if max(check.check.covers, key=order.index) == task.id:
                lines += _draw_check(check, width, palette)
        return lines


def _draw_check(progress: "CheckProgress", width: int, palette: Palette) -> list[Line]:
    check = progress.check
    mark, tone, word = ("▶", "accent", "") if progress.running else _STANDINGS[progress.standing]
    style = getattr(palette, tone)
    text = span(check.run, palette.muted) if check.run else span(check.condition, palette.aside)
    left = [Segment(f"  {mark} ", style), span(f"{check.id} ", palette.muted), text]
    lines = [spread(left, [Segment(word, style)] if word else [], width)]
    if progress.passed_before:
        lines.append(fit([Segment("    passed before the work", palette.aside)], width))
    if progress.flagged:
        files = span(", ".join(progress.flagged), palette.warning)
        lines += wrap([files], width, [Segment("    ! ", palette.warning)])[:3]
    return lines
