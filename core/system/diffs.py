"""Describes a change to a file as a unified diff."""

import difflib
import re
from typing import Final

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.entries import FileChange

CONTEXT_LINES: Final = 3
MAX_DIFF_LENGTH: Final = 400_000
_MAX_LINE_PAIRS: Final = 4_000_000
"""Old lines times new lines. Beyond it difflib can take minutes, so all count as replaced."""


def describe_change(path: str, before: str, after: str) -> FileChange:
    """Returns the diff between two texts, with its line counts. Line endings are not compared."""
    lines = _diff_lines(_lines_of(before), _lines_of(after))
    diff = "\n".join(lines)
    if len(diff) > MAX_DIFF_LENGTH:
        diff = f"{diff[:MAX_DIFF_LENGTH]}\n\\ The rest of this change is too long to show."
    signs = [line[0] for line in lines]
    return FileChange(path=path, diff=clean(diff), added=signs.count("+"), removed=signs.count("-"))


def _lines_of(text: str) -> list[str]:
    return split_lines(text.replace("\r\n", "\n"))


def _diff_lines(old: list[str], new: list[str]) -> list[str]:
    # difflib is slow, so it gets only the part that differs, with its context.
    same_at_start = _common_prefix_length(old, new)
    same_at_end = _common_prefix_length(old[same_at_start:][::-1], new[same_at_start:][::-1])
    cut_at_start = max(0, same_at_start - CONTEXT_LINES)
    cut_at_end = max(0, same_at_end - CONTEXT_LINES)
    old = old[cut_at_start : len(old) - cut_at_end]
    new = new[cut_at_start : len(new) - cut_at_end]
    return [
        _shift_hunk_header(line, cut_at_start) if line.startswith("@") else line
        for line in _hunks(old, new)
    ]


def _hunks(old: list[str], new: list[str]) -> list[str]:
    if len(old) * len(new) > _MAX_LINE_PAIRS:
        header = f"@@ -1,{len(old)} +1,{len(new)} @@"
        return [header, *(f"-{line}" for line in old), *(f"+{line}" for line in new)]
    lines = list(difflib.unified_diff(old, new, n=CONTEXT_LINES, lineterm=""))
    return lines[2:]  # The first two name the files.


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    for index, (old_line, new_line) in enumerate(zip(old, new, strict=False)):
        if old_line != new_line:
            return index
    return min(len(old), len(new))


def _shift_hunk_header(header: str, offset: int) -> str:
    """Adds `offset` to the two line numbers in `@@ -1,4 +1,5 @@`."""
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + offset), header)
