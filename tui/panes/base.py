"""What the panes have in common."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, cast

from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.widget import Widget

from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.view import SessionView


def now() -> float:
    return time.time()


class HasPalette(Protocol):
    palette: Palette


class Pane(Widget):
    """A part of the screen that follows the session."""

    view: "SessionView | None" = None

    @property
    def palette(self) -> Palette:
        return cast(HasPalette, self.app).palette

    def show(self, event: "Event", view: "SessionView") -> None:
        """Takes in an event that `view` already includes."""

    def tick(self) -> None:
        """Called several times a second during a turn, for clocks and spinners."""

    def strip(self, line: Sequence[Segment], width: int) -> Strip:
        base: Style = self.rich_style
        segments = [Segment(text, base + style) for text, style, _ in line]
        return Strip(segments).adjust_cell_length(width, base)


class Bar(Pane):
    """A pane of one line, which repaints only when that line has changed."""

    DEFAULT_CSS = "Bar { height: 1; padding: 0 1; }"
    _shown: Line | None = None

    @abstractmethod
    def draw(self, width: int) -> Line: ...

    def show(self, event: "Event", view: "SessionView") -> None:
        if view.ready and event.type not in ("delta", "output"):
            self.tick()

    def tick(self) -> None:
        if self.draw(self.size.width) != self._shown:
            self.refresh()

    def render_line(self, y: int) -> Strip:
        self._shown = self.draw(self.size.width)
        return self.strip(self._shown, self.size.width)
