"""Applies a patch's hunks to a text.

- A hunk is looked for after the one before it. One that is out of order is looked for anywhere.
- Lines match exactly if they can. Failing that, white space at their ends and the kind of a space
  are overlooked. Indentation never is, since the added lines would then be indented wrongly.
- An anchor picks the first match after it. One that is not in the file is passed over.
- A hunk that could as well go in another place is refused. So are hunks that overlap.
- A hunk that only adds goes after its anchor, or with none at the end.
- A line that is kept keeps its very bytes, and a text with no final line end gets none.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from pilothouse.core.base.encoding import line_ending, split_lines
from pilothouse.core.base.errors import ToolError
from pilothouse.core.base.lookalikes import with_plain_spaces
from pilothouse.core.protocol.patches import PatchHunk
from pilothouse.core.system.edit_match import hint_for_miss

_MOST_PLACES_NAMED: Final = 8


class _Placed(NamedTuple):
    """A hunk, and the indexes of the lines at which it could start. The first is chosen."""

    starts: list[int]
    number: int
    hunk: PatchHunk

    @property
    def start(self) -> int:
        return self.starts[0]

    @property
    def end(self) -> int:
        return self.start + len(self.hunk.old_lines)


def apply_hunks(text: str, hunks: Sequence[PatchHunk]) -> str:
    """Raises `ToolError`, which names the hunk that does not fit."""
    lines = [line.removesuffix("\r") for line in split_lines(text)]
    placed: list[_Placed] = []
    for number, hunk in enumerate(hunks, 1):
        starts = _possible_starts(lines, hunk, cursor=placed[-1].end if placed else 0)
        if not starts:
            hint = hint_for_miss(text, "\n".join(hunk.old_lines or hunk.anchors) + "\n")
            raise ToolError(f"Hunk {number} was not found. {hint}")
        placed.append(_Placed(starts, number, hunk))
    for one, following in zip(placed, [*placed[1:], None], strict=False):
        _require_one_place(one, following)
    return _patched(text, sorted(placed, key=lambda one: (one.start, one.end)))


def _possible_starts(lines: list[str], hunk: PatchHunk, cursor: int) -> list[int]:
    """`cursor` is where the hunk before this one ends."""
    anchors = _anchor_indexes(lines, hunk.anchors)
    anchors = [index for index in anchors if index >= cursor] or anchors
    if not hunk.old_lines:
        if hunk.at_end or not hunk.anchors:
            return [len(lines)]
        return [index + 1 for index in anchors]
    for earliest in (cursor, 0):
        for key in (str, _loosely):
            matches = _matches(lines, hunk, key)
            if starts := _after_anchors(matches[bisect_left(matches, earliest) :], anchors):
                return starts
    return []


def _after_anchors(matches: list[int], anchors: list[int]) -> list[int]:
    if not anchors:
        return matches
    firsts = {bisect_left(matches, anchor) for anchor in anchors}
    return [matches[first] for first in sorted(firsts) if first < len(matches)]


def _matches(lines: list[str], hunk: PatchHunk, key: Callable[[str], str]) -> list[int]:
    wanted = list(map(key, hunk.old_lines))
    keys = list(map(key, lines))
    last = len(keys) - len(wanted)
    first = max(0, last) if hunk.at_end else 0
    return [
        start
        for start in range(first, last + 1)
        if keys[start] == wanted[0] and keys[start : start + len(wanted)] == wanted
    ]


def _anchor_indexes(lines: list[str], anchors: Sequence[str]) -> list[int]:
    """Returns each line that the innermost anchor could mean."""
    indexes: list[int] = []
    for anchor in map(_loosely, anchors):
        bare = [_loosely(line).lstrip() for line in lines]
        found = [index for index, line in enumerate(bare) if line == anchor]
        # Models shorten a long line, as in `def total`.
        found = found or [index for index, line in enumerate(bare) if _begins(line, anchor)]
        indexes = _after_anchors(found, indexes) or indexes
    return indexes


def _begins(line: str, words: str) -> bool:
    following = line[len(words) : len(words) + 1]
    cuts_a_name = f"a{words[-1:]}{following}".isidentifier()
    return line.startswith(words) and not cuts_a_name


def _loosely(line: str) -> str:
    return with_plain_spaces(line).rstrip()


def _require_one_place(one: _Placed, following: _Placed | None) -> None:
    starts = one.starts
    if following and following.start >= one.end:
        # A place beyond the next hunk cannot have been meant.
        length = one.end - one.start
        starts = [start for start in starts if start + length <= following.start]
    if len(starts) > 1 and one.hunk.old_lines != one.hunk.new_lines:
        numbers = ", ".join(str(start + 1) for start in starts[:_MOST_PLACES_NAMED])
        raise ToolError(
            f"Hunk {one.number} fits in {len(starts)} places, at lines {numbers}. Give more lines "
            "around it, or name its function or class after @@."
        )


def _patched(text: str, in_order: list[_Placed]) -> str:
    usual_ending = line_ending(text)
    is_unended = bool(text) and not text.endswith("\n")
    old = [f"{line}\n" for line in split_lines(text + usual_ending if is_unended else text)]
    new: list[str] = []
    position = 0
    for one in in_order:
        if one.start < position:
            raise ToolError(f"Hunk {one.number} overlaps another. Join them into one.")
        new += old[position : one.start]
        position = one.start
        # In a file with mixed endings, the new lines end like those around them.
        around = "".join(old[one.start : one.end])
        ending = line_ending(around) if around else usual_ending
        for row in one.hunk.rows:
            if row[0] == "+":
                new.append(row[1:] + ending)
                continue
            if row[0] == " ":
                new.append(old[position])
            position += 1
    result = "".join(new + old[position:])
    return result.removesuffix("\n").removesuffix("\r") if is_unended else result
