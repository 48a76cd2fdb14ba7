"""The workbench. Its first frame needs only Textual; the session's code loads after it."""

import asyncio
import gc
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Final

from textual.app import App
from textual.binding import Binding

from pilothouse.core.errors import UserError
from pilothouse.themes.loader import Theme
from pilothouse.tui.main_screen import MainScreen
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.theming import for_textual

if TYPE_CHECKING:
    from pilothouse.core.protocol.commands import Command
    from pilothouse.core.protocol.connection import Connection
    from pilothouse.tui.link import Link
    from pilothouse.tui.view import SessionView

TICK: Final = 0.25
QUIT_WINDOW: Final = 2.0


class Workbench(App[str]):
    CSS_PATH = "workbench.tcss"
    TITLE = "pilothouse"
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    BINDINGS = [
        Binding("escape", "escape", "Interrupt; twice, when idle, rewinds"),
        Binding("shift+tab", "next_mode", "Change the mode", priority=True),
        Binding("ctrl+t", "pane('plan')", "Show or hide the plan", priority=True),
        Binding("ctrl+o", "pane('output')", "Show or hide the output", priority=True),
        Binding("f2", "details", "Open or fold thinking, diffs and results"),
        Binding("pageup", "page(-1)", "Scroll up", priority=True),
        Binding("pagedown", "page(1)", "Scroll down", priority=True),
        Binding("ctrl+end", "latest", "Scroll to the latest", priority=True),
        Binding("ctrl+c", "cancel", "Clear the prompt or interrupt; twice quits", priority=True),
    ]

    def __init__(
        self,
        connect: Callable[[], Awaitable["Connection"]],
        theme: Theme,
        *,
        opening: str = "",
        banner: str = "",
    ) -> None:
        super().__init__()
        self.main = MainScreen(banner)
        self.transcript, self.prompt = self.main.transcript, self.main.prompt
        self.early_messages = [opening] if opening.strip() else []
        self.failure: UserError | None = None
        self._connect = connect
        self._link: Link | None = None
        self._last_cancel = 0.0
        self.use_theme(theme)

    @property
    def view(self) -> "SessionView | None":
        return self._link.view if self._link else None

    @property
    def unsent_text(self) -> str:
        return "\n".join([*self.early_messages, self.prompt.text]).strip()

    def get_default_screen(self) -> MainScreen:
        return self.main

    def use_theme(self, theme: Theme) -> None:
        self.palette = Palette(theme)
        self.register_theme(converted := for_textual(theme))
        self.theme = converted.name

    def on_mount(self) -> None:
        self._clock = self.set_interval(TICK, self._tick, pause=True)
        self.call_after_refresh(lambda: self.run_worker(self._follow()))
        if not self.is_headless and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGHUP, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, self.exit)

    async def _follow(self) -> None:
        try:
            connection = await self._connect()
        except UserError as error:
            self.failure = error
            self.exit()
            return
        from pilothouse.tui.link import Link

        self._link = Link(self, connection)
        if not self.is_headless:
            gc.freeze()  # All that exists now lives to the end, so collections can skip it.
        await self._link.follow()

    async def on_unmount(self) -> None:
        if self._link:
            await self._link.connection.close()

    def send(self, command: "Command") -> None:
        assert self._link is not None
        self._link.connection.send(command)

    def keep_time(self, working: bool) -> None:
        """An idle screen has no timer running."""
        self._clock.resume() if working else self._clock.pause()

    def _tick(self) -> None:
        if self._link:
            self._link.tick()

    def choose_model(self) -> None:
        from pilothouse.tui.dialogs.setup import SetupDialog

        if self.view and self.view.ready:
            dialog = SetupDialog(self.view.ready, self.send)
            self.push_screen(dialog, lambda result: self.exit(result) if result else None)

    def on_prompt_box_submitted(self, message: PromptBox.Submitted) -> None:
        if self._link and self._link.begun:
            self._link.submit(message.text)
        else:
            self.early_messages.append(message.text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.screen is self.main or action not in ("page", "latest", "next_mode", "pane")

    def action_interrupt(self) -> None:
        if self._link:
            self._link.interrupt()

    def action_escape(self) -> None:
        if self._link:
            self._link.escape()

    def action_next_mode(self) -> None:
        if self._link:
            self._link.next_mode()

    def action_pane(self, name: str) -> None:
        self.main.toggle_pane(name)

    def action_details(self) -> None:
        self.transcript.toggle_details()

    def action_page(self, pages: int) -> None:
        self.main.scrolled_pane.scroll_pages(pages)

    def action_latest(self) -> None:
        self.transcript.jump(None)

    def action_cancel(self) -> None:
        if time.monotonic() - self._last_cancel < QUIT_WINDOW:
            self.exit()
            return
        self._last_cancel = time.monotonic()
        if self.prompt.text and self.screen is self.main:
            self.prompt.clear()  # Ctrl+Z brings it back.
        else:
            self.action_interrupt()
        self.notify("Press Ctrl+C again to quit.", timeout=QUIT_WINDOW)
