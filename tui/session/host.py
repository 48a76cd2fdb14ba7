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

    def switch_session(self, launch: Launch, notice: str) -> None:
        """Leaves the session that is shown for another."""

    def report_session_end(self, mode: str, problem: str) -> None:
        """Tells the host that the engine of the session in `mode` has ended, or cannot start."""
