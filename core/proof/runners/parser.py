"""What the parser of each runner's output has in common."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from typing import ClassVar, Literal

from pilothouse.core.proof.runners.tally import RunReport, Tally

Display = Literal["show", "hide", "heading"]
"""What becomes of a line. A heading announces a test, and is shown only if the next line is."""


class Parser(ABC):
    """Reads one format, a line at a time, and adds each run to the tally as it ends."""

    OPENING: ClassVar[str]
    """A pattern for the start of any line at which this format can be picked up.

    That need not be a run's first line, since `| tail` may have cut that off.
    """

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._reset()

    def _reset(self) -> None:
        """Sets up for the next run. A subclass adds its own state."""
        self._run = RunReport()
        self.is_open = False
        """It gets every line, and not only those that match `OPENING`."""

    @property
    def is_quoting(self) -> bool:
        """Whether the next line may be a test's own text, which no other parser should see."""
        return False

    @abstractmethod
    def read(self, line: str) -> Display:
        """Takes one line, without its colours and its line end."""

    def close(self) -> None:
        """Ends the run, whether or not its summary came."""
        self._tally.add(self._run)
        self._reset()


def counts_in(summary: str) -> Counter[str]:
    """Returns the numbers in a text such as `2 failed, 3 passed`, by the word after each."""
    counts: Counter[str] = Counter()
    for number, word in re.findall(r"\b(\d{1,12}) ([a-z]+)", summary):
        counts[word] += int(number)
    return counts
