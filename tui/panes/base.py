"""What the panes and bars get from their session, and how they follow it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from pilothouse.tui.keymap import Keymap
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.commands import Command
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.state.view import SessionView


class ThemeAndKeys(Protocol):
    """The colours to draw in and the keys to name in hints. Either may change at any time."""

    @property
    def palette(self) -> Palette: ...

    @property
    def keymap(self) -> Keymap: ...


class Requester(Protocol):
    """`SessionUi.request`, for a pane that asks the engine for something."""

    def __call__(
        self,
        command: "Command",
        on_reply: Callable[[Any], object] | None = None,
        on_error: Callable[[str], object] | None = None,
    ) -> None: ...


class EventSubscriber:
    """A part of the screen that follows the session."""

    view: "SessionView | None" = None
    """Set for a pane or a bar once the engine is reached, and replaced at each reset."""

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        """Takes in an event that `view` already includes."""

    def tick(self) -> None:
        """Called several times a second during a turn, for clocks and spinners."""
