"""One session's screen: its bars, its panes and its prompt, and how they lead to each other."""

from typing import TYPE_CHECKING, Final

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Static

from pilothouse.core.base.text import one_line
from pilothouse.tui.commands.completion import Completion
from pilothouse.tui.panes.agent_transcript import ChildTranscript
from pilothouse.tui.panes.agents import FleetPane
from pilothouse.tui.panes.base import EventSubscriber, Lines
from pilothouse.tui.panes.detail import Detail
from pilothouse.tui.panes.layout import PaneLayout
from pilothouse.tui.panes.output import OutputLog, Run
from pilothouse.tui.panes.overview import Overview
from pilothouse.tui.panes.plan import Checklist
from pilothouse.tui.panes.replay_bar import ReplayBar
from pilothouse.tui.panes.status_bar import StatusBar
from pilothouse.tui.panes.title_bar import TitleBar
from pilothouse.tui.panes.transcript import Transcript
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.prompt.history import PromptHistory
from pilothouse.tui.render.calls import Call, CheckRun, OwnCommand
from pilothouse.tui.render.lines import Line, fit, span
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.ui import SessionUi

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.state.view import SessionView

_TICK_SECONDS: Final = 0.25


class SessionScreen(Screen[None], inherit_bindings=False):
    """Holds the widgets, and hands each event to those that follow the session."""

    AUTO_FOCUS = "PromptBox"

    def __init__(self, ui: SessionUi, history: PromptHistory, banner: str) -> None:
        super().__init__()
        self._ui = ui
        self._banner = banner

        self.transcript = Transcript(ui, self._open_call)
        self._output = OutputLog(ui, self._open_run)
        self._detail = Detail(ui)
        self._overview = Overview(ui)
        self._agent_transcript = ChildTranscript(ui)
        panes = {
            "transcript": self.transcript,
            "plan": Checklist(ui, self._open_task),
            "output": self._output,
            "detail": self._detail,
            "overview": self._overview,
            "agents": FleetPane(ui, ui.watch_agent),
            "child": self._agent_transcript,
        }
        self.pane_layout = PaneLayout(panes, ui.copy)

        self.prompt = PromptBox(history)
        self.above_prompt = Lines(self._draw_above_prompt)
        self.completion = Completion(ui, self.above_prompt.update)
        self._title_bar = TitleBar()
        self._bottom_bars = [ReplayBar(ui.replay), StatusBar()] if ui.replay else [StatusBar()]
        self._subscribers: list[EventSubscriber] = [
            *panes.values(),
            self._title_bar,
            *self._bottom_bars,
        ]

    def compose(self) -> ComposeResult:
        yield self._title_bar
        if self._banner:
            yield Static(self._banner, id="banner", markup=False)
        yield self.pane_layout
        yield self.above_prompt
        with Horizontal(id="entry", classes="hidden" if self._ui.replay else ""):
            yield Static("›", id="caret")
            yield self.prompt
        yield from self._bottom_bars

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_TICK_SECONDS, self._tick_subscribers, pause=True)

    def take_over_from(self, previous: "SessionScreen") -> None:
        """Keeps the draft, and the panes as the person had arranged them."""
        self.prompt.take_draft_from(previous.prompt)
        self.transcript.expanded = previous.transcript.expanded
        arrangement = self.pane_layout.arrangement
        arrangement.hidden = set(previous.pane_layout.arrangement.hidden)
        arrangement.side = previous.pane_layout.arrangement.side
        arrangement.upper = previous.pane_layout.arrangement.upper

    def set_ticking(self, is_ticking: bool) -> None:
        """Starts or stops the clocks and spinners. An idle screen has no timer running."""
        if is_ticking:
            self._ticker.resume()
        else:
            self._ticker.pause()

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        layout = self.pane_layout
        if event.type == "reset":
            layout.is_catching_up = True
            layout.end_search()
            for subscriber in self._subscribers:
                subscriber.view = view
        for subscriber in self._subscribers:
            subscriber.handle_event(event, view)
        self._show_busiest_pane(event, view)
        if event.type == "ready":
            layout.is_catching_up = False
            layout.paint_soon()

    def toggle_overview(self) -> None:
        self.pane_layout.toggle("overview")
        if self._ui.view and self.pane_layout.arrangement.alone == "overview":
            from pilothouse.core.protocol.commands import ShowDiff

            self._ui.request(ShowDiff(scope="session"), self._overview.take_changes)

    @property
    def watched_agent(self) -> str | None:
        is_watching = self.pane_layout.arrangement.alone == "child"
        return self._agent_transcript.agent if is_watching else None

    def watch_agent(self, name: str) -> None:
        from pilothouse.core.protocol.commands import DirectAgent

        self._agent_transcript.begin(name)
        self._ui.request(DirectAgent(agent=name, action="watch"), self._agent_transcript.take_past)
        self.pane_layout.arrangement.alone = "child"
        self.pane_layout.focus_pane(None)

    def _tick_subscribers(self) -> None:
        for subscriber in self._subscribers:
            subscriber.tick()

    def _show_busiest_pane(self, event: "Event", view: "SessionView") -> None:
        """The pane under the plan shows the agents while they work, and else the output."""
        layout = self.pane_layout
        arrangement = layout.arrangement
        busy = view.agents.unfinished or view.goal.is_open
        if event.type in ("agent_queued", "goal_set") and arrangement.lower == "output":
            arrangement.lower = "agents"
        elif (
            event.type in ("output", "shell_started") and arrangement.lower == "agents" and not busy
        ):
            arrangement.lower = "output"
        else:
            return
        if layout.focused in ("output", "agents"):
            layout.focus_pane(arrangement.lower)
        layout.paint_soon()

    def _open_call(self, call: Call | CheckRun | OwnCommand) -> None:
        start = call.start
        source = getattr(start, "call_id", None) or getattr(start, "check", f"shell {start.id}")
        self._detail.show_call(call, self._output.runs.get(source))
        self.pane_layout.bring_up("detail")

    def _open_run(self, run: Run) -> None:
        self._detail.show_run(run)
        self.pane_layout.bring_up("detail")
        if self.pane_layout.focused:
            self.pane_layout.focus_pane("detail")

    def _open_task(self, task_id: str) -> None:
        from pilothouse.core.protocol.commands import ShowDiff

        if view := self._ui.view:
            self.transcript.jump_to_task(task_id)
            self._ui.request(ShowDiff(scope=task_id), self._detail.show_task(view, task_id))
            self.pane_layout.bring_up("detail")

    def _draw_above_prompt(self, width: int, palette: Palette) -> list[Line]:
        lines = []
        if view := self._ui.view:
            lines += _draw_queue("At the next step", view.queued, width, palette)
            lines += _draw_queue("After this run", view.follow_ups, width, palette)
        return lines + self.completion.draw(width, self.app.size.height, palette)


def _draw_queue(label: str, messages: list[str], width: int, palette: Palette) -> list[Line]:
    if not messages:
        return []
    summary = " · ".join(map(one_line, messages))
    return [fit([span(f" ↳ {label}: ", palette.accent), span(summary, palette.muted)], width)]
