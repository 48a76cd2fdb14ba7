"""Works out what a terminal would be left showing, from the text and the codes that it was sent.

This is as much of a terminal as progress bars, test runners and line editors need:

- The cursor moves within a row, and up and down among the last `HEIGHT` rows. Text overwrites.
- A row is a whole line, however long. If the terminal's width is known, a move counts the rows
  that the line would wrap into, as the program did.
- A meter that is too wide for the terminal would repeat itself at each carriage return. Text
  after one overwrites the whole line, unless the program may be a line editor, which knows better.
- Clearing the screen and jumping to a fixed place are dropped, so that earlier output is kept.
- Every other code is dropped too, except for colours if they are asked for.
"""

import re
import sys
from collections.abc import Sequence
from typing import Final

HEIGHT: Final = 50
COLOUR_CODE: Final = r"\x1b\[[0-9;:]*m"
CONTROL_SEQUENCE: Final = r"\x1b\[[0-?]*[ -/]*[@-~]"
"""A colour, a move of the cursor or a mode."""
TERMINAL_CODE: Final = re.compile(
    rf"(?P<colour>{COLOUR_CODE})"
    r"|\x1b\[(?P<count>[0-9]{0,4})(?P<move>[A-GJK])"
    rf"|{CONTROL_SEQUENCE}"  # Modes, and other moves.
    r"|\x1b[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?"  # Titles, links and the clipboard.
    r"|\x1b[ -/]*[0-~]?"  # Any other escape.
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"  # Control characters, but for tab and line feed.
)
_CONTROL: Final = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_LONGEST_OPEN_ROW: Final = 16 << 10
_FARTHEST_COLUMN: Final = 500


class Screen:
    """The rows that a program can still change, and its cursor."""

    def __init__(
        self, columns: int | None = None, *, colour: bool = False, takes_input: bool = True
    ) -> None:
        self.columns = columns or sys.maxsize
        self._takes_input = takes_input
        self._has_just_returned = False
        self._was_moved = False
        """A code put the cursor where it is, and not text."""
        self._keeps_colour = colour
        self._rows: list[Sequence[str]] = [""]
        """A row is a string until it is edited. A cell is a character, after its colour codes."""
        self._row = 0
        self._column = 0
        self._pending_colours = ""

    def write(self, output: str) -> None:
        """`output` must not end in the middle of a code."""
        if not self._keeps_colour:
            output = re.sub(COLOUR_CODE, "", output)
        output = output.replace("\r\n", "\n")
        position = 0
        if re.search(_CONTROL, output):
            for code in TERMINAL_CODE.finditer(output):
                self._write_lines(output[position : code.start()])
                self._apply(code)
                position = code.end()
        self._write_lines(output[position:])

    def text(self) -> str:
        return "\n".join(map(_joined, self._rows)) + self._pending_colours

    def take_settled(self) -> str:
        """Removes and returns the text that the cursor can no longer reach."""
        if len(self._rows[self._row]) > _LONGEST_OPEN_ROW:
            settled = self.text()
            self._rows = [""]
            self._row = 0
            self._column = 0
            return settled
        count = min(self._row, len(self._rows) - HEIGHT)
        if count <= 0:
            return ""
        settled = "\n".join(map(_joined, self._rows[:count]))
        del self._rows[:count]
        self._row -= count
        return f"{settled}\n"

    def take_all(self) -> str:
        """Returns the text, and keeps only the cursor's row, which may be a prompt."""
        text = self.text()
        self._rows = [self._rows[self._row]]
        self._row = 0
        return text

    def _write_lines(self, text: str) -> None:
        first, *others = text.split("\n")
        self._write_cells(first)
        for index, line in enumerate(others):
            self._has_just_returned = False
            self._was_moved = False
            if self._row == len(self._rows) - 1 and not self._pending_colours:
                self._rows += others[index:]
                self._row = len(self._rows) - 1
                self._column = len(others[-1])
                return
            self._row += 1
            if self._row == len(self._rows):
                self._rows.append("")
            self._column = 0
            self._write_cells(line)

    def _write_cells(self, text: str) -> None:
        if not text:
            return
        if self._has_just_returned and not self._takes_input:
            self._column = 0
        self._has_just_returned = False
        self._was_moved = False
        cells = list(text)
        cells[0] = self._pending_colours + cells[0]
        self._pending_colours = ""
        row = self._editable_row()
        row += " " * (self._column - len(row))
        end = self._column + len(cells)
        row[self._column : end] = cells
        self._column = end

    def _editable_row(self) -> list[str]:
        row = self._rows[self._row]
        if not isinstance(row, list):
            row = list(row)
            self._rows[self._row] = row
        return row

    def _apply(self, code: re.Match[str]) -> None:
        if code["colour"]:
            if self._keeps_colour:
                self._pending_colours += code[0]
            return
        self._has_just_returned = code[0] == "\r"
        if code[0] == "\r":
            self._column = self._start_of_wrapped_row()
            self._was_moved = True
        elif code[0] == "\b":
            self._column = max(0, self._column - 1)
        elif code["move"] in ("J", "K"):
            self._erase(code["move"], int(code["count"] or 0))
        elif code["move"]:
            self._move(code["move"], int(code["count"] or 0) or 1)

    def _erase(self, kind: str, extent: int) -> None:
        if extent == 0:
            del self._editable_row()[self._column :]
            if kind == "J":
                del self._rows[self._row + 1 :]
        elif kind == "K":
            del self._editable_row()[self._start_of_wrapped_row() :]

    def _move(self, kind: str, count: int) -> None:
        start = self._start_of_wrapped_row()
        if self._column == start + self.columns:
            self._column -= 1  # It had just filled the row.
        self._was_moved = True
        if kind in "EF":
            self._column = start
        if kind in "AF":
            for _ in range(min(count, HEIGHT)):
                self._move_up()
        elif kind in "BE":
            self._row = min(self._row + count, len(self._rows) - 1)
        elif kind == "C":
            farthest = max(self._column, start + _FARTHEST_COLUMN)
            self._column = min(self._column + count, farthest)
        elif kind == "D":
            self._column = max(start, self._column - count)
        else:
            self._column = start + min(count - 1, _FARTHEST_COLUMN)

    def _move_up(self) -> None:
        if self._start_of_wrapped_row():
            self._column -= self.columns
        elif self._row:
            self._row -= 1
            last_cell = max(0, len(self._rows[self._row]) - 1)
            self._column += last_cell - last_cell % self.columns

    def _start_of_wrapped_row(self) -> int:
        # A cursor that has just filled a row is still in it, unless it was moved there.
        is_at_the_end = self._column >= len(self._rows[self._row]) and not self._was_moved
        cell = max(0, self._column - 1) if is_at_the_end else self._column
        return cell - cell % self.columns


def _joined(row: Sequence[str]) -> str:
    return row if isinstance(row, str) else "".join(row)
