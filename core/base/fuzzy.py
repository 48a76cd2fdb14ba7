"""Finds, among many names, those that a few typed letters mean."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Final

_MAX_CANDIDATES: Final = 1500
"""How many matches of each pattern are ranked. Later names are not looked at."""
_MAX_QUERY_LENGTH: Final = 100


class FuzzyFinder:
    """Searches a fixed list of names, ignoring case.

    A name that holds the query as it was typed beats one that has other letters in between. With
    `paths`, a match in the last part of a name is better. Next comes a match at the start of a
    word, and of two equal matches the earlier name wins.
    """

    def __init__(self, names: Iterable[str], *, paths: bool = False) -> None:
        lines = [name.lower().replace("\n", " ") for name in names]
        self._name_count = len(lines)
        # One search of one long text is many times quicker than a search of each name.
        self._text = "\n" + "\n".join(lines) + "\n"
        self._barriers = ["/\n", "\n"] if paths else ["\n"]
        """Each is a set of characters that a match may not cross. The strictest is first."""

    def find(self, query: str, limit: int) -> list[int]:
        """Returns the indexes of the names that match, best first."""
        query = query.lower().strip()[:_MAX_QUERY_LENGTH].replace("\n", " ")
        if not query:
            return list(range(min(limit, self._name_count)))
        found: dict[int, None] = {}  # An ordered set.
        for pattern in self._patterns(query):
            candidates = sorted(islice(self._matches(pattern), _MAX_CANDIDATES))
            found |= dict.fromkeys(index for _, index in candidates)
            if len(found) >= limit:
                break
        return list(islice(found, limit))

    def _patterns(self, query: str) -> Iterator[str]:
        """Yields a pattern for each kind of match, from the best kind to the worst."""
        for barrier in self._barriers:
            yield re.escape(query) + _rest_of_name(barrier)
        first, *others = (re.escape(letter) for letter in query if letter != " ")
        for barrier in self._barriers:
            scattered = "".join(f"[^{letter}{barrier}]*+{letter}" for letter in others)
            yield first + scattered + _rest_of_name(barrier)

    def _matches(self, pattern: str) -> Iterator[tuple[bool, int]]:
        """Yields whether each match starts in the middle of a word, and the index of its name."""
        index = -1
        counted_to = 0
        for match in re.finditer(pattern, self._text):
            start = match.start()
            index += self._text.count("\n", counted_to, start)
            counted_to = start
            yield self._text[start - 1].isalnum(), index


def _rest_of_name(barrier: str) -> str:
    """Returns a pattern that runs to the end of a name. A folder's name ends in a slash."""
    return f"[^{barrier}]*+/?\n"
