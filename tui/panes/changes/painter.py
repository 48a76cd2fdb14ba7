"""Draws the rows of one file's diff, unified or side by side."""

from itertools import zip_longest
from typing import Final

from rich.segment import Segment

from pilothouse.core.base.text import counted
from pilothouse.core.protocol.comments import Side
from pilothouse.tui.panes.changes.notes import DiffNote
from pilothouse.tui.panes.changes.outline import CodeRow, GapRow
from pilothouse.tui.panes.changes.syntax import Syntax, heading_of
from pilothouse.tui.panes.changes.versions import Versions
from pilothouse.tui.panes.changes.words import ChangedWords
from pilothouse.tui.render.code import language_of
from pilothouse.tui.render.lines import Line, cut, fit, indented, marked, shaded, text_of, wrap
from pilothouse.tui.render.palette import Palette

_FOLDED_CHARACTERS: Final = 600
"""A longer line, as of a minified file, is cut here until the person unfolds it."""
_UNFOLDING_FACTOR: Final = 10
_BOTH_NUMBERS_FROM: Final = 100
"""In fewer columns a unified row has only one line number."""


class _Gutter(Segment):
    """A row's line numbers."""


def with_lit_numbers(line: Line, palette: Palette) -> Line:
    """Marks a line as the cursor's. Side by side, the bar alone is too far from the new lines."""
    lit = palette.strong + palette.selected
    return [Segment(part.text, lit) if isinstance(part, _Gutter) else part for part in line]


class Painter:
    """Turns rows into lines of a given width, in one palette."""

    def __init__(self, versions: Versions, palette: Palette) -> None:
        self.palette = palette
        self._versions = versions
        language = language_of(versions.file.path)
        self._syntax = {
            "old": Syntax(versions.old, language, palette),
            "new": Syntax(versions.new, language, palette),
        }
        self._words = ChangedWords(versions.old, versions.new)
        self._digits = max(3, len(str(max(len(versions.old), len(versions.new)))))
        self._lengths_shown: dict[CodeRow, int] = {}

    def unified(self, row: CodeRow, width: int) -> list[Line]:
        side: Side = "old" if row.new is None else "new"
        numbers = [row.old if side == "old" else row.new]
        if width >= _BOTH_NUMBERS_FROM and self._versions.old and self._versions.new:
            numbers = [row.old, row.new]
        return self._draw_side(row, side, numbers, width)

    def side_by_side(self, row: CodeRow, width: int) -> list[Line]:
        half = (width - 1) // 2
        left = self._draw_side(row, "old", [row.old], half)
        right = self._draw_side(row, "new", [row.new], half)  # So that the same text wraps alike.
        divider = Segment("│", self.palette.rule)
        nothing: Line = []
        return [
            [*Segment.adjust_line_length(old, half), divider, *new]
            for old, new in zip_longest(left, right, fillvalue=nothing)
        ]

    def gap(self, gap: GapRow, width: int) -> list[Line]:
        palette = self.palette
        line = [
            Segment(f"{'⋯':>{self._digits}}   ", palette.accent),
            Segment(f"{counted(len(gap.lines), 'unchanged line')}  ", palette.muted),
            Segment(heading_of(self._versions.old, gap.lines), palette.aside),
        ]
        return [shaded(fit(line, width), width, palette.on_surface)]

    def note(self, note: DiffNote, width: int, *, is_on_right: bool) -> list[Line]:
        indent = 0 if note.line is None else self.indent(width, is_on_right=is_on_right)
        return indented(note.draw(width - indent, self.palette), indent)

    def indent(self, width: int, *, is_on_right: bool) -> int:
        """Returns the column at which words about a line start."""
        return self._digits + 1 + ((width + 1) // 2 if is_on_right else 0)

    def unfold(self, row: CodeRow) -> None:
        """Shows more of a line that is cut."""
        length = self._lengths_shown.get(row, _FOLDED_CHARACTERS)
        self._lengths_shown[row] = length * _UNFOLDING_FACTOR

    def _draw_side(
        self, row: CodeRow, side: Side, numbers: list[int | None], width: int
    ) -> list[Line]:
        number = row.old if side == "old" else row.new
        if number is None:
            return []
        palette = self.palette
        code = self._shortened(self._syntax[side].line(number), row)
        labels = ["" if shown is None else shown + 1 for shown in numbers]
        gutter = _Gutter("".join(f"{label:>{self._digits}} " for label in labels), palette.muted)
        if row.hunk is None:
            return wrap(code, width, [gutter, Segment("  ")], words=False)

        if side == "old":
            sign = Segment("- ", palette.error)
            background = palette.on_removed
            word_style = palette.removed_word
        else:
            sign = Segment("+ ", palette.success)
            background = palette.on_added
            word_style = palette.added_word
        words = self._words.of(self._versions.hunks[row.hunk], side, number)
        lines = wrap(marked(code, words, word_style), width, [gutter, sign], words=False)
        return [shaded(line, width, background) for line in lines]

    def _shortened(self, code: Line, row: CodeRow) -> Line:
        length = self._lengths_shown.get(row, _FOLDED_CHARACTERS)
        hidden = len(text_of(code)) - length
        if hidden <= 0:
            return code
        rest = Segment(f" ⋯ {counted(hidden, 'more character')}", self.palette.accent)
        return [*cut(code, 0, length), rest]
