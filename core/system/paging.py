"""Cuts a page of numbered lines from a text, or from a file too large to load."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Final, NamedTuple

from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.text import counted
from pilothouse.core.protocol.entries import LineRanges
from pilothouse.core.system.diffs import common_ends

MAX_LINE_LENGTH: Final = 2000
MAX_SKIPPED_BYTES: Final = 2 << 30
"""How far into a file the first line of a page may be."""
_MAX_LINE_START_BYTES: Final = 4 * (MAX_LINE_LENGTH + 1)
"""Enough for one character more than is shown, since each takes up to four bytes."""
_MAX_LINE_BYTES: Final = 256 << 20
"""Reading stops at a line that is longer than this."""
_LINE_NUMBER_BYTES: Final = 8
"""What a line's number, the tab and the line feed are taken to cost."""
_CHUNK_BYTES: Final = 1 << 20


class TextPage(NamedTuple):
    """Some numbered lines of a text."""

    text: str
    unseen: LineRanges = ()
    """The lines that it leaves out or cuts short, as far as they have been counted."""


def page(
    lines: Iterable[str], first: int, max_lines: int, max_bytes: int, total_lines: int | None
) -> TextPage:
    """Returns the numbered lines that fit, at least one, and how to go on if there are more.

    `lines` starts at line number `first`. `total_lines` is None if they have not been counted.
    """
    rows: list[str] = []
    unseen = [(1, first - 1)] if first > 1 else []
    used_bytes = 0
    # One more than can fit, to learn whether there are more.
    candidates = islice(lines, min(max_lines, max_bytes) + 1)
    for number, line in enumerate(candidates, first):
        text = _shorten(line, is_whole=bool(total_lines))
        used_bytes += len(text.encode(errors="replace")) + _LINE_NUMBER_BYTES
        if rows and (used_bytes > max_bytes or len(rows) == max_lines):
            rows.append(_continuation_note(first, number - 1, total_lines))
            unseen.append((number, total_lines or number))
            break
        if text != line:
            unseen.append((number, number))
        text = text.removesuffix("\r")
        rows.append(f"{number}\t{text}")
    if rows:
        return TextPage("\n".join(rows), tuple(unseen))
    if first == 1:
        return TextPage("The file is empty.")
    if total_lines is None:
        raise ToolError(f"The file has no line {first}. Use a smaller offset.")
    raise ToolError(f"The file has only {counted(total_lines, 'line')}. Use a smaller offset.")


def _shorten(line: str, *, is_whole: bool) -> str:
    """Cuts a long line. What is left out can only be counted if the line was read whole."""
    excess = len(line) - MAX_LINE_LENGTH
    if excess <= 0:
        return line
    note = f"{excess:,} more characters" if is_whole else "the line goes on"
    return f"{line[:MAX_LINE_LENGTH]}[… {note}]"


def _continuation_note(first: int, last: int, total_lines: int | None) -> str:
    of_total = f" of {total_lines}" if total_lines else ""
    return f"[Lines {first}-{last}{of_total}. Go on with offset {last + 1}.]"


def unseen_after_change(unseen: LineRanges, old: list[str], new: list[str]) -> LineRanges:
    """Returns where the unseen lines of `old` are in `new`.

    All from the first changed line to the last is unseen if any of it was.
    """
    same_at_start, same_at_end = common_ends(old, new)
    old_end = len(old) - same_at_end
    new_end = len(new) - same_at_end
    shift = new_end - old_end
    moved: list[tuple[int, int]] = []
    for first, last in unseen:
        new_first = first + shift if first > old_end else min(first, same_at_start + 1)
        new_last = last if last <= same_at_start else max(last + shift, new_end)
        if moved and new_first <= moved[-1][1]:
            new_first, _ = moved.pop()
        if new_first <= new_last:
            moved.append((new_first, new_last))
    return tuple(moved)


def lines_from(path: Path, first: int) -> Iterator[str]:
    """Yields the start of each line from `first` on, in memory that does not grow with the file."""
    with path.open("rb") as file:
        _seek_to_line(file, first)
        while start := file.readline(_MAX_LINE_START_BYTES):
            yield start.decode("utf-8", "replace").removesuffix("\n")
            if not start.endswith(b"\n") and not _skip_rest_of_line(file):
                return


def count_lines(path: Path) -> int:
    """Returns the number of lines in a file that is too large to load."""
    if path.stat().st_size > MAX_SKIPPED_BYTES:
        raise ToolError(f"The file is over {MAX_SKIPPED_BYTES >> 30} GB. Use tail.")
    line_ends = 0
    last_chunk = b"\n"
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            line_ends += chunk.count(b"\n")
            last_chunk = chunk
    return line_ends if last_chunk.endswith(b"\n") else line_ends + 1


def _seek_to_line(file: BinaryIO, number: int) -> None:
    lines_to_skip = number - 1
    while lines_to_skip and (chunk := file.read(_CHUNK_BYTES)):
        if file.tell() > MAX_SKIPPED_BYTES:
            raise ToolError(
                f"Line {number} is over {MAX_SKIPPED_BYTES >> 30} GB in. Use tail or sed."
            )
        line_ends = chunk.count(b"\n")
        if line_ends >= lines_to_skip:
            read_too_far = chunk.split(b"\n", lines_to_skip)[-1]
            file.seek(-len(read_too_far), os.SEEK_CUR)
            return
        lines_to_skip -= line_ends


def _skip_rest_of_line(file: BinaryIO) -> bool:
    """Returns False if the line is too long to find its end."""
    start = file.tell()
    while chunk := file.readline(_CHUNK_BYTES):
        if file.tell() - start > _MAX_LINE_BYTES:
            return False
        if chunk.endswith(b"\n"):
            break
    return True
