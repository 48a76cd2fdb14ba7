"""Reads vitest's output.

The verbose reporter gives a line to each test. Every reporter then has a report on each failed
suite and each failed test, and the counts. What a test logs comes under a line that says so.
"""

import re
from typing import Final

from pilothouse.core.proof.results import TestOutcome
from pilothouse.core.proof.runners.parser import Display, Parser, counts_in
from pilothouse.core.proof.runners.tally import MAX_NAMES

_OUTCOMES: Final[dict[str, TestOutcome]] = {
    "✓": "passed",
    "×": "failed",
    "↓": "skipped",
    "□": "skipped",
}
_BANNER: Final = re.compile(r" (?:RUN|DEV) +v\d+\.\d+")
_TEST: Final = re.compile(r" (?P<mark>[✓×↓□]) (?P<name>[^>]+\.\w+ > .*)")
_AFTER_RUN_TEST: Final = re.compile(
    r"(?: \d+ms)?(?: \((?:retry|repeat) x\d+\)){0,2}(?: \d+ MB heap used)?$"
)
# A test that skips itself has run, and may give a note.
_AFTER_SKIPPED_TEST: Final = re.compile(r" \d+ms(?: \[.*\])?$")
_LOG: Final = re.compile(r"std(?:out|err) \| ")
_SECTION: Final = re.compile(r"⎯+ (?P<title>Failed Suites|Failed Tests|Unhandled Errors) ")
_REPORT: Final = re.compile(r" FAIL  (?P<name>.+?)(?P<whole_file> \[ [^\[\]]+ \])?$")
_COUNTS: Final = re.compile(r" +Tests  (?:no tests|\d+ [a-z].*\(\d+\))$")
_UNHANDLED: Final = "(outside any test)"


class VitestParser(Parser):
    """Reads vitest's default, dot and verbose reporters."""

    OPENING = (
        r" (?:RUN|DEV) +v\d|⎯+ Failed | FAIL  [^\n]*(?: > | \]$)| +Tests  (?:no|\d)"
        r"|No test files found"
    )

    def _reset(self) -> None:
        super()._reset()
        self._is_in_log = False
        self._section = ""
        self._reported: list[str] = []
        """The failures whose reason is the next line. Those with the same error share a report."""

    @property
    def is_quoting(self) -> bool:
        return self._is_in_log or bool(self._section)

    def read(self, line: str) -> Display:
        self.is_open = True
        if self._is_in_log or (_LOG.match(line) and not self._section):
            self._is_in_log = bool(line)
        elif _COUNTS.match(line) or line.startswith("No test files found"):
            self._end(line)
        elif section := _SECTION.match(line):
            self._section = section["title"]
            if self._section == "Unhandled Errors":
                self._run.record_load_error(_UNHANDLED)
        elif report := _REPORT.match(line):
            self._start_report(report)
        elif self._section or self._reported:
            self._read_reason(line)
        elif test := _TEST.match(line):
            return self._record(test)
        elif _BANNER.match(line):
            self.close()
            self.is_open = True
        return "show"

    def _record(self, test: re.Match[str]) -> Display:
        outcome = _OUTCOMES[test["mark"]]
        suffix = _AFTER_SKIPPED_TEST if outcome == "skipped" else _AFTER_RUN_TEST
        self._run.record_another(_id(suffix.sub("", test["name"], count=1)), outcome)
        return "hide" if outcome == "passed" else "show"

    def _start_report(self, report: re.Match[str]) -> None:
        id = _id(report["name"])
        if report["whole_file"] or self._section == "Failed Suites":
            self._run.record_load_error(id)
        elif "::" not in id:
            return  # Jest starts a file like this.
        elif self._run.outcomes.get(f"{id} #2") is None:
            self._run.record(id, "failed")
        if len(self._reported) < MAX_NAMES:
            self._reported.append(id)

    def _read_reason(self, line: str) -> None:
        if self._section == "Unhandled Errors" and re.match(r"\w*Error\b", line):
            self._run.explain(_UNHANDLED, line)
        for id in self._reported:
            self._run.explain(id, line)
        self._reported.clear()

    def _end(self, line: str) -> None:
        counts = counts_in(line)
        skipped = counts["skipped"] + counts["todo"] + counts["expected"]
        self._run.counts = {
            "passed": counts["passed"],
            "failed": counts["failed"],
            "skipped": skipped,
        }
        self.close()


def _id(name: str) -> str:
    file, *names = name.split(" > ")
    # The name of a project may come first: between bars, or padded if it has a colour.
    file = " ".join(file.replace("|", " ").split())
    return "::".join([file, *names])
