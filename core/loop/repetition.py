"""Notices a reply that has begun to say the same thing without end."""

from typing import Final

SPAN: Final = 8000
"""So many characters must be nothing but repeats."""
LEAST_REPEATS: Final = 8
_LOOK_EVERY: Final = 500


class Repetition(Exception):
    pass


class RepetitionWatch:
    def __init__(self) -> None:
        self._tail, self._unseen, self.seen = "", 0, 0

    def feed(self, text: str) -> None:
        """Raises `Repetition`."""
        self._tail, self._unseen = self._tail + text, self._unseen + len(text)
        self.seen += len(text)
        if self._unseen >= _LOOK_EVERY and len(self._tail) >= SPAN:
            tail = self._tail = self._tail[-SPAN:]
            self._unseen, longest = 0, SPAN // LEAST_REPEATS
            if 0 < tail.find(tail[:-longest], 1) <= longest:
                raise Repetition
