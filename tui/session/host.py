"""What an open session needs from the workbench around it."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Protocol

from pilothouse.core.settings.launch import Launch
from pilothouse.themes.loader import Theme
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.prompt.history import PromptHistory
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Connection

Connect = Callable[[Launch], Awaitable["Connection"]]
"""Finds or starts the engine for a launch. Raises `UserError`."""


class SessionHost(Protocol):
    """What all the sessions in a window share. `Workbench` implements it."""

    palette: Palette
    keymap: Keymap
    prompt_history: PromptHistory
    banner: str

    def use_theme(self, theme: Theme) -> None: ...

    def show_session(self, launch: Launch) -> None:
        """Shows a session, and keeps the one that is left as it is."""

    def switch_session(self, launch: Launch, notice: str) -> None:
        """Closes the session that is shown, and shows another in its place."""

    async def let_go_of(self, session_id: str) -> None:
        """Closes that session, if it is open out of sight, and waits for an idle engine to end."""

    def show_board(self, launch: Launch) -> None:
        """Shows the board. Its new runs get `launch`, unless the window began on the board."""

    def return_to_board(self, problem: str) -> None:
        """Shows the board again, because the session that was chosen there cannot be opened."""

    def recount_waiting(self) -> None:
        """Has the status bar's count of the other sessions that wait brought up to date."""

    def report_session_end(self, mode: str, problem: str, *, was_idle: bool) -> None:
        """Tells the host that the engine of the session in `mode` has ended."""
