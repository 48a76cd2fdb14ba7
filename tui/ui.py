"""What slash commands, key actions and dialogs can do with an open session.

They get a `SessionUi`, never the app, so each acts on its own session however many are open.
`session/open_session.py` implements it.
"""

from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, Final, Protocol

from textual import events
from textual.screen import Screen

from pilothouse.core.settings.launch import Launch
from pilothouse.themes.loader import Theme
from pilothouse.tui.keymap import Keymap
from pilothouse.tui.panes.layout import PaneLayout
from pilothouse.tui.panes.transcript import Transcript
from pilothouse.tui.prompt.box import PromptBox
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.commands import Command
    from pilothouse.core.session.replay import Replay
    from pilothouse.tui.state.view import SessionView

SHOW_DEMO: Final = "demo"
"""The result of a workbench that closes because the person wants to watch the demo."""


class QuestionUi(Protocol):
    """The part of `SessionUi` that a question's dialog needs. The board has one too."""

    @property
    def view(self) -> "SessionView | None": ...

    @property
    def prompt(self) -> PromptBox: ...

    @property
    def keymap(self) -> Keymap: ...

    @property
    def palette(self) -> Palette: ...

    def send(self, command: "Command", *, typed: str = "") -> None: ...

    async def press(self, event: events.Key) -> None: ...


class SessionUi(Protocol):
    """One open session, as the person's commands see it."""

    launch: Launch
    replay: "Replay | None"
    """Set if the session is a recording, which takes no commands."""

    # The engine.

    @property
    def view(self) -> "SessionView | None":
        """The session's state. None until its engine is reached."""

    @property
    def outlives_us(self) -> bool:
        """Whether a run goes on after the workbench has left the session."""

    def send(self, command: "Command", *, typed: str = "") -> None:
        """Sends a command. If it fails, the engine's notice shows in the transcript.

        `typed` is what the person wrote for it. That comes back to the prompt if the log never
        gets it. Text from the prompt itself is followed without being named here.
        """

    def request(
        self,
        command: "Command",
        on_reply: Callable[[Any], object] | None = None,
        on_error: Callable[[str], object] | None = None,
    ) -> None:
        """Sends a command with a ticket, and follows what becomes of it.

        `on_reply` gets the event that the command asks for, such as a diff. `on_error` gets the
        reason if the command fails, which the transcript shows in any case.
        """

    # Input.

    def submit(self, text: str, *, follow_up: bool = False) -> None:
        """Acts on text as if the person had sent it from the prompt."""

    def run_command(self, command_line: str) -> None:
        """Runs a slash command, written without its slash."""

    def run_action(self, name: str) -> None:
        """Runs an action of the keymap."""

    async def press(self, event: events.Key) -> None:
        """Acts on a key as if no dialog were open."""

    # The screen.

    @property
    def prompt(self) -> PromptBox: ...

    @property
    def transcript(self) -> Transcript: ...

    @property
    def layout(self) -> PaneLayout: ...

    @property
    def is_shown(self) -> bool:
        """Whether this is the session on the screen."""

    @property
    def watched_agent(self) -> str | None:
        """The sub-agent whose transcript fills the screen. It gets the messages that are sent."""

    def watch_agent(self, name: str) -> None: ...

    def refresh(self) -> None:
        """Brings the prompt's hint and the question's dialog up to date."""

    # Dialogs.

    @property
    def top_dialog(self) -> Screen[Any] | None:
        """The dialog that has the keys, if there is one."""

    def show_dialog(
        self, dialog: Screen[Any], on_close: Callable[[Any], None] | None = None
    ) -> None:
        """Opens a dialog, which goes when the session does. `on_close` gets its result."""

    def set_question_aside(self) -> None:
        """Hides the engine's question, so that the person can look at the panes first."""

    def bring_question_back(self) -> None: ...

    # The window, which all sessions share.

    @property
    def keymap(self) -> Keymap: ...

    @property
    def palette(self) -> Palette: ...

    @property
    def has_colour(self) -> bool:
        """False if `NO_COLOR` is set."""

    def use_theme(self, theme: Theme) -> None: ...

    def copy(self, text: str) -> None:
        """Puts text on the clipboard, and says so."""

    def run_in_background(self, work: Coroutine[Any, Any, None]) -> None:
        """Starts work that outlasts the command, and at most lasts as long as the window."""

    def show_toast(self, text: str, seconds: float) -> None: ...

    def clear_toasts(self) -> None: ...

    def show_board(self, launch: Launch) -> None:
        """Shows the board in place of this session. `launch` is for the runs that it starts."""

    def show_session(self, launch: Launch) -> None:
        """Shows another session. This one keeps its draft, its scroll position and its jobs."""

    def switch_session(self, launch: Launch, notice: str = "") -> None:
        """Closes this session for another, which gets its draft, and `notice` in its transcript."""

    async def let_go_of(self, session_id: str) -> None:
        """Closes that session, if it is open out of sight, and waits for an idle engine to end."""

    def suspend(self) -> None:
        """Hands the terminal back to the shell, and returns after `fg`."""

    def exit(self, result: str | None = None) -> None:
        """Closes the workbench. A run goes on if it can."""

    def stop_run_and_exit(self) -> None: ...
