"""What a pane is."""

from typing import ClassVar, Final

from pilothouse.tui.panes.base import EventSubscriber
from pilothouse.tui.panes.line_view import LineView
from pilothouse.tui.render.lines import Line

STREAM_EVENTS: Final = ("delta", "output", "agent_progress")
"""The events that may come many times a second."""
_HEADING_AND_GAP_ROWS: Final = 2


class Pane(LineView, EventSubscriber):
    """A scrolling view of one side of a session, which `PaneLayout` places by its `id`."""

    id: ClassVar[str]
    title: str
    """The label of its tab."""
    key_action: ClassVar[str | None] = None
    """The action in the keymap whose key shows or hides it."""
    is_temporary: ClassVar[bool] = False
    """Whether Esc closes it, and gives its place back to the pane that usually has it."""
    takes_keys: ClassVar[bool] = False
    """Whether it gets the keys as soon as its own key has brought it into view."""
    takes_mouse: ClassVar[bool] = False
    """Whether the button goes to `press_mouse` and `drag_mouse`, and does not select text."""

    def hint(self, width: int) -> Line | None:
        """Returns its own text for the rule under the panes, if the usual one does not fit it."""
        return None

    def press_mouse(self, x: int, y: int) -> None:
        """Here and below, cells are counted from the start of the first row under the heading."""

    def drag_mouse(self, x: int, y: int) -> None:
        """Called as the pointer moves with the button held."""

    def turn_wheel(self, x: int, y: int, lines: int) -> None:
        self.scroll_lines(lines)

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing to say yet. Its room then goes to the other panes."""
        return False

    @property
    def needs_height(self) -> bool:
        """Whether it belongs in a column beside the transcript, and not in a strip below it."""
        return False

    def on_opened(self) -> None:
        """Called when its key has brought it into view."""

    def wanted_rows(self, limit: int) -> int:
        """Returns the height that would show all of it, counting no further than about `limit`."""
        return _HEADING_AND_GAP_ROWS + len(self.scroller.window(limit))
