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
    from pilothouse.core.plans.state import PlanState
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


def _shown_board(view: "SessionView | None") -> "PlanState | None":
    if view is None:
        return None
    plan_state = view.plan_state
    return (
        plan_state.as_drafted()
        if plan_state.draft and not plan_state.active
        else plan_state
        if plan_state.plan
        else None
    )


class Checklist(LineView):
    has_cursor = True

    def __init__(self, looks: Looks, on_task: Callable[[str], None]) -> None:
        super().__init__(looks, follows=False)
        self.blocks = [Drawn(lambda width, palette: wrap([span(_NO_PLAN, palette.muted)], width))]
        self._empty, self._on_task = self.blocks[:], on_task

    @property
    def tab(self) -> str:
        plan_state = _shown_board(self.view)
        return f"Plan {plan_state.done_count}/{len(plan_state.tasks)}" if plan_state else "Plan"

    def heading(self, width: int) -> Line:
        palette, plan_state = self.palette, _shown_board(self.view)
        if self.view is None or plan_state is None or plan_state.plan is None:
            return [Segment("Plan", palette.strong)]
        left = [
            Segment(f"Plan v{plan_state.version}  ", palette.strong),
            span(plan_state.plan.title, palette.text),
        ]
        if draft := self.view.plan_state.draft:
            waits = f"v{draft.version} waits" if plan_state is self.view.plan_state else "draft"
            standing = Segment(waits, palette.warning)
        elif plan_state.closed in ("stopped", "discarded"):
            standing = Segment(plan_state.closed, palette.warning)
        else:
            standing = Segment(f"{plan_state.done_count}/{len(plan_state.tasks)}", palette.muted)
        return spread(left, [standing], width)

    def choose(self, block: Block) -> None:
        if (
            self.view
            and (plan_state := _shown_board(self.view)) is self.view.plan_state
            and plan_state.tasks
        ):
            self._on_task(list(plan_state.tasks)[self.blocks.index(block)])

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if not view.ready or event.type not in _CHANGES_THE_LIST:
            return
        plan_state = _shown_board(view)
        tasks = list(plan_state.tasks.values()) if plan_state else []
        blocks: list[Block] = [
            Drawn(partial(draw_task, view, plan_state, t)) for t in tasks if plan_state
        ]
        if blocks or self.blocks != self._empty:
            self.replace_blocks(blocks or self._empty)
        if event.type in ("ready", "task_moved") and plan_state and plan_state.current:
            self.scroller.top = (max(0, tasks.index(plan_state.current) - 1), 0)

    def tick(self) -> None:
        if self.view and self.view.ready and (current := self.view.plan_state.current):
            self.blocks[list(self.view.plan_state.tasks).index(current.task.id)].changed()
            self.redraw()


def draw_task(
    view: "SessionView",
    plan_state: "PlanState",
    progress: "TaskProgress",
    width: int,
    palette: Palette,
) -> list[Line]:
    mark, tone = LOOKS[progress.state]
    task, current = progress.task, progress is plan_state.current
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
    order = list(plan_state.tasks)
    for check in plan_state.checks.values():
        # A check stands under the last of its tasks, which is where it usually runs.
        if max(check.check.covers, key=order.index) == task.id:
            lines += _draw_check(check, width, palette)
    return lines


def _draw_check(progress: "CheckProgress", width: int, palette: Palette) -> list[Line]:
    check = progress.check
    mark, tone, word = ("▶", "accent", "") if progress.running else STANDINGS[progress.status]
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
