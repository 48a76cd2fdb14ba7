"""Finds a comment's lines again in another version of their file.

A `Place` carries its lines and a few on each side, so this needs no store and no engine. A client
calls `locate` with the lines that it shows, whatever the scope, and so can never be out of step.

In this order:
1. The quote is still there, beside some of its old neighbours: `kept`. Of several, the one with
   the most neighbours wins, and then the nearest. A quote that was and is unique needs none.
2. The neighbours are there, with other lines between them: `changed`. With none between: `gone`.
3. Some of the quote's lines are there, or one much like them near by: `changed`.
4. Otherwise it is `gone`, and stays by a neighbour, or else at its old line number.

Lines are compared without the white space at their ends, so indenting a block loses nothing.
"""

from collections.abc import Sequence
from difflib import get_close_matches
from functools import cached_property
from typing import Final, Literal, NamedTuple

from pilothouse.core.protocol.comments import Place, Side

NEIGHBOURS: Final = 4
_LONGEST_LINE: Final = 400
"""Only this much of a line is kept and compared."""
_LEAST_TELLING_LENGTH: Final = 8
"""A shorter line, such as `else:` or `}`, says little about where it is."""
_MOST_GROWTH: Final = 40
"""Neighbours that are this many lines further apart than they were no longer frame the place."""
_NEAR: Final = 40
_LEAST_LIKENESS: Final = 0.75


class Location(NamedTuple):
    """Where a comment lies in one version of its file. Lines count from 1, and 0 is the top."""

    first: int
    last: int
    """The comment belongs under this line."""
    state: Literal["kept", "changed", "gone"]
    """What has become of its lines. Unless they are kept, show the place's quote with it."""


def place_at(path: str, side: Side, lines: Sequence[str], first: int, last: int) -> Place:
    """`lines` are all those of one side of a file. `first` and `last` count from 1."""
    keys = _keys(lines)
    return Place(
        path=path,
        side=side,
        first=first,
        last=last,
        quote=_shortened(lines[first - 1 : last]),
        above=_shortened(lines[max(0, first - 1 - NEIGHBOURS) : first - 1]),
        below=_shortened(lines[last : last + NEIGHBOURS]),
        is_unique=len(_occurrences(keys[first - 1 : last], keys)) == 1,
    )


def locate(place: Place, lines: Sequence[str]) -> Location:
    """`lines` are all those of the place's side of the file. It may read them all."""
    if not place.quote:
        return Location(0, 0, "kept")
    if _is_undisturbed(place, lines):
        return Location(place.first, place.last, "kept")
    search = _Search(place, _keys(lines))
    return search.unchanged() or search.framed() or search.in_part() or search.last_trace()


def describe_place(place: Place, location: Location | None = None) -> str:
    """Returns `PATH`, `PATH:LINE` or `PATH:FIRST-LAST`, as made or else as at `location`."""
    span = location or place
    if not span.first:
        return place.path
    if span.last == span.first:
        return f"{place.path}:{span.first}"
    return f"{place.path}:{span.first}-{span.last}"


def _is_undisturbed(place: Place, lines: Sequence[str]) -> bool:
    """The usual case, which must cost no more in a long file."""
    passage = [*place.above, *place.quote, *place.below]
    start = place.first - 1 - len(place.above)
    return start >= 0 and _keys(lines[start : start + len(passage)]) == _keys(passage)


class _Search:
    """The ways of looking for one place in one file. Indexes count from 0."""

    def __init__(self, place: Place, keys: list[str]) -> None:
        self._keys = keys
        self._quote = _keys(place.quote)
        self._above = _keys(place.above)
        self._below = _keys(place.below)
        self._old_start = place.first - 1
        self._was_unique = place.is_unique

    def unchanged(self) -> Location | None:
        length = len(self._quote)
        starts = _occurrences(self._quote, self._keys)
        if not starts:
            return None

        def support(start: int) -> int:
            return self._support_above(start) + self._support_below(start + length)

        best = max(starts, key=lambda start: (support(start), -self._distance(start)))
        found = Location(best + 1, best + length, "kept")
        if self._was_unique:
            return found if len(starts) == 1 or support(best) else None
        # This may be a twin of lines that were changed or deleted. Then their frame fits better.
        frame = self._best_frame()
        if frame and frame.support > support(best) and not frame.start <= best < frame.end:
            return None
        return found if support(best) else None

    def framed(self) -> Location | None:
        frame = self._best_frame()
        if frame is None:
            return None
        if frame.start == frame.end:
            return Location(frame.start, frame.start, "gone")
        between = self._keys[frame.start : frame.end]
        if offsets := _occurrences(self._quote, between):
            start = frame.start + offsets[0]
            return Location(start + 1, start + len(self._quote), "kept")
        return Location(frame.start + 1, frame.end, "changed")

    def in_part(self) -> Location | None:
        centre = self._by_a_neighbour()
        low = max(0, centre - _NEAR)
        near = self._keys[low : centre + len(self._quote) + _NEAR]
        telling = [key for key in self._quote if len(key) >= _LEAST_TELLING_LENGTH]
        if not telling or not self._was_unique:
            return None
        remaining = [index for index, key in enumerate(near) if key in telling]
        if not remaining:
            others = [key for key in near if key not in self._above and key not in self._below]
            alike = get_close_matches(telling[0], others, n=1, cutoff=_LEAST_LIKENESS)
            remaining = [near.index(key) for key in alike]
        if not remaining:
            return None
        return Location(low + remaining[0] + 1, low + remaining[-1] + 1, "changed")

    def last_trace(self) -> Location:
        line = self._by_a_neighbour()
        return Location(line, line, "gone")

    def _best_frame(self) -> "_Frame | None":
        """Returns the gap that best fits between the neighbours above and those below."""
        longest = len(self._quote) + _MOST_GROWTH
        ends = self._gap_ends
        frames = [
            _Frame(start, end, support + ends[end])
            for start, support in self._gap_starts.items()
            for end in range(start, start + longest + 1)
            if end in ends
        ]

        def fit(frame: _Frame) -> tuple[int, int, int]:
            growth = abs(frame.end - frame.start - len(self._quote))
            return frame.support, -growth, -self._distance(frame.start)

        return max(frames, key=fit, default=None)

    def _by_a_neighbour(self) -> int:
        supports = self._gap_ends | self._gap_starts
        fallback = min(self._old_start, len(self._keys))
        return max(
            supports, key=lambda index: (supports[index], -self._distance(index)), default=fallback
        )

    @cached_property
    def _gap_starts(self) -> dict[int, int]:
        """Each index that follows the neighbours above, and how well."""
        starts = [0]
        if self._above:
            starts = [index + 1 for index in _occurrences(self._above[-1:], self._keys)]
        return _convincing({start: self._support_above(start) for start in starts}, self._above)

    @cached_property
    def _gap_ends(self) -> dict[int, int]:
        ends = _occurrences(self._below[:1], self._keys) if self._below else [len(self._keys)]
        return _convincing({end: self._support_below(end) for end in ends}, self._below)

    def _support_above(self, start: int) -> int:
        found = self._keys[max(0, start - NEIGHBOURS) : start]
        return _agreement(self._above[::-1], found[::-1])

    def _support_below(self, end: int) -> int:
        return _agreement(self._below, self._keys[end : end + NEIGHBOURS])

    def _distance(self, start: int) -> int:
        return abs(start - self._old_start)


class _Frame(NamedTuple):
    """The gap between a place's old neighbours, and how much of them was found."""

    start: int
    end: int
    support: int


def _agreement(expected: list[str], found: list[str]) -> int:
    """Weighs the neighbours that match, from the nearest outwards. Longer lines tell more."""
    weight = 0
    for expected_key, found_key in zip(expected, found, strict=False):
        if expected_key != found_key:
            return weight
        weight += min(len(expected_key), _LEAST_TELLING_LENGTH) + 1
    if len(expected) == len(found) < NEIGHBOURS:  # Both reach the file's edge.
        weight += _LEAST_TELLING_LENGTH
    return weight


def _convincing(supports: dict[int, int], neighbours: list[str]) -> dict[int, int]:
    """A blank line or a lone bracket is not enough, unless there was nothing more."""
    enough = min(_LEAST_TELLING_LENGTH, _agreement(neighbours, neighbours))
    return {index: support for index, support in supports.items() if support >= enough}


def _occurrences(wanted: list[str], keys: list[str]) -> list[int]:
    if not wanted:
        return []
    return [
        index
        for index, key in enumerate(keys)
        if key == wanted[0] and keys[index : index + len(wanted)] == wanted
    ]


def _keys(lines: Sequence[str]) -> list[str]:
    return [line[:_LONGEST_LINE].strip() for line in lines]


def _shortened(lines: Sequence[str]) -> tuple[str, ...]:
    return tuple(line[:_LONGEST_LINE].rstrip("\r\n") for line in lines)
