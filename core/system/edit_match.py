"""Finds the span that an edit replaces. Nothing outside that span changes."""

import difflib
import heapq
import re
from typing import Final

from pilothouse.core.base.encoding import line_ending, split_lines, with_line_ending
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.lookalikes import name_lookalikes, with_plain_spaces

# Bounds on the search for the lines that are nearest to a miss.
_MAX_LINES_SEARCHED: Final = 20_000
_MAX_COMPARED_LENGTH: Final = 200
_MIN_SIMILARITY: Final = 0.5
_MAX_LINES_COMPARED: Final = 50
_PIECE_LENGTH: Final = 4
_WORD: Final = r"\w+|\W"
# Bounds on what an error shows.
_MAX_MATCHES_SHOWN: Final = 8
_MAX_LINES_SHOWN: Final = 30
_MAX_SHOWN_LENGTH: Final = 300


def replace(text: str, old: str, new: str, *, everywhere: bool) -> tuple[str, int]:
    """Returns the new text and the number of places replaced. LF in `old` also matches CRLF.

    If nothing matches exactly, a space matches one of any kind, such as a no-break space.
    Raises `ToolError` if `old` is not found, or is found twice and `everywhere` is not set.
    """
    old = old.replace("\r\n", "\n")
    first_match = _pattern(old).search(text)
    if first_match is None:
        first_match = _pattern(with_plain_spaces(old)).search(with_plain_spaces(text))
    if first_match is None:
        raise ToolError(f"`old` was not found. {hint_for_miss(text, old)}")
    if not everywhere:
        _require_only_match(first_match, text)
    file_ending = line_ending(text)
    pieces = []
    position = 0
    matches = list(first_match.re.finditer(first_match.string))
    for match in matches:
        found = text[match.start() : match.end()]
        # In a file with mixed endings, the new lines end like those that they replace.
        ending = line_ending(found) if "\n" in old else file_ending
        respaced = _with_spaces_of(found.replace("\r\n", "\n"), old, new)
        pieces += [text[position : match.start()], with_line_ending(respaced, ending)]
        position = match.end()
    return "".join(pieces) + text[position:], len(matches)


def _pattern(old: str) -> re.Pattern[str]:
    return re.compile(r"\r?\n".join(map(re.escape, old.split("\n"))))


def _with_spaces_of(found: str, old: str, new: str) -> str:
    """Where `new` only repeats `old`, it gets the kinds of space that were `found` in the file."""
    if found == old or len(found) != len(old):
        return new
    old_words, found_words, new_words = (re.findall(_WORD, one) for one in (old, found, new))
    matcher = difflib.SequenceMatcher(None, old_words, list(new_words))
    for in_old, in_new, size in matcher.get_matching_blocks():
        new_words[in_new : in_new + size] = found_words[in_old : in_old + size]
    return "".join(new_words)


def _require_only_match(match: re.Match[str], text: str) -> None:
    pattern = match.re
    searched = match.string
    # Searching on from inside the first match finds one that overlaps it, too. A CRLF is stepped
    # over whole, or its LF would count as a second match.
    step = 2 if match[0].startswith("\r\n") else 1
    second_match = pattern.search(searched, match.start() + step)
    if second_match is None:
        return
    starts = {other.start() for other in pattern.finditer(searched)} | {second_match.start()}
    lines = split_lines(text)
    indexes = [text.count("\n", 0, start) for start in sorted(starts)[:_MAX_MATCHES_SHOWN]]
    places = "\n".join(_numbered(index + 1, lines[index]) for index in indexes)
    raise ToolError(
        f"`old` matches {len(starts)} places. Add neighbouring lines to single one out, "
        f"or set `all` to replace each.\n{places}"
    )


def hint_for_miss(text: str, old: str) -> str:
    """Says how `old` differs from what is most like it in `text`."""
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
    if names := name_lookalikes("".join(nearest), missing_from=old):
        hint += f" The file has {names} there."
    if names := name_lookalikes(old, missing_from="".join(nearest)):
        hint += f" Your text has {names}, and the file does not."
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
