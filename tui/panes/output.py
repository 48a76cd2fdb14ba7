"""What commands, checks and jobs print, as they print it."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.protocol.calls import call_subject
from pilothouse.tui.panes.base import Looks
from pilothouse.tui.panes.line_view import LineView, Row
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, Drawn
from pilothouse.tui.render.lines import BLANK, Chrome, Line, shaded, span, spread, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.terminal import Printed

if TYPE_CHECKING:
    from collections.abc import Callable

    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.state.view import SessionView

RUNS_KEPT: Final = 20
STRETCHES_KEPT: Final = 100
_NO_OUTPUT: Final = "Commands and checks print here as they run."


@dataclass(eq=False)
class Run:
    source: str
    command: str
    began: float
    seconds: float | None = None
    ok: bool = False
    stretches: list[Printed] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.title: Block = Drawn(partial(draw_command, self.command))

    @property
    def is_job(self) -> bool:
        return self.source.startswith("job ")

    def print(self, text: str) -> None:
        if not self.stretches or self.stretches[-1].full:
            self.stretches.append(self.stretches[-1].sequel() if self.stretches else Printed())
            del self.stretches[:-STRETCHES_KEPT]
        self.stretches[-1].add(text)


class Tile(Block):
    """The last lines of one of several runs."""

    def __init__(self, run: Run, pane: "OutputLog", rows: int) -> None:
        self.run, self._pane, self._rows = run, pane, rows

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        run, tail = self.run, list[Line]()
        for stretch in reversed(run.stretches):
            if len(tail) < self._rows:
                tail[:0] = stretch.draw(width, palette, False)
        label = Segment(f"{run.source} " if run.is_job else "$ ", palette.muted)
        title = spread([label, span(run.command, palette.code)], self._pane.status(run), width)
        tail = tail[-self._rows :]
        return [
            shaded(title, width, palette.on_surface),
            *tail,
            *[BLANK] * (self._rows - len(tail)),
        ]


class OutputLog(LineView):
    tab = "Output"

    def __init__(self, looks: Looks, on_run: "Callable[[Run], None]") -> None:
        super().__init__(looks, follows=True)
        self.runs: dict[str, Run] = {}
        self._latest: list[Run] = []
        """The last command, with any that ran in parallel with it."""
        self._on_run, self._stale = on_run, True
        self._gap = Drawn(lambda *_: [BLANK])
        self._empty = Drawn(lambda width, palette: wrap([span(_NO_OUTPUT, palette.muted)], width))

    @property
    def _live(self) -> list[Run]:
        others = (run for run in self.runs.values() if run.seconds is None)
        return [*(run for run in others if run not in self._latest), *self._latest]

    def status(self, run: Run) -> Line:
        palette, view = self.palette, self.view
        if run.seconds is not None:
            mark = Segment("✓ ", palette.success) if run.ok else Segment("✗ ", palette.error)
            return [mark, Segment(figures.duration(run.seconds), palette.muted)]
        if view and view.question and not run.is_job:
            return [Segment("waits", palette.warning)]
        timed = view and view.working and f" {figures.duration(max(0, view.now() - run.began))}"
        return [Segment(f"▶{timed or ''}", palette.accent)]

    def heading(self, width: int) -> Line:
        palette, live = self.palette, self._live
        left = [Segment("Output  ", palette.strong)]
        if len(live) != 1 or live[0].is_job:
            running = sum(run.seconds is None for run in live)
            return [*left, Segment(f"{running} running" if running else "", palette.muted)]
        return spread([*left, span(live[0].command, palette.muted)], self.status(live[0]), width)

    def rows(self) -> list[Row]:
        live = self._live
        self.has_cursor = len(live) > 1 or any(run.is_job for run in live)
        if self.has_cursor:
            self.blocks = [Tile(run, self, max(2, self.height // len(live) - 1)) for run in live]
            self._stale = True
        elif self._stale:
            self._stale = False
            blocks = [
                b for run in self.runs.values() for b in (self._gap, run.title, *run.stretches)
            ]
            self.replace_blocks(blocks[1:] or [self._empty])
        return super().rows()

    def choose(self, block: Block) -> None:
        if isinstance(block, Tile):
            self._on_run(block.run)

    def tick(self) -> None:
        if any(run.seconds is None for run in self.runs.values()):
            self.redraw()

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        match event.type:
            case "tool_started" if event.name == "bash":
                arguments = event.arguments
                if isinstance(arguments, dict) and not arguments.get("background"):
                    run = Run(event.call_id, call_subject(arguments), event.at)
                    self._begin(run, event.group)
            case "check_started":
                self._begin(Run(event.check, event.command, event.at))
            case "shell_started":
                self._begin(Run(f"shell {event.id}", event.command, event.at))
            case "job_started":
                self._begin(Run(f"job {event.job}", event.command, event.at))
            case "question_closed":
                for run in self._latest:
                    run.began = event.at
            case "output" if event.source in self.runs:
                self.runs[event.source].print(event.text)
            case "tool_finished":
                self._end(event.call_id, event.ok, event.seconds, event.output)
            case "check_finished":
                self._end(event.check, event.ok, event.seconds, event.output)
            case "shell_finished":
                self._end(f"shell {event.shell}", event.ok, event.seconds, event.output)
            case "job_ended":
                self._end(f"job {event.job}", event.ok, event.seconds, "")
            case "reset":
                self.runs, self._latest = {}, []
            case _:
                return
        self._stale = True
        self.redraw()

    def _begin(self, run: Run, group: tuple[str, ...] = ()) -> None:
        self.runs.pop(run.source, None)
        self.runs[run.source] = run
        if not run.is_job:
            self._latest = [*(other for other in self._latest if other.source in group), run]
        ended = [source for source, other in self.runs.items() if other.seconds is not None]
        for source in ended[:-RUNS_KEPT]:
            del self.runs[source]

    def _end(self, source: str, ok: bool, seconds: float, output: str) -> None:
        if run := self.runs.get(source):
            run.ok, run.seconds = ok, seconds
            if not run.stretches:  # It was refused, or ran before this screen opened.
                run.print(output)


def draw_command(command: str, width: int, palette: Palette) -> list[Line]:
    return wrap([span(command, palette.code)], width, [Chrome("$ ", palette.muted)])
