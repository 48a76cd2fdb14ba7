"""The workbench: one window, and the sessions that are open in it.

- The first frame needs only Textual. What needs pydantic or the protocol is imported after it.
- Each open session is one of Textual's modes: a stack of its own, with the session's screen at the
  bottom and its dialogs on top. Closing a session removes the whole stack.
- Exactly one session is shown, and it gets every key.
- A session that replaces another is shown at once, so all that is typed from then on is its own.
  The other stays open until the new engine is reached, and comes back if that fails.
- The theme, the keymap and the history of sent messages belong to the window.
"""

import asyncio
import gc
import os
import signal
import threading
from collections.abc import Awaitable
from itertools import count
from typing import TYPE_CHECKING, Final

from textual import events

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.launch import Launch
from pilothouse.themes.loader import Theme, load_theme
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.prompt.history import PromptHistory
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.session.host import Connect
from pilothouse.tui.session.open_session import OpenSession
from pilothouse.tui.terminal.internals import CrashKeepingApp, learn_alt_enter
from pilothouse.tui.theming import to_textual_theme

if TYPE_CHECKING:
    from pilothouse.core.session.replay import Replay

_FIRST_MODE: Final = "session-1"


class Workbench(CrashKeepingApp, inherit_bindings=False):
    """The Textual app. It is the `SessionHost` of every open session."""

    CSS_PATH = "workbench.tcss"
    TITLE = "pilothouse"
    DEFAULT_MODE = _FIRST_MODE
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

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
        """`opening` is a first message, and `banner` a line that stays under the title bar."""
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        learn_alt_enter()
        self.keymap = Keymap()
        self.prompt_history = PromptHistory(launch)
        self.banner = banner
        self.failure: UserError | None = None
        """Why the workbench had to close."""
        self.sessions: list[OpenSession] = []
        self._connect = connect
        self._later_modes = (f"session-{number}" for number in count(2))
        self._apply_theme(self._usable_theme(theme))

        self.session = OpenSession(self, _FIRST_MODE, launch, replay=replay, is_first=True)
        """The session that is shown."""
        self._add_session(self.session)
        if opening.strip():
            self.session.submit(opening)

    def on_mount(self) -> None:
        self.call_after_refresh(self.run_worker, self._run_first_session)
        self.app_resume_signal.subscribe(self, lambda _: self._note_return())
        if not self.is_headless and threading.current_thread() is threading.main_thread():
            for signal_number in (signal.SIGHUP, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(signal_number, self._save_and_exit)

    async def on_unmount(self) -> None:
        await asyncio.gather(*(session.close() for session in self.sessions))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.app_focus = True
            self.session.note_activity()
            if await self.session.keyboard.handle(event):
                return
        elif isinstance(event, events.AppFocus | events.MouseDown):
            self.session.note_activity()
        if isinstance(event, events.AppFocus):
            self._note_return()
        await super().on_event(event)

    def _note_return(self) -> None:
        """In another window, an editor or a shell, the person may have changed files."""
        self.session.screen.changes.refresh_files()

    def use_theme(self, theme: Theme) -> None:
        theme = self._usable_theme(theme)
        if theme != self.palette.theme:
            self._apply_theme(theme)

    def switch_session(self, launch: Launch, notice: str) -> None:
        previous = self.session
        session = OpenSession(self, next(self._later_modes), launch, notice=notice)
        session.take_over_from(previous)
        self._add_session(session)
        mounting = self._show_session(session)
        self.run_worker(self._connect_next_session(session, previous, mounting))

    def report_session_end(self, mode: str, problem: str) -> None:
        if mode == self.session.mode:
            self.failure = UserError(problem) if problem else None
            self.exit()

    def _save_and_exit(self) -> None:
        """Whoever sent the signal may not wait for the screen to be taken down."""
        for session in self.sessions:
            session.keeper.save_now()
        self.exit()

    def _usable_theme(self, theme: Theme) -> Theme:
        return load_theme("terminal") if self.no_color else theme

    def _apply_theme(self, theme: Theme) -> None:
        self.palette = Palette(theme)
        textual_theme = to_textual_theme(theme)
        self.register_theme(textual_theme)
        self.theme = textual_theme.name

    def _add_session(self, session: OpenSession) -> None:
        self.sessions.append(session)
        self.add_mode(session.mode, lambda: session.screen)

    def _show_session(self, session: OpenSession) -> Awaitable[None]:
        """Takes effect at once. The result can be awaited until the screen is mounted."""
        self.session = session
        mounting = self.switch_mode(session.mode)
        session.refresh()
        return mounting

    async def _run_first_session(self) -> None:
        session = self.session
        try:
            await session.connect(self._connect)
        except UserError as error:
            self.report_session_end(session.mode, str(error))
            return
        if not self.is_headless:
            gc.freeze()  # Nearly all that exists now lives to the end, so collections can skip it.
        await session.follow_events()

    async def _connect_next_session(
        self, session: OpenSession, previous: OpenSession, mounting: Awaitable[None]
    ) -> None:
        await mounting
        try:
            await session.connect(self._connect)
        except UserError as error:
            self._return_to(previous, str(error))
            self._discard_session(session)
            return
        self._discard_session(previous)
        # In a worker of its own, or this one would hold on to `previous` for as long as it ran.
        self.run_worker(session.follow_events())

    def _return_to(self, previous: OpenSession, problem: str) -> None:
        """Goes back to the session that was left, because the next could not be opened."""
        previous.prompt.take_draft_from(self.session.prompt)
        self._show_session(previous)
        previous.transcript.add_notice(problem, "error")
        if previous.is_stopped:
            self.report_session_end(previous.mode, problem)

    def _discard_session(self, session: OpenSession) -> None:
        """Closes a session that is not shown. What it had not sent goes to the one that is."""
        session.hand_over_to(self.session)
        self.sessions.remove(session)
        self.run_worker(self._close_session(session))

    async def _close_session(self, session: OpenSession) -> None:
        await session.close()
        if not self.is_running:
            return  # Textual is going through its modes to close them, so none may be removed.
        await self.remove_mode(session.mode)
        # Textual keeps its first screen for good, and `gc.freeze` keeps what it has frozen.
        session.transcript.clear()
