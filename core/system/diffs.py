"""Describes a change to a file as a unified diff."""

import difflib
import re
from typing import Final

from pilothouse.core.base.encoding import split_lines
from pilothouse.core.base.text import clean
from pilothouse.core.protocol.entries import FileChange

CONTEXT: Final = 3
LONGEST_DIFF: Final = 400_000
_MOST_COMPARED: Final = 4_000_000
"""Old lines times new lines. Beyond it difflib can take minutes, so all count as replaced."""


def describe_change(path: str, before: str, after: str) -> FileChange:
    old, new = (split_lines(text.replace("\r\n", "\n")) for text in (before, after))
    same_head = _common_length(old, new)
    same_tail = _common_length(old[same_head:][::-1], new[same_head:][::-1])
    skipped, dropped = max(0, same_head - CONTEXT), max(0, same_tail - CONTEXT)
    old, new = old[skipped : len(old) - dropped], new[skipped : len(new) - dropped]
    if len(old) * len(new) > _MOST_COMPARED:
        lines = [f"@@ -1,{len(old)} +1,{len(new)} @@"]
        lines += [f"-{line}" for line in old] + [f"+{line}" for line in new]
    else:
        lines = list(difflib.unified_diff(old, new, n=CONTEXT, lineterm=""))[2:]
    diff = "\n".join(_shifted(line, skipped) if line[0] == "@" else line for line in lines)
    if len(diff) > LONGEST_DIFF:
        diff = f"{diff[:LONGEST_DIFF]}\n\\ The rest of this change is too long to show."
    added, removed = (sum(line[0] == sign for line in lines) for sign in "+-")
    return FileChange(path=path, diff=clean(diff), added=added, removed=removed)


def _common_length(old: list[str], new: list[str]) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(old), len(new)))


def _shifted(header: str, by: int) -> str:
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + by), header)
