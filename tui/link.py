"""Carries commands to the engine, and its events to the panes and dialogs."""

import asyncio
import time
from typing import TYPE_CHECKING, Final

from pilothouse.core.errors import UserError
from pilothouse.core.protocol.commands import Interrupt, SetMode, Submit
from pilothouse.core.protocol.connection import Connection, Event
from pilothouse.core.protocol.live import Ready
from pilothouse.themes.loader import load_theme
from pilothouse.tui.commands.slash import run_typed
from pilothouse.tui.dialogs.asker import Asker
from pilothouse.tui.dialogs.plan_review import Desk
from pilothouse.tui.dialogs.setup import SetupDialog
from pilothouse.tui.panes.base import Pane
from pilothouse.tui.view import SessionView

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench

_NEXT_MODE: Final = {"agent": "plan", "plan": "ask", "ask": "agent"}
DOUBLE_PRESS: Final = 0.6
_EVENTS_BETWEEN_BREATHS: Final = 200


class Link:
    def __init__(self, app: "Workbench", connection: Connection) -> None:
        self.connection, self.view = connection, SessionView()
        self._app, self._asker = app, Asker(app)
        self._panes = list(app.main.query(Pane))
        self.begun = False
        self._last_escape = 0.0
        self._returned: tuple[str, ...] = ()
        for pane in self._panes:
            pane.view = self.view

    async def follow(self) -> None:
        count = 0
        async for event in self.connection.events():
            self._take(event)
            if (count := count + 1) % _EVENTS_BETWEEN_BREATHS == 0:
                await asyncio.sleep(0)  # A backlog must not hold up the keyboard.

    def _take(self, event: Event) -> None:
        if event.type == "reset":
            self.view = SessionView()
            for pane in self._panes:
                pane.view = self.view
        app, view = self._app, self.view
        view.apply(event)
        for pane in self._panes:
            pane.show(event, view)
        app.prompt.show(event, view)
        match event.type:
            case "ready" if event.settled and not self.begun:
                self.begun = True
                self._begin(event)
            case "turn_started":
                self._returned = ()
            case "plan_approved":
                self._asker.desk = Desk()
            case "draft_closed" if event.outcome != "critiqued":
                self._asker.desk.comments.clear()
            case "messages_returned":
                self._returned = event.texts
            case "models_listed" if isinstance(app.screen, SetupDialog):
                app.screen.show_models(event)
        if view.ready and event.type not in ("delta", "output"):
            if self._returned:
                app.prompt.restore("\n".join(self._returned))
                self._returned = ()
            self._asker.update()
            app.keep_time(view.working)

    def _begin(self, ready: Ready) -> None:
        app = self._app
        try:
            app.use_theme(load_theme(ready.theme))
        except UserError as error:
            app.transcript.notify_here(str(error), "warning")
        early, app.early_messages = app.early_messages, []
        if ready.model is None:
            for text in reversed(early):
                app.prompt.restore(text)
            app.choose_model()
            return
        if self.view.board.draft and not early:
            self.connection.send(Submit())
        for text in early:
            self.submit(text)

    def tick(self) -> None:
        for pane in self._panes:
            pane.tick()

    def submit(self, text: str) -> None:
        app = self._app
        try:
            run_typed(app, text)
        except UserError as error:
            app.transcript.notify_here(str(error), "error")
            app.prompt.restore(text)
        app.transcript.jump(None)

    def interrupt(self) -> None:
        self.connection.send(Interrupt())

    def escape(self) -> None:
        """Twice in a row, with nothing to interrupt, it rewinds."""
        idle = not (self.view.working or self.view.question)
        if idle and time.monotonic() - self._last_escape < DOUBLE_PRESS and self.view.prompts:
            self.submit("/rewind")
        else:
            self.interrupt()
        self._last_escape = time.monotonic() if idle else 0.0

    def next_mode(self) -> None:
        self.connection.send(SetMode.model_validate({"mode": _NEXT_MODE[self.view.mode]}))
