"""The widgets that draw our own lines, through Textual's line API."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Final, cast

from rich.segment import Segment
from textual.strip import Strip
from textual.widget import Widget

from pilothouse.tui.keymap import Keymap
from pilothouse.tui.panes.base import EventSubscriber, ThemeAndKeys
from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette

if TYPE_CHECKING:
    from pilothouse.core.protocol.connection import Event
    from pilothouse.tui.state.view import SessionView

_BAR_MARGINS: Final = 2


class PaintedWidget(Widget):
    """A widget that draws in the workbench's palette, and not by Textual's style sheet."""

    @property
    def palette(self) -> Palette:
        return cast(ThemeAndKeys, self.app).palette

    @property
    def keymap(self) -> Keymap:
        return cast(ThemeAndKeys, self.app).keymap

    def to_strip(self, line: Sequence[Segment], width: int) -> Strip:
        """Returns the line on the theme's background, cut or padded to `width`."""
        return Strip(self.fill_row(line, width), width)

    def fill_row(self, line: Sequence[Segment], width: int) -> Line:
        base = self.palette.base
        segments = [Segment(text, base + style) for text, style, _ in line if text]
        return Segment.adjust_line_length(segments, width, base)


class Lines(PaintedWidget):
    """A few lines that a function draws. It is as high as they are."""

    DEFAULT_CSS = "Lines { height: auto; }"

    def __init__(self, draw: Callable[[int, Palette], list[Line]]) -> None:
        super().__init__()
        self._draw = draw
        self._lines: list[Line] = []

    def update(self) -> None:
        """Draws the lines again, and repaints if they have changed."""
        lines = self._draw(self.size.width or self.app.size.width, self.palette)
        if lines != self._lines:
            is_resized = len(lines) != len(self._lines)
            self._lines = lines
            self.refresh(layout=is_resized)

    def on_resize(self) -> None:
        self.update()

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        self._lines = self._draw(width, self.palette)
        return len(self._lines)

    def render_line(self, y: int) -> Strip:
        line = self._lines[y] if y < len(self._lines) else []
        return self.to_strip(line, self.size.width)


class Bar(PaintedWidget, EventSubscriber):
    """One line, which repaints only when it has changed."""

    DEFAULT_CSS = "Bar { height: 1; }"
    _painted_line: Line | None = None

    @abstractmethod
    def draw(self, width: int) -> Line: ...

    def handle_event(self, event: "Event", view: "SessionView") -> None:
        if view.ready and event.type not in ("delta", "output"):
            self.tick()

    def tick(self) -> None:
        if self.draw(self.size.width - _BAR_MARGINS) != self._painted_line:
            self.refresh()

    def render_line(self, y: int) -> Strip:
        self._painted_line = self.draw(self.size.width - _BAR_MARGINS)
        return self.to_strip([Segment(" "), *self._painted_line], self.size.width)
