"""Shows a message that waits for the next step."""

from typing import TYPE_CHECKING

from rich.segment import Segment

from pilothouse.core.text import one_line
from pilothouse.tui.panes.base import Bar
from pilothouse.tui.render.lines import Line, fit, span

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.view import SessionView


class QueueBar(Bar):
    DEFAULT_CSS = "QueueBar { display: none; }"

    def show(self, event: "Event", view: "SessionView") -> None:
        if self.display != bool(view.queued):
            self.display = bool(view.queued)
        super().show(event, view)

    def draw(self, width: int) -> Line:
        queued = " · ".join(map(one_line, self.view.queued)) if self.view else ""
        label = Segment("↳ At the next step: ", self.palette.accent)
        return fit([label, span(queued, self.palette.muted)], width)
