"""What commands, checks and jobs print, as they print it.

The pane is one log of the latest runs. While several run at once, or a job does, it is a tile for
each of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Final

from rich.segment import Segment

from pilothouse.core.protocol.calls import call_subject
from pilothouse.tui.panes.base import ThemeAndKeys
from pilothouse.tui.panes.line_view import Row
from pilothouse.tui.panes.pane import Pane
from pilothouse.tui.panes.transcript import RunBlock
from pilothouse.tui.render import figures
from pilothouse.tui.render.blocks import Block, FunctionBlock
from pilothouse.tui.render.calls import CallBlock, CheckRun
from pilothouse.tui.render.lines import BLANK, Chrome, Line, shaded, span, spread, wrap
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.render.terminal import OutputChunk, chunk_sized_pieces
from pilothouse.tui.state.tool_display import tool_display

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.core.protocol.entries import ShellFinished, ToolFinished
    from pilothouse.core.protocol.plans import CheckFinished
    from pilothouse.tui.state.view import SessionView

_FINISHED_RUNS_KEPT: Final = 20
_CHUNKS_KEPT: Final = 100
_FEWEST_TILE_ROWS: Final = 1
_OUTCOME_MARKS: Final = {
    "ok": ("✓", "success"),
    "failed": ("✗", "error"),
    "unclear": ("○", "muted"),
}
_NO_OUTPUT: Final = "Commands and checks print here as they run."


@dataclass(eq=False)
class ShownRun:
    """One run of a command, a check or a job, with the end of its output."""

    source: str
    """As in an `Output` event: the id of the call or the check, `job ID` or `shell ID`."""
    command: str
    started_at: float
    seconds: float | None = None
    """How long it took. None while it runs."""
    outcome: str = "failed"
    """A key of `_OUTCOME_MARKS`, once it has ended."""
    is_call: bool = False
    """The model is waiting for it, or was."""
    chunks: list[OutputChunk] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._title: Block = FunctionBlock(partial(draw_command, self.command))

    @property
    def is_job(self) -> bool:
        return self.source.startswith("job ")

    @property
    def is_running(self) -> bool:
        return self.seconds is None

    @property
    def blocks(self) -> list[Block]:
        return [self._title, *self.chunks]

    def add_output(self, text: str) -> None:
        for piece in chunk_sized_pieces(text):
            self._add_piece(piece)

    def _add_piece(self, text: str) -> None:
        if not self.chunks:
            self.chunks.append(OutputChunk())
        elif self.chunks[-1].is_full:
            self.chunks.append(self.chunks[-1].next_chunk())
            if self.chunks[-2].is_empty:  # Redraws must not push real output out.
                del self.chunks[-2]
            del self.chunks[:-_CHUNKS_KEPT]
        self.chunks[-1].add(text)


class Tile(Block):
    """The last lines of one of several runs. It is made anew for each frame."""

    def __init__(self, run: ShownRun, status: Line, rows: int) -> None:
        self.run = run
        self._status = status
        self._rows = rows

    def draw(self, width: int, palette: Palette, expanded: bool) -> list[Line]:
        run = self.run
        label = Segment(f"{run.source} " if run.is_job else "$ ", palette.muted)
        title = spread([label, span(run.command, palette.code)], self._status, width)
        tail: list[Line] = []
        for chunk in reversed(run.chunks):
            if len(tail) >= self._rows:
                break
            tail = chunk.draw(width, palette, expanded=False) + tail
        tail = tail[-self._rows :]
        padding = [BLANK] * (self._rows - len(tail))
        return [shaded(title, width, palette.on_surface), *tail, *padding]


class OutputPane(Pane):
    """Shows the live output. Choosing a tile opens that run."""

    id = "output"
    title = "Output"
    key_action = "output"

    def __init__(self, theme: ThemeAndKeys, open_run: Callable[[ShownRun], None]) -> None:
        super().__init__(theme, follows=True)
        self.runs: dict[str, ShownRun] = {}
        """By their source, oldest first."""
        self._open_run = open_run
        self._latest_batch: list[ShownRun] = []
        """The last command, with any that ran in parallel with it."""
        self._is_log_stale = True
        self._gap = FunctionBlock(lambda *_: [BLANK])
        self._placeholder = FunctionBlock(_draw_placeholder)

    @property
    def has_running_call(self) -> bool:
        return any(run.is_call and run.is_running for run in self._latest_batch)

    @property
    def is_empty(self) -> bool:
        return not self.runs

    def wanted_rows(self, limit: int) -> int:
        if _are_tiled(self._current_runs()):
            return limit
        self._update_log()
        return super().wanted_rows(limit)

    def run_of(self, call: RunBlock) -> ShownRun | None:
        if isinstance(call, CallBlock):
            return self.runs.get(call.start.call_id)
        if isinstance(call, CheckRun):
            return self.runs.get(call.start.check)
        return self.runs.get(f"shell {call.start.id}")

    def heading(self, width: int) -> Line:
        palette = self.palette
        title = Segment("Output  ", palette.strong)
        runs = self._current_runs()
        if len(runs) == 1 and not runs[0].is_job:
            command = span(runs[0].command, palette.muted)
            return spread([title, command], self._draw_status(runs[0]), width)
        running = len([run for run in runs if run.is_running])
        return [title, Segment(f"{running} running" if running else "", palette.muted)]

    def rows(self) -> list[Row]:
        runs = self._current_runs()
        shows_tiles = _are_tiled(runs)
        self.has_cursor = shows_tiles
        if shows_tiles:
            tile_rows = max(_FEWEST_TILE_ROWS, self.height // len(runs) - 1)
            self.blocks = [Tile(run, self._draw_status(run), tile_rows) for run in runs]
            self._is_log_stale = True
        else:
            self._update_log()
        return super().rows()

    def choose(self, block: Block) -> None:
        if isinstance(block, Tile):
            self._open_run(block.run)

    def tick(self) -> None:
        if any(run.is_running for run in self.runs.values()):
            self.redraw()

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        match event.type:
            case "output" if event.source in self.runs:
                self.runs[event.source].add_output(event.text)
            case "question_closed":
                # The time that a command waited for approval is not its own.
                for run in self._latest_batch:
                    run.started_at = event.at
            case "reset":
                self.runs = {}
                self._latest_batch = []
            case _:
                if not (self._handle_start(event) or self._handle_end(event)):
                    return
        self._is_log_stale = True
        self.redraw()

    def _handle_start(self, event: "Event") -> bool:
        """Returns whether the event starts a run."""
        match event.type:
            case "tool_started" if tool_display(event.name).runs_command:
                arguments = event.arguments
                # A call in the background shows as its job.
                if not isinstance(arguments, dict) or arguments.get("background"):
                    return False
                run = ShownRun(event.call_id, call_subject(arguments), event.at, is_call=True)
                self._start_run(run, batch=event.group)
            case "check_started":
                self._start_run(ShownRun(event.check, event.command, event.at))
            case "shell_started":
                self._start_run(ShownRun(f"shell {event.id}", event.command, event.at))
            case "job_started" if event.call_id in self.runs:
                self._turn_into_job(self.runs.pop(event.call_id), event.job)
            case "job_started":
                self._start_run(ShownRun(f"job {event.job}", event.command, event.at))
            case _:
                return False
        return True

    def _handle_end(self, event: "Event") -> bool:
        """Returns whether the event is of a kind that ends a run."""
        match event.type:
            case "tool_finished":
                self._end_run(event.call_id, event)
            case "check_finished":
                self._end_run(event.check, event)
            case "shell_finished":
                self._end_run(f"shell {event.shell}", event)
            case "job_ended":
                if run := self.runs.get(f"job {event.job}"):
                    run.outcome = "ok" if event.ok else "failed"
                    run.seconds = event.seconds
            case _:
                return False
        return True

    def _start_run(self, run: ShownRun, batch: tuple[str, ...] = ()) -> None:
        self.runs.pop(run.source, None)  # A check that runs again moves to the end.
        self.runs[run.source] = run
        if not run.is_job:
            parallel = [other for other in self._latest_batch if other.source in batch]
            self._latest_batch = [*parallel, run]
        finished = [source for source, other in self.runs.items() if not other.is_running]
        for source in finished[:-_FINISHED_RUNS_KEPT]:
            del self.runs[source]

    def _turn_into_job(self, run: ShownRun, job: str) -> None:
        self._latest_batch = [other for other in self._latest_batch if other is not run]
        run.source = f"job {job}"
        self._start_run(run)

    def _end_run(self, source: str, end: "ToolFinished | CheckFinished | ShellFinished") -> None:
        from pilothouse.core.session.proof_words import command_outcome  # Not for the first frame.

        if run := self.runs.get(source):
            run.outcome = command_outcome(end.ok, end.tests)
            run.seconds = end.seconds
            if not run.chunks:  # It was refused, or ran before this screen opened.
                run.add_output(end.output)

    def _current_runs(self) -> list[ShownRun]:
        """Returns all that is running, and the latest batch even if it has finished."""
        running = (run for run in self.runs.values() if run.is_running)
        return [*(run for run in running if run not in self._latest_batch), *self._latest_batch]

    def _update_log(self) -> None:
        if self._is_log_stale:
            self._is_log_stale = False
            self.replace_blocks(self._log_blocks())

    def _log_blocks(self) -> list[Block]:
        blocks: list[Block] = []
        for run in self.runs.values():
            if blocks:
                blocks.append(self._gap)
            blocks += run.blocks
        return blocks or [self._placeholder]

    def _draw_status(self, run: ShownRun) -> Line:
        palette = self.palette
        view = self.view
        if run.seconds is not None:
            glyph, tone = _OUTCOME_MARKS[run.outcome]
            mark = Segment(f"{glyph} ", palette.named(tone))
            return [mark, Segment(figures.duration(run.seconds), palette.muted)]
        if view and view.question and not run.is_job:
            return [Segment("waits", palette.warning)]
        if view and view.working:
            elapsed = figures.duration(max(0, view.now() - run.started_at))
            return [Segment(f"▶ {elapsed}", palette.accent)]
        return [Segment("▶", palette.accent)]  # No timer runs between turns.


def _are_tiled(runs: list[ShownRun]) -> bool:
    return len(runs) > 1 or any(run.is_job for run in runs)


def draw_command(command: str, width: int, palette: Palette) -> list[Line]:
    return wrap([span(command, palette.code)], width, [Chrome("$ ", palette.muted)])


def _draw_placeholder(width: int, palette: Palette) -> list[Line]:
    return wrap([span(_NO_OUTPUT, palette.muted)], width)
