"""The unit of a scrolling pane: something that can draw itself at any width."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Final

from pilothouse.tui.render.lines import Line, text_of
from pilothouse.tui.render.palette import Palette

_UNWRAPPED_WIDTH: Final = 1000
"""Wide enough that hardly any line wraps."""


class Block(ABC):
    """One item of a scrolling pane, such as a message or a tool call.

    A pane caches the lines that `draw` returns, so a block must call `changed` whenever it would
    draw differently.
    """

    version = 0
    """Goes up on every change, so that a pane knows when to draw the block again."""
    flipped = False
    """The user has opened it while others are folded, or folded it while others are open."""

    def plain_text(self, palette: Palette) -> str:
        """Returns all of the block's text, folded or not, for searching and copying."""
        lines = self.draw(_UNWRAPPED_WIDTH, palette, expanded=True)
        return "\n".join(text_of(line).rstrip() for line in lines).strip()

    def changed(self) -> None:
        self.version += 1

    @abstractmethod
    def draw(self, width: int, palette: Palette, expanded: bool) -> Sequence[Line]:
        """Returns the block's lines. Unless `expanded`, long content may be folded away."""


class Fold(Block):
    """A heading that can hide other blocks. The pane knows which: see `panes/folds.py`."""

    can_close = False
    """Until this is set, its blocks show whatever the person does."""

    def is_closed(self, *, expanded: bool) -> bool:
        """`expanded` is whether the pane unfolds its blocks, unless they are flipped."""
        return self.can_close and expanded == self.flipped


class FunctionBlock(Block):
    """A block that a function of the width and the palette draws. It never folds."""

    def __init__(self, function: Callable[[int, Palette], Sequence[Line]]) -> None:
        self._function = function

    def draw(self, width: int, palette: Palette, expanded: bool) -> Sequence[Line]:
        return self._function(width, palette)


class Link(FunctionBlock):
    """A block that leads somewhere when it is chosen."""

    def __init__(
        self, function: Callable[[int, Palette], Sequence[Line]], follow: Callable[[], None]
    ) -> None:
        super().__init__(function)
        self.follow = follow
