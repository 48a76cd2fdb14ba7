"""Turns the output of a search program into what the model is shown."""

import os
import re
from collections.abc import Callable
from typing import Final, Literal, NamedTuple

from pilothouse.core.system.capture import Capture

Rows = Literal["lines", "lines_in_context", "files", "counts"]

_MAX_MESSAGES: Final = 20
_GAP: Final = b"--"
_LINE_START: Final = re.compile(rb"(\d+)([:-])")


class Layout(NamedTuple):
    """Which rows are shown."""

    rows: Rows = "lines"
    offset: int = 0
    limit: int = 0
    """With 0 there is none."""


class SearchResults:
    """Writes rows to a capture, but none of a file that may not be shown.

    The input is ripgrep's with `--null`: a file's name and a NUL, then `LINE:TEXT` for a match or
    `LINE-TEXT` for its context. A file's lines come together. Any other line is a message.
    """

    def __init__(self, capture: Capture, layout: Layout, may_show: Callable[[str], bool]) -> None:
        self.messages: list[str] = []
        self.row_count = 0
        """Including the rows before the offset and after the limit."""
        self._capture = capture
        self._layout = layout
        self._may_show = may_show
        self._partial_line = b""
        self._output: list[bytes] = []
        self._file: bytes | None = None
        self._file_is_shown = False
        self._matches_in_file = 0
        self._next_line: tuple[bytes, int] | None = None
        """The file and the number of the line that would follow the last row with no gap."""

    @property
    def found_any(self) -> bool:
        """Whether there was any match, shown or not."""
        return self._file is not None

    def feed(self, chunk: bytes) -> None:
        *lines, self._partial_line = (self._partial_line + chunk).split(b"\n")
        for line in lines:
            file, _, rest = line.partition(b"\0")
            if start := _LINE_START.match(rest):
                self._take_line(file.removeprefix(b"./"), int(start[1]), start[2], rest)
            elif line != _GAP and len(self.messages) < _MAX_MESSAGES:
                self.messages.append(line.replace(b"\0", b": ").decode(errors="replace"))
        self._flush()

    def close(self) -> None:
        self._end_file()
        self._flush()
        self._capture.close()

    def _take_line(self, file: bytes, number: int, separator: bytes, numbered_text: bytes) -> None:
        if file != self._file:
            self._end_file()
            self._file = file
            self._file_is_shown = self._may_show(os.fsdecode(file))
        if not self._file_is_shown:
            return
        if self._layout.rows in ("files", "counts"):
            self._matches_in_file += 1
            return
        follows_gap = self._layout.rows == "lines_in_context" and self._next_line != (file, number)
        self._add_row(file + separator + numbered_text, follows_gap=follows_gap)
        self._next_line = (file, number + 1)

    def _end_file(self) -> None:
        if self._file is None or not self._matches_in_file:
            return
        count = b":%d" % self._matches_in_file if self._layout.rows == "counts" else b""
        self._add_row(self._file + count)
        self._matches_in_file = 0

    def _add_row(self, row: bytes, *, follows_gap: bool = False) -> None:
        position = self.row_count - self._layout.offset
        self.row_count += 1
        if position < 0 or (self._layout.limit and position >= self._layout.limit):
            return
        if follows_gap and position:
            self._output.append(_GAP + b"\n")
        self._output.append(row + b"\n")

    def _flush(self) -> None:
        self._capture.feed(b"".join(self._output))
        self._output = []
