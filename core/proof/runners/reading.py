"""Turns a command's output into per-test results, whichever runners it ran.

`instrument` makes the runners name every test, `ResultReader` reads what they then print, and
`read_junit` reads a report file. The reader keeps to these rules:

- It works on whole lines, so the results and the bytes to show do not depend on the chunking.
- Each format has a parser, which sleeps until a line matches its `OPENING`. While all sleep, a
  chunk costs one search.
- Several parsers may be awake, since a runner can die without a last word. But while one is
  quoting a test's own text, no other sees a line.
- Only the start of a very long line is read, and such a line is always shown.
"""

import re
from functools import cache
from pathlib import PurePath
from typing import Final

from pilothouse.core.proof.results import TestResults, without_terminal_codes
from pilothouse.core.proof.runners.instrumenting import Instrumented, instrument
from pilothouse.core.proof.runners.junit import read_junit
from pilothouse.core.proof.runners.parser import Display, Parser
from pilothouse.core.proof.runners.tally import Tally

__all__ = ["Instrumented", "ResultReader", "instrument", "read_junit"]

_LONGEST_LINE: Final = 8192


@cache
def _formats() -> dict[type[Parser], re.Pattern[str]]:
    """Returns each parser with its opening. They load late, as their patterns take a while."""
    from pilothouse.core.proof.runners.cargo import CargoParser
    from pilothouse.core.proof.runners.go import GoParser
    from pilothouse.core.proof.runners.jest import JestParser
    from pilothouse.core.proof.runners.node import SpecParser, TapParser
    from pilothouse.core.proof.runners.pytest import PytestParser
    from pilothouse.core.proof.runners.unittest import UnittestParser
    from pilothouse.core.proof.runners.vitest import VitestParser

    parsers: list[type[Parser]] = [
        PytestParser,
        UnittestParser,
        TapParser,
        SpecParser,
        JestParser,
        VitestParser,
        GoParser,
        CargoParser,
    ]
    return {parser: re.compile(parser.OPENING, re.MULTILINE) for parser in parsers}


class ResultReader:
    """Reads the whole output of one command, with its stdout and stderr merged.

    `root` is the folder that the command ran in. Where a runner names a file that it could not
    load by its absolute path, that is made relative to `root`, or else cut to its last part.
    """

    def __init__(self, root: PurePath | None = None) -> None:
        self._tally = Tally(root)
        self._parsers = {kind(self._tally): opening for kind, opening in _formats().items()}
        openings = "|".join(kind.OPENING for kind in _formats())
        # A search is much faster for a pattern that starts with a fixed character.
        self._any_opening = re.compile(rf"\n(?:{openings})", re.MULTILINE)
        self._awake: list[Parser] = []
        self._heading = b""
        self._partial_line = bytearray()
        self._is_in_long_line = False
        self._is_finished = False

    def feed(self, chunk: bytes) -> bytes:
        """Reads more output, and returns it without the lines that only list a passing test."""
        shown = b""
        if self._is_in_long_line:
            tail, line_end, chunk = chunk.partition(b"\n")
            shown = tail + line_end
            self._is_in_long_line = not line_end

        lines, line_end, partial_line = chunk.rpartition(b"\n")
        if line_end:
            shown += self._read_lines(bytes(self._partial_line) + lines)
            self._partial_line.clear()
        self._partial_line += partial_line

        if len(self._partial_line) > _LONGEST_LINE:
            shown += self._filter(bytes(self._partial_line), line_end=b"")
            self._partial_line.clear()
            self._is_in_long_line = True
        return shown

    def rest(self) -> bytes:
        """Returns what `feed` still holds back. Show it at the end, before or after `finish`."""
        return self._heading + self._partial_line

    def finish(self) -> TestResults | None:
        """Returns the results, or None if no known runner spoke."""
        if not self._is_finished:
            self._is_finished = True
            if self._partial_line:
                self._read(_plain(bytes(self._partial_line)))
            for parser in self._parsers:
                parser.close()
        return self._tally.results() if self._tally.has_runs else None

    def _read_lines(self, lines: bytes) -> bytes:
        """Takes whole lines, less the last line end, and returns the bytes to show."""
        if self._awake or self._heading or self._any_opening.search("\n" + _plain(lines)):
            return b"".join(self._filter(line, line_end=b"\n") for line in lines.split(b"\n"))
        return lines + b"\n"

    def _filter(self, line: bytes, line_end: bytes) -> bytes:
        display = self._read(_plain(line[:_LONGEST_LINE]))
        heading = self._heading
        self._heading = b""
        if display == "show" or len(line) > _LONGEST_LINE:
            return heading + line + line_end
        if display == "heading":
            self._heading = line + line_end
        return b""

    def _read(self, line: str) -> Display:
        display: Display = "show"
        listeners = self._listeners(line)
        for parser in listeners:
            if (choice := parser.read(line)) != "show":
                display = choice
        if listeners:
            self._awake = [parser for parser in self._parsers if parser.is_open]
        return display

    def _listeners(self, line: str) -> list[Parser]:
        for parser in self._awake:
            if parser.is_quoting:
                return [parser]
        if not self._any_opening.match("\n" + line):
            return self._awake
        parsers = self._parsers.items()
        return [parser for parser, opening in parsers if parser.is_open or opening.match(line)]


def _plain(output: bytes) -> str:
    return without_terminal_codes(output.decode(errors="replace"))
