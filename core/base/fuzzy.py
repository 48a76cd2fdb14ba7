"""Finds, among many names, those that a few typed letters mean."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, product
from typing import Final

_CANDIDATES: Final = 1500
"""Of each kind of match. Later names are not looked at."""


class FuzzyFinder:
    def __init__(self, names: Iterable[str], *, paths: bool = False) -> None:
        """Of two equal matches the earlier wins. With `paths`, one in the last part is better."""
        folded = [name.lower().replace("\n", " ") for name in names]
        self._count = len(folded)
        # One search of one long text is many times quicker than a search of each name.
        self._text = "\n" + "\n".join(folded) + "\n"
        self._barriers = ["/\n", "\n"] if paths else ["\n"]

    def find(self, query: str, limit: int) -> list[int]:
        """The numbers of the names, best first. Letters may have others between them."""
        if not (query := query.lower().strip()[:100].replace("\n", " ")):
            return list(range(min(limit, self._count)))
        first, *rest = (re.escape(letter) for letter in query if letter != " ")
        found = dict[int, None]()
        for whole, barrier in product((True, False), self._barriers):
            scattered = first + "".join(f"[^{letter}{barrier}]*+{letter}" for letter in rest)
            pattern = f"{re.escape(query) if whole else scattered}[^{barrier}]*+/?\n"
            hits = sorted(islice(self._lines(pattern), _CANDIDATES))
            found |= dict.fromkeys(index for _, index in hits)
            if len(found) >= limit:
                break
        return list(islice(found, limit))

    def _lines(self, pattern: str) -> Iterator[tuple[bool, int]]:
        """Whether each match starts in the middle of a word, and the number of its name."""
        index, counted = -1, 0
        for match in re.finditer(pattern, self._text):
            index += self._text.count("\n", counted, match.start())
            counted = match.start()
            yield self._text[match.start() - 1].isalnum(), index
