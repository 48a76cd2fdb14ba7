"""Carries commands to the engine, and its events to the panes and dialogs."""

import asyncio
import gc
import os
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.base import Ticketed
from pilothouse.core.protocol.connection import Connection, Event
from pilothouse.core.protocol.live import AgentEvents, DiffShown, Ready, Reset
from pilothouse.core.settings.home import Home
from pilothouse.themes.loader import load_theme
from pilothouse.tui.dialogs.presenter import QuestionPresenter
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.prompt.box import IDLE
from pilothouse.tui.session.notifications import Notifications
from pilothouse.tui.state.view import SessionView

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench

_NEXT_MODE: Final = {"agent": "plan", "plan": "ask", "ask": "agent"}
DOUBLE_PRESS: Final = 0.6
_BREATH: Final = 0.01
"""A backlog of events lets the keyboard in this often."""


class SessionController:
    def __init__(
        self, app: "Workbench", connection: Connection, notice: str, since: float, *, first: bool
    ) -> None:
        self.connection, self._app, self._notice, self._first = connection, app, notice, first
        self.asker, self.attention = QuestionPresenter(app), Notifications(app)
        self.begun = self.stopped = self._closed = False
        self.view = SessionView()
        self._last_escape = 0.0
        self._returned: tuple[str, ...] = ()
        self._awaited: dict[int, Callable[[Any], None]] = {}
        self._watched, self._since = True, since
        """Text that was handed back before this time has been in a prompt already."""
        self._take(Reset())

    async def follow(self) -> None:
        breathed = time.monotonic()
        async for event in self.connection.events():
            if not self._closed:
                self._take(event)
            if time.monotonic() - breathed > _BREATH:
                await asyncio.sleep(
                    0.001
                )  # A key takes many turns of the loop to reach the screen.
                breathed = time.monotonic()

    async def close(self) -> None:
        self._closed = True
        gc.enable()
        await self.connection.close()

    def _take(self, event: Event) -> None:
        app, followers = self._app, self._app.main.followers
        if event.type == "reset":
            self.view = SessionView(clock=app.replay.now if app.replay else None)
            app.deck.loading = True
            gc.disable()  # What the past is folded into stays, so collecting meanwhile is waste.
            app.deck.end_search()
            for follower in followers:
                follower.view = self.view
        view = self.view
        view.apply(event)
        for follower in followers:
            follower.show(event, view)
        app.main.follow_the_work(event)
        if event.type in ("delta", "output", "agent_progress"):
            return
        self.attention.show(event, view)
        self.asker.show(event)
        if isinstance(event, Ticketed) and (then := self._awaited.pop(event.ticket, None)):  # noqa: SIM102
            if event.type != "command_handled":
                then(event)
        match event.type:
            case "ready":
                app.deck.loading = False
                gc.enable()
                app.deck.paint_soon()
                if event.settled and not self.begun:
                    self.begun = True
                    self._begin(event)
            case "turn_started" | "user_message":
                self._returned = ()
            case "presence":
                self._watched = event.watched
                self._returned = () if event.watched else self._returned
            case "messages_returned" if view.ready or event.at > self._since or not self._watched:
                self._returned, self._since = event.texts, event.at
            case "closed":
                self.stopped = True
                app.fail(UserError(event.problem)) if event.problem else app.exit()
        if view.ready:
            self.settle()

    def settle(self) -> None:
        app, key = self._app, self._app.keymap.label
        app.keep_time(self.view.working)
        app.main.above_prompt.update()
        if app.replay:
            return
        if self._returned:
            app.prompt.restore("\n".join(self._returned))
            self._returned = ()
        self.asker.update()
        steer = f"Steer the run · {key('follow_up')} queues · {key('escape')} interrupts"
        app.prompt.placeholder = steer if self.view.working else IDLE
        if child := app.main.open_agent:
            app.prompt.placeholder = f"Write to {child} · {key('escape')} goes back"
        if self.asker.is_aside:
            app.prompt.placeholder = f"A question waits: {key('send')} shows it"

    def _begin(self, ready: Ready) -> None:
        app = self._app
        app.keymap = Keymap(ready.keys)
        problems = app.keymap.problems
        try:
            if self._first and "theme" not in app.launch.options:
                app.use_theme(load_theme(ready.theme, Home.find(app.launch.environ).themes))
        except UserError as error:
            problems.append(str(error))
        for problem in problems:
            app.transcript.notify_here(problem, "warning")
        if self._notice:
            app.transcript.notify_here(self._notice)
        early, app.early_messages = app.early_messages, []
        if ready.model is None and not app.replay:
            for text in reversed(early):
                app.prompt.restore(text)
            self.run_command("model")
            return
        if self.view.plan_state.draft and not (early or self.view.working):
            self.connection.send(commands.Submit())
        for text in early:
            self.submit(text)

    def ask(
        self,
        request: commands.Command,
        then: Callable[[Any], None],
    ) -> None:
        self._awaited[ticket := int.from_bytes(os.urandom(6))] = then
        self.connection.send(request.model_copy(update={"ticket": ticket}))

    def find_files(self, query: str, then: Callable[[Sequence[str]], None]) -> None:
        self.ask(commands.FindFiles(query=query), lambda found: then(found.paths))

    def find_changes(self, scope: str, then: Callable[[DiffShown], None]) -> None:
        self.ask(commands.ShowDiff(scope=scope), then)

    def watch_agent(self, name: str, then: Callable[[AgentEvents], None]) -> None:
        self.ask(commands.DirectAgent(agent=name, action="watch"), then)

    def submit(self, text: str, *, later: bool = False) -> None:
        if (child := self._app.main.open_agent) and text and text[0] not in "/!":
            at_work = child in self.view.agents.unfinished
            self.connection.send(
                commands.DirectAgent(
                    agent=child, action="steer" if at_work else "resume", text=text
                )
            )
            return
        if text:
            self._app.transcript.jump(None)
            self._app.deck.unzoom()
        if not text:
            self.asker.bring_back()
            self.settle()
        elif text.startswith("!") and text[1:].strip():
            self.connection.send(commands.RunShell(command=text[1:].strip()))
        elif not text.startswith("/") or (later and self._is_own_command(text)):
            self.connection.send(commands.Submit(text=text, follow_up=later))
        elif not self._obeyed(text):
            self._app.prompt.restore(text)

    def run_command(self, name: str) -> None:
        self._obeyed(f"/{name}")

    def _is_own_command(self, text: str) -> bool:
        from pilothouse.tui.commands.slash import COMMANDS

        name = text.split()[0][1:]
        return bool(self.view.ready and name in self.view.ready.commands and name not in COMMANDS)

    def _obeyed(self, text: str) -> bool:
        from pilothouse.tui.commands.slash import run_typed

        try:
            run_typed(self._app, text)
        except UserError as error:
            self._app.transcript.notify_here(str(error), "error")
            return False
        return True

    def interrupt(self) -> None:
        self.connection.send(commands.Interrupt())

    def take_back(self) -> None:
        self.connection.send(commands.TakeBack())

    def escape(self) -> None:
        """Twice in a row, with nothing to interrupt, it rewinds."""
        idle = not (self.view.working or self.view.question or self._app.replay)
        if idle and time.monotonic() - self._last_escape < DOUBLE_PRESS and self.view.prompts:
            self.run_command("rewind")
        else:
            self.interrupt()
        self._last_escape = time.monotonic() if idle else 0.0

    def next_mode(self) -> None:
        self.connection.send(commands.SetMode.model_validate({"mode": _NEXT_MODE[self.view.mode]}))

    def leave(self) -> None:
        from pilothouse.tui.dialogs.quit import leave

        leave(self._app, self)
