"""One session's screen: its bars, its panes and its prompt, and how they lead to each other."""

from typing import TYPE_CHECKING, Final

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Static

from pilothouse.core.base.text import one_line
from pilothouse.tui.commands.completion import Completion
from pilothouse.tui.panes.agent_transcript import AgentTranscript
from pilothouse.tui.panes.agents import AgentsPane
from pilothouse.tui.panes.arrangement import Arrangement
from pilothouse.tui.panes.base import EventSubscriber
from pilothouse.tui.panes.changes.pane import ChangesPane
from pilothouse.tui.panes.detail import DetailPane
from pilothouse.tui.panes.layout import PaneLayout
from pilothouse.tui.panes.line_view import text_width
from pilothouse.tui.panes.output import OutputPane, ShownRun
from pilothouse.tui.panes.overview import OverviewPane
from pilothouse.tui.panes.plan import PlanPane
from pilothouse.tui.panes.replay_bar import ReplayBar
from pilothouse.tui.panes.splits import Slot, Split
from pilothouse.tui.panes.status_bar import StatusBar
from pilothouse.tui.panes.title_bar import TitleBar
from pilothouse.tui.panes.transcript import RunBlock, Transcript
from pilothouse.tui.panes.widgets import Lines
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.render.lines import Line, fit, span
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.ui import SessionUi

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.state.view import SessionView

_MAIN_SLOT: Final = Slot((Transcript.id,))
_CHECKLIST_SLOT: Final = Slot((PlanPane.id,))
_OUTPUT_SLOT: Final = Slot((OutputPane.id, AgentsPane.id, DetailPane.id))
_SIDE_COLUMN: Final = Split(
    axis="rows",
    first=_CHECKLIST_SLOT,
    second=_OUTPUT_SLOT,
    sized_part="first",
    default_share=0.55,
    fits_content=True,
    min_length=2,
    min_other_length=3,
    min_total_length=7,
    resize_step=2,
)
PANE_TREE: Final = Split(
    axis="columns",
    first=_MAIN_SLOT,
    second=_SIDE_COLUMN,
    sized_part="second",
    default_share=0.38,
    max_default_length=72,
    min_length=20,
    min_other_length=29,
    resize_step=4,
)
"""A pane that is not in this tree fills the screen when it shows."""
_BOTTOM_STRIP: Final = Split(
    axis="columns",
    first=_CHECKLIST_SLOT,
    second=_OUTPUT_SLOT,
    sized_part="first",
    default_share=0.32,
    max_default_length=64,
    min_length=20,
    min_other_length=29,
    resize_step=4,
)
STACKED_TREE: Final = Split(
    axis="rows",
    first=_MAIN_SLOT,
    second=_BOTTOM_STRIP,
    sized_part="second",
    default_share=0.3,
    fits_content=True,
    min_length=2,
    min_other_length=3,
    min_total_length=7,
    resize_step=2,
)
"""With no plan and no agents, neither the transcript nor the output is squeezed into a column."""
_TICK_SECONDS: Final = 0.25


class SessionScreen(Screen[None], inherit_bindings=False):
    """Holds the widgets, and hands each event to those that follow the session."""

    AUTO_FOCUS = "PromptBox"

    def __init__(self, ui: SessionUi, prompt: PromptBox, banner: str) -> None:
        super().__init__()
        self._ui = ui
        self._banner = banner
        self._is_out_of_sight = False

        self.transcript = Transcript(ui, self._open_call)
        self._output = OutputPane(ui, self._open_run)
        self._detail = DetailPane(ui, ui.request)
        self._agent_transcript = AgentTranscript(ui, ui.request)
        self.changes = ChangesPane(ui, ui.request)
        # They get each event in this order. The detail shows blocks that the first three update.
        panes = [
            self.transcript,
            PlanPane(ui, self._open_task, ui.request),
            self._output,
            self._detail,
            OverviewPane(ui, ui.request),
            AgentsPane(ui, ui.watch_agent),
            self._agent_transcript,
            self.changes,
        ]
        self.pane_layout = PaneLayout(panes, Arrangement(PANE_TREE, STACKED_TREE), ui.copy)
        self.pane_layout.on_placed = self.tell_output_width
        self.pane_layout.on_focus_moved = ui.refresh
        self._told_columns: int | None = None
        """The width of the output, as the engine was last told it."""

        self.prompt = prompt
        self.above_prompt = Lines(self._draw_above_prompt)
        self.completion = Completion(ui, self.above_prompt.update)
        self._title_bar = TitleBar()
        self.status_bar = StatusBar()
        replay_bars = [ReplayBar(ui.replay)] if ui.replay else []
        self._bottom_bars = [*replay_bars, self.status_bar]
        self._subscribers: list[EventSubscriber] = [*panes, self._title_bar, *self._bottom_bars]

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

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # A new theme restyles every screen by itself, and no rule depends on which one is shown.
        event.refresh_styles = False

    def take_over_from(self, previous: "SessionScreen") -> None:
        """Keeps the draft, and the panes as the person had arranged them."""
        self.prompt.take_draft_from(previous.prompt)
        self.arrange_like(previous)

    def arrange_like(self, other: "SessionScreen") -> None:
        self.transcript.expanded = other.transcript.expanded
        self.pane_layout.arrangement.copy_sizes_from(other.pane_layout.arrangement)

    def set_out_of_sight(self, is_out_of_sight: bool) -> None:
        """Out of sight, the panes follow the events but are not painted."""
        self._is_out_of_sight = is_out_of_sight
        view = self._ui.view
        if not (view and view.ready):
            return
        self.pane_layout.is_catching_up = is_out_of_sight
        if is_out_of_sight:
            self.set_ticking(False)
        else:
            self.pane_layout.paint()
            self._tick_subscribers()

    def set_ticking(self, is_ticking: bool) -> None:
        """Starts or stops the clocks and spinners. An idle screen has no timer running."""
        if is_ticking and not self._is_out_of_sight:
            self._ticker.resume()
        else:
            self._ticker.pause()

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        layout = self.pane_layout
        if event.type == "reset":
            layout.is_catching_up = True
            if layout.current in self._subscribers:  # A latest page outlasts a reset.
                layout.end_search()
            self._told_columns = None
            for subscriber in self._subscribers:
                subscriber.view = view
        for subscriber in self._subscribers:
            subscriber.handle_event(event, view)
        self._follow_the_work(event, view)
        if event.type == "ready":
            layout.is_catching_up = self._is_out_of_sight
            self.tell_output_width()
            layout.paint_soon()

    @property
    def waits_for_command(self) -> bool:
        return self._output.has_running_call

    @property
    def may_wait_for_command(self) -> bool:
        """A sub-agent's commands are not shown here, so any that works may be running one."""
        view = self._ui.view
        agents_work = bool(view and view.agents.unfinished)
        return self.waits_for_command or (agents_work and not self.prompt.text)

    def tell_output_width(self) -> None:
        """Tells the engine how wide commands may print, if that has changed."""
        view = self._ui.view
        columns = text_width(self.pane_layout.width_when_shown(OutputPane.id))
        if view is None or view.ready is None or not view.ready.settled or self._ui.replay:
            return
        if self._told_columns != columns:
            from pilothouse.core.protocol.commands import SetOutputWidth

            self._told_columns = columns
            self._ui.send(SetOutputWidth(columns=columns))

    @property
    def changes_have_keys(self) -> bool:
        layout = self.pane_layout
        return layout.focused_id == layout.arrangement.maximized == ChangesPane.id

    @property
    def changes_are_asking(self) -> bool:
        """Whether a box or a menu of the Changes pane is waiting for the person."""
        page = self.changes.page if self.changes_have_keys else None
        return page is not None and page.asking is not None

    @property
    def watched_agent(self) -> str | None:
        is_watching = self.pane_layout.arrangement.maximized == AgentTranscript.id
        return self._agent_transcript.agent if is_watching else None

    def watch_agent(self, name: str) -> None:
        self._agent_transcript.watch(name)
        self.pane_layout.maximize(AgentTranscript.id)

    def _tick_subscribers(self) -> None:
        for subscriber in self._subscribers:
            subscriber.tick()

    def _follow_the_work(self, event: "Event", view: "SessionView") -> None:
        """The pane under the plan shows the agents while they work, and else the output."""
        if event.type in ("agent_queued", "goal_set"):
            self.pane_layout.hand_over_slot(OutputPane.id, AgentsPane.id)
        elif event.type in ("output", "shell_started"):
            agents_are_busy = view.agents.unfinished or view.goal.is_open
            if not agents_are_busy:
                self.pane_layout.hand_over_slot(AgentsPane.id, OutputPane.id)

    def _open_call(self, call: RunBlock) -> None:
        self._detail.show_call(call, self._output.run_of(call))
        self.pane_layout.bring_up(DetailPane.id)

    def _open_run(self, run: ShownRun) -> None:
        self._detail.show_run(run)
        self.pane_layout.bring_up(DetailPane.id)
        if self.pane_layout.focused_id:
            self.pane_layout.focus_pane(DetailPane.id)

    def _open_task(self, task_id: str) -> None:
        if view := self._ui.view:
            self.transcript.jump_to_task(task_id)
            self._detail.show_task(view, task_id)
            self.pane_layout.bring_up(DetailPane.id)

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
