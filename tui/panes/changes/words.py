"""Finds the words that differ between a removed line and the added one that replaces it."""

from collections.abc import Sequence
from typing import Final

from pilothouse.core.protocol.changes import Hunk
from pilothouse.core.protocol.comments import Side
from pilothouse.tui.render.code import shown_code
from pilothouse.tui.render.diff import word_changes

Ranges = list[tuple[int, int]]
_LINES_PAIRED_TOGETHER: Final = 24
"""A long hunk is paired in parts, so that only the part in view is compared."""
_LOOKAHEAD: Final = 4
_LONGEST_LINE: Final = 1000


class ChangedWords:
    """Pairs the lines of a file's hunks as they come into view."""

    def __init__(self, old_lines: Sequence[str], new_lines: Sequence[str]) -> None:
        self._old_lines = old_lines
        self._new_lines = new_lines
        self._ranges: dict[tuple[Side, int], Ranges] = {}
        self._paired_parts: set[tuple[int, int]] = set()

    def of(self, hunk: Hunk, side: Side, line: int) -> Ranges:
        """Returns ranges of the line's characters as shown. It has none if it replaces no line."""
        offset = line - (hunk.old_start if side == "old" else hunk.new_start)
        first = offset - offset % _LINES_PAIRED_TOGETHER
        part = slice(first, first + _LINES_PAIRED_TOGETHER)
        removed = range(hunk.old_start, hunk.old_start + hunk.old_count)[part]
        added = range(hunk.new_start, hunk.new_start + hunk.new_count)[part]
        if removed and added and (removed.start, added.start) not in self._paired_parts:
            self._paired_parts.add((removed.start, added.start))
            self._pair(removed, added)
        return self._ranges.get((side, line), [])

    def _pair(self, removed: range, added: range) -> None:
        unpaired = added
        for old in removed:
            old_text = shown_code(self._old_lines[old][:_LONGEST_LINE])
            for new in unpaired[:_LOOKAHEAD]:
                new_text = shown_code(self._new_lines[new][:_LONGEST_LINE])
                if changes := word_changes(old_text, new_text):
                    self._ranges["old", old] = changes.removed
                    self._ranges["new", new] = changes.added
                    unpaired = range(new + 1, added.stop)
                    break
