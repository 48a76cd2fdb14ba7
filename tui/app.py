"""The workbench. Its first frame needs only Textual; the session's code loads after it."""

import asyncio
import gc
import os
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Final, Protocol, runtime_checkable

from textual import events
from textual.app import App

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import counted
from pilothouse.core.settings.launch import Launch
from pilothouse.themes.loader import Theme, load_theme
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.panes.layout import PaneLayout
from pilothouse.tui.panes.transcript import Transcript
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.session.screen import MainScreen
from pilothouse.tui.terminal import desktop
from pilothouse.tui.terminal.internals import learn_alt_enter
from pilothouse.tui.theming import for_textual

if TYPE_CHECKING:
    from pilothouse.core.protocol.commands import Command
    from pilothouse.core.protocol.connection import Connection
    from pilothouse.core.session.replay import Replay
    from pilothouse.tui.session.controller import SessionController
    from pilothouse.tui.state.view import SessionView

TICK: Final = 0.25
QUIT_WINDOW: Final = 2.0
Connect = Callable[[Launch], Awaitable["Connection"]]


@runtime_checkable
class TakesKeys(Protocol):
    """A screen that gets keys at once. Through Textual's bindings, quick ones swap places."""

    def press(self, event: events.Key) -> None: ...

    def paste(self, text: str) -> None: ...


class Workbench(App[str], inherit_bindings=False):
    CSS_PATH = "workbench.tcss"
    TITLE = "pilothouse"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    palette: Palette
    main: MainScreen
    transcript: Transcript
    prompt: PromptBox
    deck: PaneLayout
    replay: "Replay | None"

    def __init__(
        self,
        launch: Launch,
        connect: Connect,
        theme: Theme,
        *,
        opening: str = "",
        banner: str = "",
        replay: "Replay | None" = None,
    ) -> None:
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        learn_alt_enter()
        self.launch, self.replay, self.keymap = launch, replay, Keymap()
        self.link: SessionController | None = None
        self.early_messages = [opening] if opening.strip() else []
        self.failure: UserError | None = None
        self._connect, self._last_cancel = connect, 0.0
        self.use_theme(theme)
        self.main = main = MainScreen(self, banner)
        self.transcript, self.prompt, self.deck = main.transcript, main.prompt, main.deck

    @property
    def view(self) -> "SessionView | None":
        return self.link.view if self.link else None

    @property
    def unsent_text(self) -> str:
        return "\n".join([*self.early_messages, self.prompt.message]).strip()

    def get_default_screen(self) -> MainScreen:
        return self.main

    def use_theme(self, theme: Theme) -> None:
        theme = load_theme("terminal") if self.no_color else theme
        if not hasattr(self, "palette") or theme != self.palette.theme:
            self.palette = Palette(theme)
            self.register_theme(converted := for_textual(theme))
            self.theme = converted.name

    def on_mount(self) -> None:
        self._clock = self.set_interval(TICK, self.main.tick, pause=True)
        self.call_after_refresh(self.open, self.launch)
        if not self.is_headless and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGHUP, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, self.exit)

    async def on_unmount(self) -> None:
        if self.link:
            await self.link.close()

    async def on_event(self, event: events.Event) -> None:
        typed = isinstance(event, events.Key | events.Paste) and not event.is_forwarded
        if self.link and (typed or isinstance(event, events.AppFocus | events.MouseDown)):
            self.link.attention.noticed(self.link.view)
        if typed and isinstance(event, events.Key) and self._dialog_yields(event.key):
            return
        if typed and isinstance(screen := self.screen, TakesKeys):
            self.app_focus = True
            screen.press(event) if isinstance(event, events.Key) else screen.paste(
                getattr(event, "text", "")
            )
        else:
            await super().on_event(event)

    def _dialog_yields(self, key: str) -> bool:
        """A dialog takes every key but the one that quits. A question steps aside for a pane."""
        if self.screen is self.main:
            return False
        if (action := self.keymap.find(key, "anywhere")) == "quit":
            self.cancel()
        elif self.link and action in ("plan", "output", "agents", "overview", "search", "details"):
            self.link.asker.set_aside()
            self.link.settle()
        return action == "quit"

    def open(self, launch: Launch, notice: str = "") -> None:
        """Leaves the present session, if there is one, for another."""
        self.run_worker(self._follow(launch, notice))

    async def _follow(self, launch: Launch, notice: str) -> None:
        began = time.time()
        try:
            connection = await self._connect(launch)
        except UserError as error:
            self.transcript.notify_here(str(error), "error") if self.link else self.fail(error)
            return
        from pilothouse.tui.session.controller import SessionController

        if old := self.link:
            self.run_worker(old.close())
        self.link = SessionController(self, connection, notice, began - 1, first=old is None)
        if not self.is_headless:
            gc.freeze()  # All that exists now lives to the end, so collections can skip it.
        await self.link.follow()

    def fail(self, error: UserError) -> None:
        self.failure = error
        self.exit()

    def send(self, command: "Command") -> None:
        assert self.link is not None
        self.link.connection.send(command)

    def submit(self, text: str, *, later: bool = False) -> None:
        if self.link and self.link.begun:
            self.link.submit(text, later=later)
        elif text:
            self.early_messages.append(text)

    def run_command(self, name: str) -> None:
        if self.link and self.link.begun:
            self.link.run_command(name)

    def keep_time(self, working: bool) -> None:
        """An idle screen has no timer running."""
        self._clock.resume() if working or self.replay else self._clock.pause()

    def copy(self, text: str) -> None:
        if text:
            desktop.copy(self, text)
            self.notify(f"Copied {counted(text.count(chr(10)) + 1, 'line')}.", timeout=1.5)

    def cancel(self) -> None:
        if time.monotonic() - self._last_cancel < QUIT_WINDOW:
            self.clear_notifications()
            self.link.leave() if self.link else self.exit()
            return
        self._last_cancel = time.monotonic()
        if self.screen is self.main:
            self.prompt.clear()  # Undo brings it back.
        key, working = self.keymap.label, self.view and self.view.working
        stop = f"{key('escape')} interrupts. " if working else ""
        self.notify(f"{stop}Press {key('quit')} again to quit.", timeout=QUIT_WINDOW)
