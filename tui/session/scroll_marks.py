"""Finds a scroll position again in a transcript that has been rebuilt from the log.

A block's index would not do: the workbench's own notices are not in the log, so they are missing
the second time. A position is therefore counted back from the end of an entry's blocks.
"""

from array import array
from bisect import bisect_left, bisect_right
from typing import NamedTuple

from pilothouse.tui.panes.transcript import Transcript


class ScrollMark(NamedTuple):
    """The line at the top of a transcript."""

    entry: int
    blocks_back: int
    line: int
    is_flipped: bool
    """Whether the person had opened or folded its block."""


class ScrollMarks:
    """Knows how many blocks the transcript had after each entry."""

    def __init__(self, transcript: Transcript) -> None:
        self._transcript = transcript
        # Both rise, and they have one item for each entry that added blocks.
        self._entries = array("q")
        self._block_counts = array("q")

    def note_entry(self, entry: int) -> None:
        count = len(self._transcript.blocks)
        while self._block_counts and self._block_counts[-1] > count:  # Provisional ones went.
            self._block_counts.pop()
            self._entries.pop()
        if not self._block_counts or self._block_counts[-1] < count:
            self._entries.append(entry)
            self._block_counts.append(count)

    def mark(self) -> ScrollMark | None:
        """Returns None if the transcript follows its end, or shows nothing that is logged."""
        top = self._transcript.scroller.top
        if top is None:
            return None
        index, line = top
        found = bisect_right(self._block_counts, index)
        if found == len(self._entries) or index >= len(self._transcript.blocks):
            return None
        is_flipped = self._transcript.blocks[index].flipped
        return ScrollMark(self._entries[found], self._block_counts[found] - index, line, is_flipped)

    def go_to(self, mark: ScrollMark) -> None:
        """Does nothing if a rewind has taken the place away."""
        found = bisect_left(self._entries, mark.entry)
        if found == len(self._entries):
            return
        index = max(0, self._block_counts[found] - mark.blocks_back)
        self._transcript.blocks[index].flipped = mark.is_flipped
        self._transcript.jump((index, mark.line))
