"""What the bars and the widgets that draw lines have in common."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Protocol, cast

from rich.segment import Segment
from textual.strip import Strip
from textual.widget import Widget

from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.keymap import Keymap
    from pilothouse.tui.state.view import SessionView


class Looks(Protocol):
    @property
    def palette(self) -> Palette: ...

    @property
    def keymap(self) -> "Keymap": ...


class EventSubscriber:
    """A part of the screen that follows the session."""

    view: "SessionView | None" = None

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        """Takes in an event that `view` already includes."""

    def tick(self) -> None:
        """Called several times a second during a turn, for clocks and spinners."""


class Painted(Widget):
    @property
    def looks(self) -> Looks:
        return cast(Looks, self.app)

    @property
    def palette(self) -> Palette:
        return self.looks.palette

    def strip(self, line: Sequence[Segment], width: int) -> Strip:
        base = self.palette.base
        segments = [Segment(text, base + style) for text, style, _ in line if text]
        return Strip(segments).adjust_cell_length(width, base)


class Lines(Painted):
    """A few lines that a function draws. It is as high as they are."""

    DEFAULT_CSS = "Lines { height: auto; }"

    def __init__(self, draw: Callable[[int, Palette], list[Line]]) -> None:
        super().__init__()
        self._draw, self._lines = draw, list[Line]()

    def update(self) -> None:
        lines = self._draw(self.size.width or self.app.size.width, self.palette)
        if lines != self._lines:
            resized, self._lines = len(lines) != len(self._lines), lines
            self.refresh(layout=resized)

    def on_resize(self) -> None:
        self.update()

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        self._lines = self._draw(width, self.palette)
        return len(self._lines)

    def render_line(self, y: int) -> Strip:
        return self.strip(self._lines[y] if y < len(self._lines) else [], self.size.width)


class Bar(Painted, EventSubscriber):
    """One line, which repaints only when it has changed."""

    DEFAULT_CSS = "Bar { height: 1; }"
    _shown: Line | None = None

    @abstractmethod
    def draw(self, width: int) -> Line: ...

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if view.ready and event.type not in ("delta", "output"):
            self.tick()

    def tick(self) -> None:
        if self.draw(self.size.width - 2) != self._shown:
            self.refresh()

    def render_line(self, y: int) -> Strip:
        self._shown = self.draw(self.size.width - 2)
        return self.strip([Segment(" "), *self._shown], self.size.width)
