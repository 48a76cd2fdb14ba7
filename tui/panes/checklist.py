"""The plan's tasks, each with the checks that close it."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.tui.panes.base import Looks
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, Drawn
from pilothouse.tui.render.lines import Line, fit, span, spread, wrap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.plans.progress import CheckProgress, TaskProgress
    from pilothouse.core.plans.state import Board
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.state.view import SessionView

LOOKS: Final = {
    "pending": ("○", "muted"),
    "in_progress": ("▶", "accent"),
    "validating": ("◆", "accent"),
    "done": ("✓", "success"),
    "failed": ("✗", "error"),
    "skipped": ("–", "warning"),
    "waived": ("–", "muted"),
}
STANDINGS: Final = {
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


class Checklist(LineView):
    has_cursor = True

    def __init__(self, looks: Looks, on_task: Callable[[str], None]) -> None:
        super().__init__(looks, follows=False)
        self.blocks = [Drawn(lambda width, palette: wrap([span(_NO_PLAN, palette.muted)], width))]
        self._empty, self._on_task = self.blocks[:], on_task

    @property
    def tab(self) -> str:
        board = _shown_board(self.view)
        return f"Plan {board.done_count}/{len(board.tasks)}" if board else "Plan"

    def heading(self, width: int) -> Line:
        palette, board = self.palette, _shown_board(self.view)
        if self.view is None or board is None or board.plan is None:
            return [Segment("Plan", palette.strong)]
        left = [
            Segment(f"Plan v{board.version}  ", palette.strong),
            span(board.plan.title, palette.text),
        ]
        if draft := self.view.board.draft:
            waits = f"v{draft.version} waits" if board is self.view.board else "draft"
            standing = Segment(waits, palette.warning)
        elif board.closed in ("stopped", "discarded"):
            standing = Segment(board.closed, palette.warning)
        else:
            standing = Segment(f"{board.done_count}/{len(board.tasks)}", palette.muted)
        return spread(left, [standing], width)

    def choose(self, block: Block) -> None:
        if self.view and (board := _shown_board(self.view)) is self.view.board and board.tasks:
            self._on_task(list(board.tasks)[self.blocks.index(block)])

    def show(self, event: "Event", view: "SessionView") -> None:
        if not view.ready or event.type not in _CHANGES_THE_LIST:
            return
        board = _shown_board(view)
        tasks = list(board.tasks.values()) if board else []
        blocks: list[Block] = [Drawn(partial(draw_task, view, board, t)) for t in tasks if board]
        if blocks or self.blocks != self._empty:
            self.replace_blocks(blocks or self._empty)
        if event.type in ("ready", "task_moved") and board and board.current:
            self.scroller.top = (max(0, tasks.index(board.current) - 1), 0)

    def tick(self) -> None:
        if self.view and self.view.ready and (current := self.view.board.current):
            self.blocks[list(self.view.board.tasks).index(current.task.id)].changed()
            self.redraw()


def draw_task(
    view: "SessionView", board: "Board", progress: "TaskProgress", width: int, palette: Palette
) -> list[Line]:
    mark, tone = LOOKS[progress.state]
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
        right.append(Segment(figures.minutes(progress.seconds_at(view.now())), palette.muted))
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
    mark, tone, word = ("▶", "accent", "") if progress.running else STANDINGS[progress.standing]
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
