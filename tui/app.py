"""The workbench: one window, and what its sessions share.

- The first frame needs only Textual. What needs pydantic or the protocol is imported after it.
- `session/switcher.py` has the open sessions, and decides which is shown.
- The theme, the keymap and the history of sent messages belong to the window.
"""

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final

from textual import events
from textual.screen import Screen

from pilothouse.core.base.errors import UserError
from pilothouse.core.settings.home import Home
from pilothouse.core.settings.launch import Launch
from pilothouse.themes.loader import Theme, load_theme
from pilothouse.tui.dialogs.base import deliver
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.prompt.history import PromptHistory
from pilothouse.tui.render.palette import Palette
from pilothouse.tui.session.host import Connect
from pilothouse.tui.session.open_session import OpenSession
from pilothouse.tui.session.switcher import FIRST_MODE, Switcher
from pilothouse.tui.session.waiting_count import WaitingCount
from pilothouse.tui.terminal.internals import (
    TakingOverApp,
    learn_alt_enter,
    learn_plain_pastes,
    resume_only_when_suspended,
    use_own_writer,
)
from pilothouse.tui.theming import to_textual_theme

if TYPE_CHECKING:
    from pilothouse.core.session.replay import Replay
    from pilothouse.tui.board.board import Board
    from pilothouse.tui.board.screen import BoardScreen

MakeCover = Callable[["Workbench"], Screen[Any]]

_SWITCH_PAUSE_SECONDS: Final = 0.005


def _is_slash_command(line: str) -> bool:
    from pilothouse.tui.commands.slash import COMMANDS  # Late, for a quick start.

    return line.partition(" ")[0].removeprefix("/").lower() in COMMANDS


class Workbench(TakingOverApp, inherit_bindings=False):
    """The Textual app. It is the `SessionHost` of every open session."""

    CSS_PATH = "workbench.tcss"
    TITLE = "pilothouse"
    DEFAULT_MODE = FIRST_MODE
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
        cover: MakeCover | None = None,
    ) -> None:
        """`opening` is a first message, and `banner` a line that stays under the title bar.

        With `cover` the window begins on that screen, with no session and no engine.
        """
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        learn_alt_enter()
        learn_plain_pastes(_is_slash_command)
        use_own_writer()
        resume_only_when_suspended()
        self.keymap = Keymap()
        self.prompt_history = PromptHistory(launch)
        self.banner = banner
        self.board: Board | None = None
        """Made when it is first shown."""
        self.began_with_board = False
        home = Home.find(launch.environ)
        self.switcher = Switcher(self, self, connect, home)
        self._waiting_count = WaitingCount(home, lambda: self.switcher.shown)
        self._apply_theme(self._usable_theme(theme))

        if cover:
            self.switcher.begin_with_cover(cover(self))
            return
        session = self.switcher.begin_with_session(launch, replay)
        if opening.strip():
            session.submit(opening)

    @property
    def session(self) -> OpenSession:
        """The session that is shown, or is under the cover. A window may begin with none."""
        assert self.switcher.current is not None
        return self.switcher.current

    @property
    def sessions(self) -> list[OpenSession]:
        return self.switcher.sessions

    @property
    def failure(self) -> UserError | None:
        """Why the workbench had to close."""
        return self.switcher.failure

    def on_mount(self) -> None:
        self.call_after_refresh(self.run_worker, self.switcher.run_first_session)
        self.call_after_refresh(self.run_worker, self._waiting_count.run)
        self.app_resume_signal.subscribe(self, lambda _: self._note_return())
        if not self.is_headless and threading.current_thread() is threading.main_thread():
            for signal_number in (signal.SIGHUP, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(signal_number, self.save_and_exit)

    async def on_unmount(self) -> None:
        await self.switcher.close()

    async def on_event(self, event: events.Event) -> None:
        session = self.switcher.shown
        if isinstance(event, events.Key | events.Paste) and not event.is_forwarded:
            self.app_focus = True
            if session:
                session.note_activity()
                is_handled = await session.keyboard.handle(event)
            else:
                is_handled = deliver(event, self.screen)
            if is_handled:
                return
        elif session and isinstance(event, events.AppFocus | events.MouseDown):
            session.note_activity()
        if isinstance(event, events.AppFocus):
            self._note_return()
        await super().on_event(event)

    def delay_update(self, delay: float = _SWITCH_PAUSE_SECONDS) -> None:
        """Textual calls this at each change of mode. Its own 50 ms would be most of a switch."""
        super().delay_update(delay)

    def _note_return(self) -> None:
        """In another window, an editor or a shell, the person may have changed files."""
        if session := self.switcher.shown:
            session.screen.changes.refresh_files()

    def use_theme(self, theme: Theme) -> None:
        theme = self._usable_theme(theme)
        if theme != self.palette.theme:
            self._apply_theme(theme)

    def show_session(self, launch: Launch) -> None:
        self.switcher.show(launch)

    def switch_session(self, launch: Launch, notice: str) -> None:
        self.switcher.replace(launch, notice)

    async def let_go_of(self, session_id: str) -> None:
        await self.switcher.let_go_of(session_id)

    def leave_cover(self) -> None:
        self.switcher.leave_cover()

    @property
    def has_session(self) -> bool:
        return self.switcher.current is not None

    def quit_from_cover(self) -> None:
        """A session that would lose something is shown instead, and asks."""
        view = self.session.view if self.has_session and not self.session.is_stopped else None
        if view and view.ready and view.ready.unsaved:
            self.leave_cover()
            self.session.run_command("quit")
        else:
            self.exit()

    def begin_with_board(
        self, launch: Launch, keys: Mapping[str, Sequence[str]], *, shows_all: bool
    ) -> "BoardScreen":
        """Returns the first screen of a window that has no session."""
        from pilothouse.tui.board.board import Board
        from pilothouse.tui.board.screen import BoardScreen

        self.keymap = Keymap(keys)
        self.began_with_board = True
        self.board = Board(self, launch, shows_all=shows_all)
        if self.keymap.problems:
            self.board.say(" ".join(self.keymap.problems), "warning")
        return BoardScreen(self, self.board)

    def show_board(self, launch: Launch) -> None:
        from pilothouse.tui.board.board import Board
        from pilothouse.tui.board.screen import BoardScreen

        self.board = self.board or Board(self, launch)
        if not self.began_with_board:
            self.board.use_launch(launch)
        if not self.board.shows_all and self._waiting_count.includes_any_outside(self.board.root):
            self.board.toggle_scope()  # The status bar has promised that this key shows them.
        self.switcher.show_cover(BoardScreen(self, self.board))

    def return_to_board(self, problem: str) -> None:
        if self.board:
            self.show_board(self.board.launch)
            self.board.keep_problem(problem)

    def recount_waiting(self) -> None:
        self._waiting_count.recount_soon()

    def report_session_end(self, mode: str, problem: str, *, was_idle: bool) -> None:
        self.switcher.note_end(mode, problem, was_idle=was_idle)

    def save_and_exit(self) -> None:
        """Whoever sent a signal may not wait for the screen to be taken down."""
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
