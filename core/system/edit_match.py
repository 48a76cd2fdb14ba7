"""Finds the span that an edit replaces. Nothing outside that span changes."""

import difflib
import heapq
import re
from typing import Final

from pilothouse.core.base.encoding import line_ending, split_lines, with_line_ending
from pilothouse.core.base.errors import ToolError

# Bounds on the search for the lines that are nearest to a miss.
_MAX_LINES_SEARCHED: Final = 20_000
_MAX_COMPARED_LENGTH: Final = 200
_MIN_SIMILARITY: Final = 0.5
_MAX_LINES_COMPARED: Final = 50
_PIECE_LENGTH: Final = 4
# Bounds on what an error shows.
_MAX_MATCHES_SHOWN: Final = 8
_MAX_LINES_SHOWN: Final = 30
_MAX_SHOWN_LENGTH: Final = 300


def replace(text: str, old: str, new: str, *, everywhere: bool) -> tuple[str, int]:
    """Returns the new text and the number of places replaced. LF in `old` also matches CRLF.

    Raises `ToolError` if `old` is not found, or is found twice and `everywhere` is not set.
    """
    old = old.replace("\r\n", "\n")
    pattern = re.compile(r"\r?\n".join(map(re.escape, old.split("\n"))))
    first_match = pattern.search(text)
    if first_match is None:
        raise ToolError(f"`old` was not found. {_hint_for_miss(text, old)}")
    if not everywhere:
        _require_only_match(first_match, text)
    file_ending = line_ending(text)

    def replacement(match: re.Match[str]) -> str:
        # In a file with mixed endings, the new lines end like those that they replace.
        ending = line_ending(match[0]) if "\n" in old else file_ending
        return with_line_ending(new, ending)

    return pattern.subn(replacement, text)


def _require_only_match(match: re.Match[str], text: str) -> None:
    pattern = match.re
    # Searching on from inside the first match finds one that overlaps it, too. A CRLF is stepped
    # over whole, or its LF would count as a second match.
    step = 2 if match[0].startswith("\r\n") else 1
    second_match = pattern.search(text, match.start() + step)
    if second_match is None:
        return
    starts = {other.start() for other in pattern.finditer(text)} | {second_match.start()}
    lines = split_lines(text)
    indexes = [text.count("\n", 0, start) for start in sorted(starts)[:_MAX_MATCHES_SHOWN]]
    places = "\n".join(_numbered(index + 1, lines[index]) for index in indexes)
    raise ToolError(
        f"`old` matches {len(starts)} places. Add neighbouring lines to single one out, "
        f"or set `all` to replace each.\n{places}"
    )


def _hint_for_miss(text: str, old: str) -> str:
    lines = split_lines(text)
    old_lines = split_lines(old)
    likely_start = _find_likely_start(lines, old_lines)
    if likely_start is None:
        return "Nothing in the file is like it. Read the file again."
    # With one more line on each side.
    start = max(0, likely_start - 1)
    count = min(len(old_lines), _MAX_LINES_SHOWN) + 2
    nearest = lines[start : start + count]
    hint = "It must match exactly, white space too."
    if "\t" not in old and any("\t" in line for line in nearest):
        hint += " The file indents with tabs."
    listing = "\n".join(_numbered(number, line) for number, line in enumerate(nearest, start + 1))
    return f"{hint} The nearest lines are:\n{listing}"


def _find_likely_start(lines: list[str], old_lines: list[str]) -> int | None:
    """Returns the index at which `old_lines` would start, going by the longest one of them."""
    anchor = max(old_lines, key=lambda line: len(line.strip()))
    target = _comparable(anchor)
    candidates = [_comparable(line) for line in lines[:_MAX_LINES_SEARCHED]]
    if target not in candidates:
        shortlist = _most_alike(target, candidates)
        similar = difflib.get_close_matches(target, shortlist, n=1, cutoff=_MIN_SIMILARITY)
        if not similar:
            return None
        target = similar[0]
    return candidates.index(target) - old_lines.index(anchor)


def _most_alike(target: str, lines: list[str]) -> list[str]:
    """Ranks by a cheap measure. On all the rows of a data file, difflib would take a minute."""
    pieces = {
        target[start : start + _PIECE_LENGTH] for start in range(0, len(target), _PIECE_LENGTH)
    }

    def likeness(line: str) -> tuple[float, int]:
        shared = sum(piece in line for piece in pieces)
        return shared / (len(line) + len(target) + 1), -abs(len(line) - len(target))

    return heapq.nlargest(_MAX_LINES_COMPARED, dict.fromkeys(lines), key=likeness)


def _comparable(line: str) -> str:
    return line.strip()[:_MAX_COMPARED_LENGTH]


def _numbered(number: int, line: str) -> str:
    return f"{number}\t{line.rstrip()[:_MAX_SHOWN_LENGTH]}"
