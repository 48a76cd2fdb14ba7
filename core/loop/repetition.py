"""Notices a reply that has begun to say the same thing without end."""

from typing import Final

SPAN: Final = 8000
"""So many characters must be nothing but repeats."""
LEAST_REPEATS: Final = 8
_LONGEST_PERIOD: Final = SPAN // LEAST_REPEATS
_CHARACTERS_BETWEEN_LOOKS: Final = 500


class Repetition(Exception):
    """Stops the stream of a reply that repeats itself."""


class RepetitionWatch:
    """Looks at the end of one streaming reply from time to time."""

    def __init__(self) -> None:
        self.characters = 0
        self._tail = ""
        self._since_last_look = 0

    def feed(self, text: str) -> None:
        """Raises `Repetition`."""
        self.characters += len(text)
        self._tail += text
        self._since_last_look += len(text)
        if self._since_last_look < _CHARACTERS_BETWEEN_LOOKS or len(self._tail) < SPAN:
            return
        self._since_last_look = 0
        self._tail = self._tail[-SPAN:]
        # A text that repeats with a period of n is found again in itself, n characters on.
        period = self._tail.find(self._tail[:-_LONGEST_PERIOD], 1)
        if 0 < period <= _LONGEST_PERIOD:
            raise Repetition
