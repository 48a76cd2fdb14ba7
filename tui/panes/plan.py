"""The checklist: a plan's tasks with their checks, or else the project's check and the files.

Either way it has the verdict. It never comes to the front by itself: on a narrow screen its tab
bears the verdict's mark. `render/checklist.py` is imported late, since it needs the protocol.

A plan may have thousands of items. So its blocks are made once for each version, and the ticks and
the frequent events draw again only the tasks that they touch.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Final, NamedTuple

from rich.segment import Segment

from pilothouse.tui.panes.base import Requester, ThemeAndKeys
from pilothouse.tui.panes.pane import Pane
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, FunctionBlock
from pilothouse.tui.render.lines import BLANK, Line, fit, span, spread, width_of, wrap
from pilothouse.tui.render.messages import Tone
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.plans.progress import CheckProgress, LineCounts, TaskProgress
    from pilothouse.core.plans.state import PlanState
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.panes.recount import Recount
    from pilothouse.tui.state.view import SessionView


class StateMark(NamedTuple):
    """How the state of a task or a check is shown."""

    glyph: str
    tone: Tone
    word: str = ""
    """Shown as well, where the glyph alone could be taken for proof."""


TASK_MARKS: Final = {
    "pending": StateMark("○", "muted"),
    "in_progress": StateMark("▶", "accent"),
    "validating": StateMark("◆", "accent"),
    "done": StateMark("✓", "success"),
    "failed": StateMark("✗", "error"),
    "skipped": StateMark("–", "warning", "skipped"),
    "waived": StateMark("–", "muted", "waived"),
}
CHECK_MARKS: Final = {
    "verified": StateMark("✓", "success"),
    "failed": StateMark("✗", "error"),
    "confirmed": StateMark("✓", "accent", "confirmed"),
    "judged": StateMark("~", "warning", "judged"),
    "claimed": StateMark("~", "warning", "claimed"),
    "waived": StateMark("–", "muted", "waived"),
    "open": StateMark("◌", "muted"),
}
_PAUSED_MARK: Final = StateMark("○", "muted", "paused")
_RUNNING_CHECK_MARK: Final = StateMark("▶", "accent")
_AT_WORK: Final = ("in_progress", "validating")
_TITLE_WITHOUT_PLAN: Final = "Proof"
_MOST_FLAGGED_LINES: Final = 3
_MOST_ITEM_LINES: Final = 4
_EVENTS_THAT_CHANGE_THE_LIST: Final = (
    "ready",
    "plan_drafted",
    "plan_approved",
    "draft_closed",
    "plan_closed",
    "task_moved",
    "agent_queued",
    "agent_finished",
    "check_started",
    "check_finished",
    "check_marked",
    "checks_flagged",
    "plan_reopened",
    "tool_finished",
    "comparing",
    "verified",
    "result",
    "checkpointed",
    "files_restored",
)


class _TaskBlocks:
    """The blocks of one version's tasks. Each has the checks that stand under that task."""

    def __init__(
        self,
        plan_state: "PlanState",
        draw: Callable[["TaskProgress", list["CheckProgress"], int, Palette], list[Line]],
    ) -> None:
        self._plan_state = plan_state
        self._tasks = plan_state.tasks
        positions = {id: position for position, id in enumerate(self._tasks)}
        # A check stands under the last of its tasks, which is where it usually runs.
        self._task_above = {
            id: max(progress.check.covers, key=positions.__getitem__)
            for id, progress in plan_state.checks.items()
        }
        checks_under: dict[str, list[CheckProgress]] = {id: [] for id in self._tasks}
        for check_id, task_id in self._task_above.items():
            checks_under[task_id].append(plan_state.checks[check_id])
        self.by_id: dict[str, Block] = {
            id: FunctionBlock(partial(draw, progress, checks_under[id]))
            for id, progress in self._tasks.items()
        }

    def are_of(self, plan_state: "PlanState") -> bool:
        """Each version that is approved gets a new table of tasks."""
        return plan_state.tasks is self._tasks

    def handle_event(self, event: "Event") -> None:
        match event.type:
            case "task_moved":
                # A move can also take a reviewer's judgement from the task's checks.
                checks = self._plan_state.checks.items()
                covering = [id for id, progress in checks if event.task in progress.check.covers]
                self._mark_changed([event.task, *(self._task_above[id] for id in covering)])
            case "check_started" | "check_finished":
                self._mark_changed([self._task_above.get(event.check, "")])
            case "tool_finished" | "checkpointed":
                self.mark_work_changed()
            case _:
                self._mark_changed(self.by_id)

    def mark_work_changed(self) -> bool:
        """Has the tasks that are being worked on drawn again. Returns False if there are none."""
        at_work = list(self._plan_state.with_workers.values())
        if current := self._plan_state.current:
            at_work.append(current)
        self._mark_changed(progress.task.id for progress in at_work)
        return bool(at_work)

    def _mark_changed(self, task_ids: Iterable[str]) -> None:
        for task_id in task_ids:
            if block := self.by_id.get(task_id):
                block.changed()


class PlanPane(Pane):
    """One block for each task, and then the verdict. Choosing a task opens its evidence."""

    id = "plan"
    title = _TITLE_WITHOUT_PLAN
    key_action = "plan"
    has_cursor = True

    def __init__(
        self, theme: ThemeAndKeys, open_task: Callable[[str], None], request: Requester
    ) -> None:
        super().__init__(theme, follows=False)
        self._open_task = open_task
        self._request = request
        self._recount: Recount | None = None
        """None until the session is ready."""
        self.blocks = [FunctionBlock(lambda *_: [])]
        self._task_blocks: _TaskBlocks | None = None
        self._drafted: PlanState | None = None
        """The waiting draft as it would start out, which is kept because it is dear to make."""
        self._shows_plan = False
        self._has_news = False
        """There is a verdict, or a change or a check on the way to one."""

    @property
    def is_empty(self) -> bool:
        return not (self._shows_plan or self._has_news)

    @property
    def needs_height(self) -> bool:
        return self._shows_plan

    def heading(self, width: int) -> Line:
        palette = self.palette
        shown = self._plan_to_show(self.view) if self.view else None
        if self.view is None or shown is None or shown.plan is None:
            return [Segment(_TITLE_WITHOUT_PLAN, palette.strong)]
        left = [
            Segment(f"Plan v{shown.version}  ", palette.strong),
            span(shown.plan.title, palette.text),
        ]
        if draft := self.view.plan_state.draft:
            is_revision = shown is self.view.plan_state
            status = Segment(f"v{draft.version} waits" if is_revision else "draft", palette.warning)
        elif shown.closed in ("stopped", "discarded"):
            status = Segment(shown.closed, palette.warning)
        else:
            status = Segment(_count_done(shown), palette.muted)
        return spread(left, [status], width)

    def choose(self, block: Block) -> None:
        if self.view is None:
            return
        plan_state = self.view.plan_state
        # A draft's tasks have no evidence yet.
        index = self.blocks.index(block)
        if self._plan_to_show(self.view) is plan_state and index < len(plan_state.tasks):
            self._open_task(list(plan_state.tasks)[index])

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if event.type == "reset":
            self._recount = None
        if not view.ready or event.type not in _EVENTS_THAT_CHANGE_THE_LIST:
            return
        if self._recount is None:
            from pilothouse.tui.panes.recount import Recount

            self._recount = Recount(self._request, self._redraw_all)
        self._recount.handle_event(event, view)
        shown = self._plan_to_show(view)
        self._shows_plan = bool(shown and shown.tasks)
        if shown and shown.tasks:
            self._show_plan(shown, view, event)
        else:
            self._show_proof(view)

    def _show_plan(self, shown: "PlanState", view: "SessionView", event: "Event") -> None:
        self.title = f"Plan {_count_done(shown)}"
        if self._task_blocks and self._task_blocks.are_of(shown):
            self._task_blocks.handle_event(event)
        else:
            self._task_blocks = _TaskBlocks(shown, partial(self._draw_task, view, shown))
        blocks = list(self._task_blocks.by_id.values())
        has_verdict = view.proof.verdict_at > shown.first_turn or view.proof.is_proving
        if shown is view.plan_state and has_verdict:
            blocks.append(FunctionBlock(partial(self._draw_outcome, view)))
        self.replace_blocks(blocks)
        if event.type in ("ready", "task_moved") and shown.current:
            task_before_current = max(0, list(shown.tasks).index(shown.current.task.id) - 1)
            self.scroller.top = (task_before_current, 0)
        elif event.type == "verified":
            self.scroller.top = (len(blocks) - 1, 0)

    def _show_proof(self, view: "SessionView") -> None:
        from pilothouse.tui.render.checklist import has_news, tab_mark

        self._task_blocks = None
        self._has_news = has_news(view)
        self.title = f"{_TITLE_WITHOUT_PLAN} {tab_mark(view)}".strip()
        self.replace_blocks([FunctionBlock(partial(self._draw_proof, view))])

    def _redraw_all(self) -> None:
        for block in self.blocks:
            block.changed()
        self.redraw()

    def _draw_task(
        self,
        view: "SessionView",
        shown: "PlanState",
        progress: "TaskProgress",
        checks: list["CheckProgress"],
        width: int,
        palette: Palette,
    ) -> list[Line]:
        files = None
        if self._recount and shown is view.plan_state:
            files = self._recount.of_task(progress.task.id)
        note = _draw_task_figures(progress, files, view.now(), palette)
        lines = _draw_task_itself(shown, progress, note, width, palette)
        for check in checks:
            lines += _draw_check(check, width, palette)
        return lines

    def _draw_outcome(self, view: "SessionView", width: int, palette: Palette) -> list[Line]:
        from pilothouse.tui.render.checklist import draw_total, draw_verdict

        return draw_total(view, width, palette) + draw_verdict(view, width, palette)

    def _draw_proof(self, view: "SessionView", width: int, palette: Palette) -> list[Line]:
        from pilothouse.tui.render.checklist import draw_proof

        recounted = self._recount.of_request(view) if self._recount else None
        return draw_proof(view, recounted, width, palette)

    def tick(self) -> None:
        view = self.view
        if not (view and view.ready and view.plan_state.active):
            return
        if self._task_blocks and self._task_blocks.mark_work_changed():
            self.redraw()

    def _plan_to_show(self, view: "SessionView") -> "PlanState | None":
        """Returns the plan that is being worked on, or else the draft, or else the last work's."""
        plan_state = view.plan_state
        if plan_state.draft and not plan_state.active:
            if self._drafted is None or self._drafted.approved is not plan_state.draft:
                self._drafted = plan_state.as_drafted()
            return self._drafted
        last_work = view.proof.state.last_request_with_changes
        if plan_state.closed and last_work and last_work.first_turn > plan_state.first_turn:
            return None  # The work has moved on since.
        return plan_state if plan_state.plan else None


def _count_done(plan_state: "PlanState") -> str:
    return f"{plan_state.done_count}/{len(plan_state.tasks)}"


def _is_at_work(plan_state: "PlanState", progress: "TaskProgress") -> bool:
    return plan_state.active and (progress.has_worker_at_work or progress.state in _AT_WORK)


def _task_mark(progress: "TaskProgress") -> StateMark:
    """A worker's task is pending until its changes reach the tree."""
    if progress.state != "pending" or not progress.worker or progress.has_ended_before:
        return TASK_MARKS[progress.state]
    return TASK_MARKS["in_progress"] if progress.has_worker_at_work else _PAUSED_MARK


def _draw_task_itself(
    plan_state: "PlanState",
    progress: "TaskProgress",
    note: Line,
    width: int,
    palette: Palette,
) -> list[Line]:
    task = progress.task
    mark = _task_mark(progress)
    glyph = Segment(f"{mark.glyph} ", palette.named(mark.tone))
    title = [
        span(f"{task.id} ", palette.muted),
        span(task.title, palette.strong if _is_at_work(plan_state, progress) else palette.text),
    ]
    lines = _draw_item(glyph, title, note, width)
    if progress.note and progress.state in ("failed", "skipped", "pending"):
        lines += wrap([span(progress.note, palette.aside)], width, [Segment("  ")])
    return lines


def _draw_item(glyph: Segment, text: Line, note: Line, width: int) -> list[Line]:
    """Draws wrapped text. Its note goes at the end of the last line, or else on one of its own."""
    lines = wrap(text, width, [glyph])
    if len(lines) > _MOST_ITEM_LINES:
        del lines[_MOST_ITEM_LINES:]
        lines[-1] = fit([*lines[-1], Segment("…", text[-1].style)], width)
    if not note:
        return lines
    last_line = BLANK
    if width_of(lines[-1]) + width_of(note) < width:
        last_line = lines.pop()
    gap = Segment(" " * max(0, width - width_of(last_line) - width_of(note)))
    return [*lines, fit([*last_line, gap, *note], width)]


def _draw_task_figures(
    progress: "TaskProgress", recounted: "LineCounts | None", now: float, palette: Palette
) -> Line:
    line: Line = []
    files = progress.files if recounted is None else recounted
    if files:
        line += [*figures.total_line_counts(files.values(), palette), Segment(" ")]
    mark = _task_mark(progress)
    if mark.word:
        line.append(Segment(mark.word, palette.named(mark.tone)))
    elif progress.state != "pending" or progress.has_worker_at_work:
        line.append(Segment(figures.minutes(progress.seconds_at(now)), palette.muted))
    return line


def _draw_check_note(progress: "CheckProgress", mark: StateMark, palette: Palette) -> Line:
    if mark.word:
        return [Segment(mark.word, palette.named(mark.tone))]
    if progress.result and progress.result.tests and not progress.running:
        return [Segment(progress.result.tests.in_words, palette.muted)]
    return []


def _draw_check(progress: "CheckProgress", width: int, palette: Palette) -> list[Line]:
    check = progress.check
    mark = _RUNNING_CHECK_MARK if progress.running else CHECK_MARKS[progress.status]
    style = palette.named(mark.tone)
    condition = check.condition or check.run or ""
    text = span(f"{check.id} {condition}", palette.muted if check.run else palette.aside)
    glyph = Segment(f"  {mark.glyph} ", style)
    lines = _draw_item(glyph, [text], _draw_check_note(progress, mark, palette), width)
    if progress.passed_before:
        lines.append(fit([Segment("    passed before the work", palette.aside)], width))
    if progress.flagged:
        files = span(", ".join(progress.flagged), palette.warning)
        lines += wrap([files], width, [Segment("    ! ", palette.warning)])[:_MOST_FLAGGED_LINES]
    return lines
