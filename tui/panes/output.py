"""What commands and checks print, as they print it."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.protocol.calls import call_subject
from pilothouse.tui.panes import base
from pilothouse.tui.panes.base import Bar
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Drawn
from pilothouse.tui.render.lines import BLANK, Line, span, spread, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.terminal import Printed

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.view import SessionView

BLOCKS_KEPT: Final = 400
_NO_OUTPUT: Final = "Commands and checks print here as they run."


@dataclass
class Run:
    source: str
    command: str
    began: float
    seconds: float | None = None
    ok: bool = False


class OutputLog(LineView):
    def __init__(self) -> None:
        super().__init__(follows=True)
        self.blocks = [Drawn(lambda width, palette: wrap([span(_NO_OUTPUT, palette.muted)], width))]
        self.run: Run | None = None
        self._printed: Printed | None = None

    def show(self, event: "Event", view: "SessionView") -> None:
        run = self.run
        match event.type:
            case "tool_started" if event.name == "bash":
                self._begin(Run(event.call_id, call_subject(event.arguments), event.at))
            case "check_started":
                self._begin(Run(event.check, event.command, event.at))
            case "question_closed" if run and run.seconds is None:
                run.began = event.at
            case "output" if run and event.source == run.source:
                self._print(event.text)
            case "tool_finished" if run and event.call_id == run.source:
                self._end(run, event.ok, event.seconds, event.output)
            case "check_finished" if run and event.check == run.source:
                self._end(run, event.ok, event.seconds, event.output)

    def _begin(self, run: Run) -> None:
        if self.run is None:
            self.blocks.clear()
        self.blocks.append(Drawn(partial(_draw_command, run.command, bool(self.blocks))))
        self.run, self._printed = run, None
        self._trim()

    def _end(self, run: Run, ok: bool, seconds: float, output: str) -> None:
        run.ok, run.seconds = ok, seconds
        if self._printed is None:  # It was refused, or ran before this screen opened.
            self._print(output)

    def _print(self, text: str) -> None:
        if self._printed is None or self._printed.full:
            self._printed = self._printed.sequel() if self._printed else Printed()
            self.blocks.append(self._printed)
        self._printed.add(text)
        self._trim()

    def _trim(self) -> None:
        if (extra := len(self.blocks) - BLOCKS_KEPT) > 0:
            del self.blocks[:extra]
            if top := self.scroller.top:
                self.scroller.top = max((top[0] - extra, top[1]), (0, 0))
        self.redraw()


def _draw_command(command: str, spaced: bool, width: int, palette: Palette) -> list[Line]:
    lines = wrap([span(command, palette.code)], width, [Segment("$ ", palette.muted)])
    return [BLANK] * spaced + lines


class OutputTitle(Bar):
    def __init__(self, output: OutputLog) -> None:
        super().__init__()
        self._output = output

    def draw(self, width: int) -> Line:
        palette, run = self.palette, self._output.run
        left = [Segment("Output  ", palette.strong)]
        if run is None:
            return left
        if run.seconds is not None:
            mark = Segment("✓ ", palette.success) if run.ok else Segment("✗ ", palette.error)
            right = [mark, Segment(figures.duration(run.seconds), palette.muted)]
        elif self.view and self.view.question:
            right = [Segment("waits", palette.warning)]
        else:
            right = [
                Segment(f"▶ {figures.duration(max(0, base.now() - run.began))}", palette.accent)
            ]
        return spread([*left, span(run.command, palette.muted)], right, width)
