"""The workbench's one screen, and where each of its keys goes."""

import time
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Static

from pilothouse.core.base.text import one_line
from pilothouse.tui.commands.completion import Completion
from pilothouse.tui.keymap import BY_NAME, Place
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

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.app import Workbench


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "PromptBox"

    def __init__(self, app: "Workbench", banner: str) -> None:
        super().__init__()
        self._workbench, self._banner = app, banner
        self.transcript = Transcript(app, self._open_call)
        self._output, self._detail = OutputLog(app, self._open_run), Detail(app)
        self._overview, self._child = Overview(app), ChildTranscript(app)
        self._fleet = FleetPane(app, self.open_child)
        panes = {
            "transcript": self.transcript,
            "plan": Checklist(app, self._open_task),
            "output": self._output,
            "detail": self._detail,
            "overview": self._overview,
            "agents": self._fleet,
            "child": self._child,
        }
        self.deck, self.prompt = PaneLayout(panes, app.copy), PromptBox(PromptHistory(app.launch))
        self.above_prompt = Lines(self._draw_above_prompt)
        self._completion = Completion(app, self.above_prompt.update)
        self._bars = [TitleBar(), *([ReplayBar(app.replay)] if app.replay else []), StatusBar()]
        self.followers: list[EventSubscriber] = [*panes.values(), *self._bars]
        self.last_key = 0.0

    def compose(self) -> ComposeResult:
        yield self._bars[0]
        if self._banner:
            yield Static(self._banner, id="banner", markup=False)
        yield self.deck
        yield self.above_prompt
        with Horizontal(id="entry", classes="hidden" if self._workbench.replay else ""):
            yield Static("›", id="caret")
            yield self.prompt
        yield from self._bars[1:]

    def tick(self) -> None:
        for follower in self.followers:
            follower.tick()

    def press(self, event: events.Key) -> None:
        app, deck = self._workbench, self.deck
        own: Place = "replay" if app.replay else "prompt"
        places: tuple[Place, ...] = ("pane", own, "anywhere") if deck.focused else (own, "anywhere")
        action = app.keymap.find(event.key, *places)
        character = event.character if event.is_printable and "alt+" not in event.key else None
        if not (self._search_takes(event.key, character) or self._completion.take(action)):
            if action not in ("previous", "next"):
                self.prompt.settle()
            if action:
                BY_NAME[action].run(app)
            elif character and not app.replay:
                if deck.focused:
                    deck.focus_pane(None)
                self.prompt.type(character)
            if character or action in ("erase", "new_line"):
                self.last_key = time.monotonic()
        self._completion.update()
        if action or deck.search:
            deck.paint()

    def paste(self, text: str) -> None:
        if search := self.deck.search:
            search.seek(search.query + one_line(text, 200))
        elif not self._workbench.replay:
            self.deck.focus_pane(None)
            self.prompt.paste(text)
            self.last_key = time.monotonic()
            self._completion.update()

    def send(self, *, later: bool = False) -> None:
        if (text := self.prompt.take()) is not None:
            self.last_key = 0.0
            self._workbench.submit(text, later=later)
            if text:
                self.prompt.sent.add(text)

    def step_up(self) -> None:
        link = self._workbench.link
        if link and not self.prompt.text and (link.view.queued or link.view.follow_ups):
            link.take_back()
        else:
            self.prompt.step(-1)

    def escape(self) -> None:
        went_back = self.deck.back()
        if link := self._workbench.link:
            link.settle() if went_back else link.escape()

    def choose(self, *, fold: bool = False) -> None:
        self.deck.current.choose_at(self.deck.current.cursor, fold=fold)

    def toggle_overview(self) -> None:
        self.deck.toggle("overview")
        if (link := self._workbench.link) and self.deck.arrangement.alone == "overview":
            link.find_changes("session", self._overview.take_changes)

    @property
    def open_agent(self) -> str | None:
        """The child whose transcript fills the screen, and who gets what is typed."""
        return self._child.agent if self.deck.arrangement.alone == "child" else None

    def open_child(self, name: str) -> None:
        if link := self._workbench.link:
            self._child.begin(name)
            link.watch_agent(name, self._child.take_past)
            self.deck.arrangement.alone = "child"
            self.deck.focus_pane(None)
            link.settle()

    def follow_the_work(self, event: "Event") -> None:
        """The pane under the plan shows the agents while they work, and else the output."""
        arrangement = self.deck.arrangement
        busy = self._workbench.view and (
            self._workbench.view.agents.unfinished or self._workbench.view.goal.is_open
        )
        if event.type in ("agent_queued", "goal_set") and arrangement.lower == "output":
            arrangement.lower = "agents"
        elif (
            event.type in ("output", "shell_started") and arrangement.lower == "agents" and not busy
        ):
            arrangement.lower = "output"
        else:
            return
        if self.deck.focused in ("output", "agents"):
            self.deck.focus_pane(arrangement.lower)
        self.deck.paint_soon()

    def _search_takes(self, key: str, character: str | None) -> bool:
        if (search := self.deck.search) is None:
            return False
        if character or key in ("backspace", "ctrl+u"):
            kept = search.query[:-1] if key == "backspace" else ""
            search.seek(search.query + character if character else kept)
        elif key in ("up", "down", "enter"):
            search.step({"up": -1, "down": 1}.get(key, search.onwards))
        else:
            return self._workbench.keymap.find(key, "anywhere") is None
        return True

    def _open_call(self, call: Call | CheckRun | OwnCommand) -> None:
        start = call.start
        source = getattr(start, "call_id", None) or getattr(start, "check", f"shell {start.id}")
        self._detail.show_call(call, self._output.runs.get(source))
        self.deck.bring_up("detail")

    def _open_run(self, run: Run) -> None:
        self._detail.show_run(run)
        self.deck.bring_up("detail")
        if self.deck.focused:
            self.deck.focus_pane("detail")

    def _open_task(self, id: str) -> None:
        if link := self._workbench.link:
            self.transcript.jump_to_task(id)
            link.find_changes(id, self._detail.show_task(link.view, id))
            self.deck.bring_up("detail")

    def _draw_above_prompt(self, width: int, palette: Palette) -> list[Line]:
        view, lines = self._workbench.view, []
        for label, texts in (
            ("At the next step", view.queued if view else ()),
            ("After this run", view.follow_ups if view else ()),
        ):
            if texts:
                said = span(" · ".join(map(one_line, texts)), palette.muted)
                lines.append(fit([span(f" ↳ {label}: ", palette.accent), said], width))
        return lines + self._completion.draw(width, palette)
