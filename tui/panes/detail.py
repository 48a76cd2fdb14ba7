"""All there is to know of one call, check, job or task."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.tui.panes.base import Requester, ThemeAndKeys
from pilothouse.tui.panes.output import ShownRun, draw_command
from pilothouse.tui.panes.pane import Pane
from pilothouse.tui.panes.plan import CHECK_MARKS
from pilothouse.tui.panes.transcript import RunBlock
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, FunctionBlock
from pilothouse.tui.render.calls import CallBlock, CheckRun
from pilothouse.tui.render.lines import BLANK, Line, fit, span, wrap
from pilothouse.tui.render.listings import FileDiff
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.terminal import OutputChunk, whole_output

if TYPE_CHECKING:
    from pilothouse.core.plans.progress import CheckProgress, TaskProgress
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.live import DiffShown
    from pilothouse.tui.state.view import SessionView

_EVIDENCE_CHARACTERS: Final = 2000
_EVIDENCE_LINES: Final = 8


class DetailPane(Pane):
    """Shows whatever the person last opened in another pane, until Esc."""

    id = "detail"
    title = "Detail"
    is_temporary = True

    def __init__(self, theme: ThemeAndKeys, request: Requester) -> None:
        super().__init__(theme, follows=False)
        self._request = request
        self._subject = ""
        self._update: Callable[[], None] | None = None
        """Shows the same thing afresh, while it can still change."""

    @property
    def needs_height(self) -> bool:
        return True

    def heading(self, width: int) -> Line:
        return fit([span(self._subject, self.palette.heading)], width)

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if self._update and event.type != "delta":
            self._update()

    def show_run(self, run: ShownRun) -> None:
        subject = run.source.capitalize() if run.is_job else "Command"
        self._open(subject, [], update=lambda: self.replace_blocks(run.blocks))

    def show_call(self, call: RunBlock, run: ShownRun | None) -> None:
        """`run` has the output so far, if the call is a command that is still running."""

        def update() -> None:
            if call.end:
                self.show_call(call, None)
            elif run:
                self.replace_blocks(run.blocks)

        self._open(_call_subject(call), _call_blocks(call), update=None if call.end else update)

    def show_task(self, view: "SessionView", task_id: str) -> None:
        """Shows the task's checks at once, and its changes when the engine has found them."""
        from pilothouse.core.protocol.commands import ShowDiff  # Not needed for the first frame.

        progress = view.plan_state.tasks[task_id]
        blocks: list[Block] = [FunctionBlock(partial(_draw_task, view, progress))]
        for check in view.plan_state.checks.values():
            if task_id in check.check.covers:
                blocks.append(FunctionBlock(partial(_draw_evidence, check)))

        # Both add to this task's list, which is harmless if something else shows by then.
        def add_remark(text: str) -> None:
            blocks.append(FunctionBlock(partial(_draw_remark, text)))
            self.redraw()

        def add_changes(diff: "DiffShown") -> None:
            blocks.extend(FileDiff(change) for change in diff.changes)
            if not diff.changes:
                add_remark("No file changed.")
            self.redraw()

        self._open(f"{task_id} {progress.task.title}", blocks, update=None)
        self._request(ShowDiff(scope=task_id), add_changes, add_remark)

    def _open(self, subject: str, blocks: list[Block], update: Callable[[], None] | None) -> None:
        """What can still change is followed at its end. Anything else shows from its start."""
        self._subject = subject
        self._update = update
        self.blocks = blocks
        self.selection = None
        self.scroller.follows = update is not None
        self.jump(None if update else (0, 0))
        if update:
            update()


def _call_subject(call: RunBlock) -> str:
    if isinstance(call, CallBlock):
        return f"Call: {call.start.name}"
    return call.start.check if isinstance(call, CheckRun) else "Command"


def _call_blocks(call: RunBlock) -> list[Block]:
    blocks: list[Block] = []
    command = call.command if isinstance(call, CallBlock) else call.start.command
    if command:
        blocks.append(FunctionBlock(partial(draw_command, command)))
    if isinstance(call, CallBlock):
        if call.end and call.end.change:
            return [*blocks, OutputChunk(call.end.output), *map(FileDiff, call.end.changes)]
        if not command and (arguments := _format_arguments(call.start.arguments)):
            blocks.append(FunctionBlock(partial(_draw_arguments, arguments)))
    if call.end:
        blocks += whole_output(call.end.output, call.end.saved)
    return blocks


def _format_arguments(arguments: dict[str, object] | str) -> str:
    if isinstance(arguments, str):
        return arguments
    rows = []
    for name, value in arguments.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        rows.append(f"{name}: {text}")
    return "\n".join(rows)


def _draw_arguments(text: str, width: int, palette: Palette) -> list[Line]:
    return [*wrap([span(text, palette.muted)], width), BLANK]


def _draw_remark(text: str, width: int, palette: Palette) -> list[Line]:
    return [BLANK, *wrap([span(text, palette.muted)], width)]


def _draw_task(
    view: "SessionView", progress: "TaskProgress", width: int, palette: Palette
) -> list[Line]:
    state = progress.state.replace("_", " ")
    duration = figures.duration(progress.seconds_at(view.now()))
    facts = f"{state} · {duration} · {figures.tokens(progress.tokens)} tokens"
    return wrap([span(f"{facts}\n{progress.note}".strip(), palette.muted)], width)


def _draw_evidence(progress: "CheckProgress", width: int, palette: Palette) -> list[Line]:
    check = progress.check
    mark = CHECK_MARKS[progress.status]
    title = [
        span(f"{mark.glyph} {check.id} ", palette.named(mark.tone)),
        span(check.condition, palette.text),
        Segment(f"  {progress.status}", palette.muted),
    ]
    lines = [BLANK, *wrap(title, width)]
    if check.run:
        lines += draw_command(check.run, width, palette)
    if result := progress.result:
        last_rows = result.output[-_EVIDENCE_CHARACTERS:].split("\n")[-_EVIDENCE_LINES:]
        evidence = "\n".join([*last_rows, f"It {result.ending}."])
        lines += wrap([span(evidence.strip(), palette.muted)], width)
    if progress.passed_before:
        lines += wrap([Segment("It passed before the work, too.", palette.warning)], width)
    return lines
