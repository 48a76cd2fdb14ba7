"""The unit of a scrolling pane: something that can draw itself at any width."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from pilothouse.tui.render.lines import Line, text_of
from pilothouse.tui.render.palette import Palette


class Block(ABC):
    version = 0
    """Raised on every change, so that a pane knows when to draw the block again."""
    flipped = False
    """The person has opened it while others are folded, or folded it while others are open."""

    def words(self, palette: Palette) -> str:
        """All its text, for searching and copying."""
        return "\n".join(text_of(line).rstrip() for line in self.draw(1000, palette, True)).strip()

    def changed(self) -> None:
        self.version += 1

    @abstractmethod
    def draw(self, width: int, palette: Palette, expanded: bool) -> Sequence[Line]: ...


class Drawn(Block):
    """A block that is just a function."""

    def __init__(self, function: Callable[[int, Palette], Sequence[Line]]) -> None:
        self._function = function

    def draw(self, width: int, palette: Palette, expanded: bool) -> Sequence[Line]:
        return self._function(width, palette)
