"""What a pane is."""

from typing import ClassVar, Final

from pilothouse.tui.panes.base import EventSubscriber
from pilothouse.tui.panes.line_view import LineView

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

    def on_opened(self) -> None:
        """Called when its key has brought it into view."""

    def wanted_rows(self, limit: int) -> int:
        """Returns the height that would show all of it, counting no further than about `limit`."""
        return _HEADING_AND_GAP_ROWS + len(self.scroller.window(limit))
