"""All there is to know of one call, check, job or task."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from rich.segment import Segment

from pilothouse.tui.panes.base import Looks
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.panes.output import Run, draw_command
from pilothouse.tui.panes.plan import STANDINGS
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, Drawn
from pilothouse.tui.render.calls import Call, CheckRun, OwnCommand
from pilothouse.tui.render.lines import BLANK, Line, fit, span, wrap
from pilothouse.tui.render.listings import FileDiff
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.terminal import Printed, whole_output

if TYPE_CHECKING:
    from pilothouse.core.plans.progress import CheckProgress, TaskProgress
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.live import DiffShown
    from pilothouse.tui.state.view import SessionView


class Detail(LineView):
    tab = "Detail"

    def __init__(self, looks: Looks) -> None:
        super().__init__(looks, follows=False)
        self._title = ""
        self._live: Callable[[], None] | None = None
        """Shows the same thing afresh, while it can still change."""

    def heading(self, width: int) -> Line:
        return fit([span(self._title, self.palette.heading)], width)

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if self._live and event.type != "delta":
            self._live()

    def show_run(self, run: Run) -> None:
        def update() -> None:
            self.replace_blocks([run.title, *run.stretches])

        self._begin(run.source.capitalize() if run.is_job else "Command", [], update)
        update()

    def show_call(self, call: Call | CheckRun | OwnCommand, run: Run | None) -> None:
        def update() -> None:
            if call.end:
                self.show_call(call, None)
            elif run:
                self.replace_blocks([run.title, *run.stretches])

        if isinstance(call, Call):
            title, command = f"Call: {call.start.name}", call.command
            given = "" if command else _arguments(call.start.arguments)
        else:
            title, command, given = getattr(call.start, "check", "Command"), call.start.command, ""
        blocks: list[Block] = [Drawn(partial(draw_command, command))] if command else []
        if isinstance(call, Call) and call.end and call.end.change:
            blocks += [Printed(call.end.output), FileDiff(call.end.change)]
        else:
            blocks += [Drawn(partial(_draw_aside, given))] if given else []
            blocks += whole_output(call.end.output, call.end.saved) if call.end else []
        self._begin(title, blocks, None if call.end else update)
        if not call.end:
            update()

    def show_task(self, view: "SessionView", id: str) -> Callable[["DiffShown"], None]:
        """Returns what takes the task's changes when they come."""
        task = view.plan_state.tasks[id]
        blocks: list[Block] = [Drawn(partial(_draw_task, view, task))]
        for check in view.plan_state.checks.values():
            if id in check.check.covers:
                blocks.append(Drawn(partial(_draw_evidence, check)))

        def add_changes(shown: "DiffShown") -> None:
            none = Drawn(lambda _, palette: [BLANK, [Segment("No file changed.", palette.muted)]])
            blocks.extend([*map(FileDiff, shown.changes)] or [none])
            self.redraw()

        self._begin(f"{id} {task.task.title}", blocks, None)
        return add_changes

    def _begin(self, title: str, blocks: list[Block], live: Callable[[], None] | None) -> None:
        self._title, self.blocks, self._live, self.selection = title, blocks, live, None
        self.scroller.follows = live is not None
        self.jump(None if live else (0, 0))


def _arguments(arguments: dict[str, object] | str) -> str:
    if isinstance(arguments, str):
        return arguments
    shown = {
        k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)
        for k, v in arguments.items()
    }
    return "\n".join(f"{name}: {value}" for name, value in shown.items())


def _draw_aside(text: str, width: int, palette: Palette) -> list[Line]:
    return [*wrap([span(text, palette.muted)], width), BLANK]


def _draw_task(
    view: "SessionView", task: "TaskProgress", width: int, palette: Palette
) -> list[Line]:
    took = figures.duration(task.seconds_at(view.now()))
    facts = f"{task.state.replace('_', ' ')} · {took} · {figures.tokens(task.tokens)} tokens"
    return wrap([span(f"{facts}\n{task.note}".strip(), palette.muted)], width)


def _draw_evidence(progress: "CheckProgress", width: int, palette: Palette) -> list[Line]:
    check, run = progress.check, progress.result
    mark, tone, _ = STANDINGS[progress.status]
    label = span(f"{mark} {check.id} ", getattr(palette, tone))
    standing = Segment(f"  {progress.status}", palette.muted)
    lines = [BLANK, *wrap([label, span(check.condition, palette.text), standing], width)]
    lines += draw_command(check.run, width, palette) if check.run else []
    if run:
        tail = "\n".join(run.output[-2000:].split("\n")[-8:])
        lines += wrap([span(f"{tail}\nIt {run.ending}.".strip(), palette.muted)], width)
    if progress.passed_before:
        lines += wrap([Segment("It passed before the work, too.", palette.warning)], width)
    return lines
