"""A short question at the foot of the pane, which leaves in view the lines that it is about."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.segment import Segment

from pilothouse.tui.render.lines import Line, fit, shaded, span
from pilothouse.tui.render.palette import Palette


class Option(NamedTuple):
    """One answer, and the letter that gives it at once."""

    letter: str
    label: str
    pick: Callable[[], object]


class Menu:
    """A title and its options, of which one is under the cursor."""

    def __init__(self, title: str, options: Sequence[Option]) -> None:
        self.options = options
        self.chosen = 0
        self._title = title

    def move(self, step: int) -> None:
        self.chosen = (self.chosen + step) % len(self.options)

    def draw(self, width: int, palette: Palette) -> list[Line]:
        bar = Segment("┃ ", palette.accent)
        lines = [fit([bar, span(self._title, palette.heading)], width)]
        for index, option in enumerate(self.options):
            is_chosen = index == self.chosen
            mark = Segment(f"{'›' if is_chosen else ' '} {option.letter}  ", palette.accent)
            lines.append(fit([bar, mark, span(option.label, palette.text)], width))
        return [shaded(line, width, palette.on_surface) for line in lines]
