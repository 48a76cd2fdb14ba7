"""Reads jest's output.

Each file gets a line with `PASS` or `FAIL`. With --verbose its tests follow at once, up to a blank
line. Then comes a report on each failure. Jest indents what tests log, and never puts it in the
list of tests.
"""

import re
from typing import Final

from pilothouse.core.proof.results import TestOutcome
from pilothouse.core.proof.runners.parser import Display, Parser, counts_in

_OUTCOMES: Final[dict[str, TestOutcome]] = {
    "✓": "passed",
    "✕": "failed",
    "○": "skipped",
    "✎": "skipped",
}
_FILE: Final = re.compile(r" ?(?P<word>PASS|FAIL) +(?P<file>[^>]*?\.\w+)(?: \([^()]*\))?$")
_TEST: Final = re.compile(
    r"(?P<mark>[✓✕]|○(?= skipped)|✎(?= todo))(?:(?<=○) skipped|(?<=✎) todo)? "
    r"(?P<name>.*?)(?: \([\d.]+ ?m?s\))?$"
)
_REPORT: Final = re.compile(r"  ● (?P<title>\S.*)")
_COUNTS: Final = re.compile(r"Tests: +(?:\d+ \w+, )*\d+ total$")
_NO_TESTS: Final = re.compile(r"No tests found(?:, exiting with code| related to files)")


class JestParser(Parser):
    """Reads jest's default reporter."""

    OPENING = r" ?(?:PASS|FAIL) +\S|Tests: +\d|No tests found"

    def _reset(self) -> None:
        super()._reset()
        self._file = ""
        self._file_failed = False
        self._suites: list[str] = []
        self._is_listing = False
        self._has_listed = False
        self._reported = ""
        """The id of the failure whose reason is the next line with any text."""

    def read(self, line: str) -> Display:
        if file := _FILE.match(line):
            self._start_file(file)
        elif _COUNTS.match(line) or _NO_TESTS.match(line):
            counts = counts_in(line)
            skipped = counts["skipped"] + counts["todo"]
            self._run.counts = {
                "passed": counts["passed"],
                "failed": counts["failed"],
                "skipped": skipped,
            }
            self.close()
        elif report := _REPORT.match(line):
            self._is_listing = False
            self._start_report(report["title"])
        elif not line.startswith("  "):
            self._is_listing = False
        elif self._is_listing:
            return self._read_listing(line)
        elif self._reported and line.strip():
            self._run.explain(self._reported, line)
            self._reported = ""
        return "show"

    def _start_file(self, file: re.Match[str]) -> None:
        self.is_open = True
        # The name of a project may come first, and is padded only if it has a colour.
        self._file = " ".join(word.removeprefix("./") for word in file["file"].split())
        self._file_failed = file["word"] == "FAIL"
        self._suites = []
        self._is_listing = True
        self._reported = ""

    def _read_listing(self, line: str) -> Display:
        text = line.lstrip(" ")
        depth = (len(line) - len(text)) // 2 - 1
        test = _TEST.match(text)
        if not test:
            self._suites[depth:] = [text]
            return "show"
        self._has_listed = True
        outcome = _OUTCOMES[test["mark"]]
        id = "::".join([self._file, *self._suites[:depth], test["name"]])
        self._run.record_another(id, outcome)
        return "hide" if outcome == "passed" else "show"

    def _start_report(self, title: str) -> None:
        self._reported = ""
        if not self._file_failed or title == "Console":
            return
        if title == "Test suite failed to run":
            self._reported = self._file
            self._run.record_load_error(self._file)
            return
        self._reported = "::".join([self._file, *title.split(" › ")])
        if not self._has_listed:
            self._run.record(self._reported, "failed")
