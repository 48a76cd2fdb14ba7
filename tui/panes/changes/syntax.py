"""Colours any line of a file without lexing all that comes before it.

A lexer must start outside strings and comments. So it starts at the definition above the wanted
line, and is left waiting there for the lines that follow.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from pilothouse.tui.panes.changes.outline import CONTEXT_LINES
from pilothouse.tui.render.code import coloured_lazily, shown_code
from pilothouse.tui.render.lines import Line
from pilothouse.tui.render.palette import Palette

_DEFINITION: Final = re.compile(
    r"\s*((export|default|async|pub|public|private|static) )*"
    r"((def|class|func|fn|function|impl|interface|struct|enum) [\w(<].*[(){:]|(describe|it|test)\()"
)
_LOOK_BACK: Final = 120
_LINES_PER_RUN: Final = 400
_LINES_KEPT: Final = 4000


class Syntax:
    """One version of a file, in colour."""

    def __init__(self, lines: Sequence[str], language: str, palette: Palette) -> None:
        self._lines = lines
        self._language = language
        self._palette = palette
        self._coloured: dict[int, Line] = {}
        self._run: Iterator[Line] = iter(())
        self._rest_of_run = range(0)

    def line(self, number: int) -> Line:
        if number not in self._coloured:
            self._lex_up_to(number)
        return self._coloured[number]

    def _lex_up_to(self, number: int) -> None:
        if len(self._coloured) > _LINES_KEPT:
            self._coloured.clear()
        start = definition_above(self._lines, number)
        if start is None:
            start = max(0, number - _LOOK_BACK)
        if number not in self._rest_of_run or self._rest_of_run.start < start:
            self._rest_of_run = range(start, start + _LINES_PER_RUN)
            source = self._lines[start : self._rest_of_run.stop]
            self._run = coloured_lazily(source, self._language, self._palette)
        for lexed in range(self._rest_of_run.start, number + 1):
            self._coloured.setdefault(lexed, next(self._run))
        self._rest_of_run = range(number + 1, self._rest_of_run.stop)


def is_definition(line: str) -> bool:
    return _DEFINITION.match(line, 0, 200) is not None


def definition_above(lines: Sequence[str], number: int) -> int | None:
    """Returns the nearest line, from this one up, that begins a function or a class."""
    candidates = range(number, max(-1, number - _LOOK_BACK), -1)
    return next((line for line in candidates if is_definition(lines[line])), None)


def heading_of(lines: Sequence[str], hidden: range) -> str:
    """Returns the definition that the hunk below some hidden lines is in, if they hide it."""
    if hidden.stop == len(lines):
        return ""
    number = definition_above(lines, min(hidden[-1] + CONTEXT_LINES, len(lines) - 1))
    if number is None or number not in hidden:
        return ""
    return shown_code(lines[number][:200]).strip()
