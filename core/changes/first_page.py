"""Finds the start of two long texts that can be compared without the rest.

Cutting both at the same length would make a long insertion look like a replacement. So both are cut
after one and the same line, which neither has twice near its start.
"""

from typing import Final, NamedTuple

from pilothouse.core.base.encoding import split_lines

REACH: Final = 100_000
"""How many characters of each text are looked at."""
_PAGE_LINES: Final = 300
_LINES_TRIED: Final = 100


class PageEnds(NamedTuple):
    """How many lines of each version are on the first page."""

    old: int
    new: int


def find_page_ends(old: str, new: str) -> PageEnds | None:
    """Returns None if there is no such line, or no change before it."""
    old_lines = _lines_in_reach(old)
    new_lines = _lines_in_reach(new)
    if not old or not new:
        ends = PageEnds(min(len(old_lines), _PAGE_LINES), min(len(new_lines), _PAGE_LINES))
        return ends if any(ends) else None
    candidates = new_lines[_PAGE_LINES : _PAGE_LINES + _LINES_TRIED]
    for line in candidates:
        if old_lines.count(line) == new_lines.count(line) == 1:
            ends = PageEnds(old_lines.index(line) + 1, new_lines.index(line) + 1)
            return ends if old_lines[: ends.old] != new_lines[: ends.new] else None
    return None


def first_lines(text: str, count: int) -> str:
    """Returns so many lines, with their endings. The text must have as many."""
    return "".join(f"{line}\n" for line in text.split("\n", count)[:count])


def _lines_in_reach(text: str) -> list[str]:
    """Only whole lines count, and without their endings."""
    whole_lines = text[: text.rfind("\n", 0, REACH) + 1]
    return split_lines(whole_lines.replace("\r\n", "\n"))
