"""Which of a pane's blocks are folded away under another.

- A folded block keeps its place in the pane's list, so no index ever changes, and a search finds
  it like any other.
- A fold's members come after it. They need not be next to each other: what lies between two spans
  of them always shows.
- A span is stepped over at once, so scrolling past a fold costs the same whatever it holds.
- Folds may nest. A block must join the outer one first.
"""

from dataclasses import dataclass

from pilothouse.tui.render.blocks import Fold


@dataclass
class _Span:
    """Members of one fold that are next to each other, from `start` up to `stop`."""

    fold: Fold
    start: int
    stop: int


class Folds:
    """The folds of one pane. `expanded` is always the pane's own."""

    def __init__(self) -> None:
        self._spans_at: dict[int, list[_Span]] = {}
        """By the index of each member, with the outermost first."""

    def include(self, index: int, fold: Fold) -> None:
        spans_before = self._spans_at.get(index - 1, ())
        span = next((span for span in spans_before if span.fold is fold), None)
        if span is None:
            span = _Span(fold, index, index)
        span.stop = index + 1
        self._spans_at.setdefault(index, []).append(span)

    def hidden_span(self, index: int, *, expanded: bool) -> range | None:
        """Returns the blocks that are hidden along with this one, or None if it shows."""
        for span in self._spans_at.get(index, ()):
            if span.fold.is_closed(expanded=expanded):
                return range(span.start, span.stop)
        return None

    def closed_over(self, index: int, *, expanded: bool) -> list[Fold]:
        """Returns the folds that must open for a block to show."""
        folds = (span.fold for span in self._spans_at.get(index, ()))
        return [fold for fold in folds if fold.is_closed(expanded=expanded)]
