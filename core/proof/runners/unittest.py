"""Reads the output of Python's unittest.

With -v, a test's name is printed before it runs and its status after, with whatever it prints in
between. That can look like any status, so the reports at the end decide which tests failed. The
statuses serve for skips, and for a run that never got to its reports.

An error in `setUpClass` or `setUpModule` is a load error, since the tests behind it go unnamed.
"""

import re
from collections import Counter
from typing import Final

from pilothouse.core.proof.results import TestOutcome
from pilothouse.core.proof.runners.parser import Display, Parser
from pilothouse.core.proof.runners.tally import MAX_NAMES, UNFINISHED

_NAME: Final = r"(?P<method>[\w.]+) \((?P<place>[\w.<>]+)\)"
_START: Final = re.compile(rf"{_NAME}(?: \.\.\. (?P<rest>.*))?$")
# Before Python 3.11, a test whose subtest failed leaves its line open.
_NEXT_START: Final = re.compile(r" \.\.\. (?=\w+ \([\w.]+\)(?: \.\.\. |$))")
_STATUS: Final = re.compile(
    r"(?:ok|FAIL|ERROR|expected failure|unexpected success|skipped ['\"].*['\"])$"
)
_REPORT: Final = re.compile(rf"(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_NAME}")
_RAN: Final = re.compile(r"Ran (\d{1,12}) tests? in [\d.]+s$")
_VERDICT: Final = re.compile(r"(?:OK|FAILED|NO TESTS RAN)(?: \((?P<counts>.*)\))?$")
_REPORT_RULE: Final = "=" * 70
_FIXTURES: Final = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")
_LOADER: Final = "unittest.loader."


class UnittestParser(Parser):
    """Reads unittest's text runner, which Django's tests use too."""

    OPENING = r"[\w.]++ \([\w.<>]+\)(?: \.\.\. |$)|={70}$|Ran \d+ tests? in "

    def _reset(self) -> None:
        super()._reset()
        self._statuses: dict[str, str] = {}
        """For each test that started. It is empty until the test ends."""
        self._running = ""
        self._unconfirmed = ""
        """A name alone on its line. It is a test's if a docstring and three dots follow."""
        self._follows_rule = False
        self._reports = 0
        self._unloaded_modules = 0
        self._reported = ""
        self._is_in_traceback = False
        self._ran: int | None = None

    @property
    def is_quoting(self) -> bool:
        return "::test" in self._running or self._reports > 0

    def read(self, line: str) -> Display:
        display = self._read(line)
        self._follows_rule = line == _REPORT_RULE
        has_begun = self._statuses or self._reports or self._ran is not None
        self.is_open = bool(has_begun or self._unconfirmed or self._follows_rule)
        return display

    def _read(self, line: str) -> Display:
        if ran := _RAN.match(line):
            # A smaller run is one that a test ran, and printed or quoted.
            if int(ran[1]) >= self._tests_run() and not self._is_in_a_test():
                self._ran = int(ran[1])
        elif self._ran is not None and (verdict := _VERDICT.match(line)):
            self._end(self._ran, verdict["counts"] or "")
        elif self._follows_rule and (report := _REPORT.match(line)):
            self._start_report(report["method"], report["place"])
        elif self._reports:
            self._read_traceback(line)
        else:
            *earlier_parts, last_part = _NEXT_START.split(line)
            for part in earlier_parts:
                self._read_progress(f"{part} ... ")
            display = self._read_progress(last_part)
            return "show" if earlier_parts else display
        return "show"

    def _is_in_a_test(self) -> bool:
        return "::test" in self._running and not self._reports

    def _tests_run(self) -> int:
        # Python 3.12.1 leaves skipped tests out of its count.
        return sum(not status.startswith("skipped") for status in self._statuses.values())

    def _read_progress(self, line: str) -> Display:
        unconfirmed = self._unconfirmed
        self._unconfirmed = ""
        start = _START.match(line)
        # Other programs print lines such as `name (thing) ... ok`. A class has a dot before it.
        if start and (start["rest"] is None or "." in start["place"]):
            id = _id(start["method"], start["place"])
            if start["rest"] is None:
                self._unconfirmed = id
                return "heading"
            self._start(id)
            line = f" ... {start['rest']}"
        elif unconfirmed and " ... " in line:
            self._start(unconfirmed)
        if self._running and (status := _STATUS.search(line)):
            self._statuses[self._running] = status[0][:20]
            self._running = ""
            if line.endswith(" ... ok") or line == "ok":
                return "hide"
        return "show"

    def _start(self, id: str) -> None:
        if len(self._statuses) < MAX_NAMES:
            self._running = id
            self._statuses[id] = ""

    def _start_report(self, method: str, place: str) -> None:
        id = _id(method, place)
        self._reports += 1
        self._is_in_traceback = False
        self._reported = id
        if method in _FIXTURES or place.startswith(_LOADER):
            self._run.record_load_error(id)
            self._statuses.pop(id, None)
            if place.startswith(_LOADER):
                self._unloaded_modules += 1
        elif id in self._statuses or not self._statuses:
            self._run.record(id, "failed")

    def _read_traceback(self, line: str) -> None:
        if line.startswith("Traceback "):
            self._is_in_traceback = True
        elif self._is_in_traceback and line and not line.startswith(" "):
            self._is_in_traceback = False
            self._run.explain(self._reported, line)

    def _end(self, ran: int, summary: str) -> None:
        given = Counter({word: int(n) for word, n in re.findall(r"(\w[\w ]*)=(\d{1,12})", summary)})
        for id, status in self._statuses.items():
            outcome = _outcome(status)
            self._run.record(id, "passed" if outcome == "failed" else outcome)
            if status == "unexpected success":
                self._run.record(id, "failed")
        if len(self._statuses) + self._unloaded_modules < ran or not self._statuses:
            problems = given["failures"] + given["errors"] + given["unexpected successes"]
            failed = self._run.named_counts()["failed"] + max(0, problems - self._reports)
            skipped = given["skipped"] + given["expected failures"]
            passed = max(0, ran - self._unloaded_modules - failed - skipped)
            self._run.counts = {"passed": passed, "failed": failed, "skipped": skipped}
        super().close()

    def close(self) -> None:
        if any("::test" in id for id in self._statuses):
            for id, status in self._statuses.items():
                self._run.record(id, _outcome(status))
                if not status:
                    self._run.explain(id, UNFINISHED)
        super().close()


def _outcome(status: str) -> TestOutcome:
    if status.startswith(("skipped", "expected")):
        return "skipped"
    return "passed" if status == "ok" else "failed"


def _id(method: str, place: str) -> str:
    """Returns `module::Class::method`, or as much of it as a fixture or a module has."""
    if place.startswith(_LOADER):
        return method
    if method.endswith("Module") and method in _FIXTURES:
        return place
    # Since Python 3.11, the place ends with the method.
    owner = "::".join(place.removesuffix(f".{method}").rsplit(".", 1))
    return owner if method in _FIXTURES else f"{owner}::{method}"
