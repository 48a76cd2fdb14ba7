"""Reads pytest's output.

A run prints up to four parts, and options can take any of them away:

1. Progress: a line for each test, or a character.
2. Reports: tracebacks, with whatever the test printed.
3. The short summary: a line for each test of the kinds that `-r` chose.
4. The counts.

The last two are the run's *ending*. A test that runs pytest puts all four parts into a report, so
what looks like an ending may be a quotation. Hence:

- Once the reports begin, progress is ignored until an ending that fits the run's own progress.
- After captured output even an ending that fits is provisional. A later one replaces it, unless a
  new run has begun in between.
"""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.proof.results import TestOutcome
from pilothouse.core.proof.runners.parser import Display, Parser, counts_in
from pilothouse.core.proof.runners.tally import MAX_NAMES, UNFINISHED

_OUTCOMES: Final[dict[str, TestOutcome]] = {
    "PASSED": "passed",
    "FAILED": "failed",
    "ERROR": "failed",
    "SKIPPED": "skipped",
    "XFAIL": "skipped",
    "XPASS": "skipped",
}
_WORD_BY_MARK: Final = {
    ".": "PASSED",
    "F": "FAILED",
    "E": "ERROR",
    "s": "SKIPPED",
    "x": "XFAIL",
    "X": "XPASS",
}

_WORD: Final = rf"(?P<word>{'|'.join(_OUTCOMES)})"
_PATH: Final = r"[^\s:][^:]{0,500}\.\w+"
_ID: Final = rf"(?P<id>{_PATH}::[^\s\[]++(?:\[.*?\])?)"
_SHARE_DONE: Final = r"\[ *\d+(?:%|/\d+)\]"
_AFTER_WORD: Final = rf"(?: \(.*\))?(?: +{_SHARE_DONE}| +[\d.]+[mu]?s)? *$"
_COUNT_LIST: Final = (
    r"(?:no tests ran|\d+ (?:passed|failed|skipped|deselected|xfailed|xpassed|warning|error)"
    r"[a-z\d, ]*) in \d+\.\d+(?:s| seconds)(?: \([\d:]+\))?"
)
_REPORTS_TITLE: Final = r"=+ (?:ERRORS|FAILURES|X?PASSES|XFAILURES) =+$"

_SESSION_START: Final = "= test session starts ="
_RESULT: Final = re.compile(rf"{_ID}(?: <- \S+)? {_WORD}{_AFTER_WORD}")
_WORKER_RESULT: Final = re.compile(rf"\[gw\d+\](?: {_SHARE_DONE})? {_WORD} {_ID}(?: <- \S+)? *$")
_TEST_START: Final = re.compile(rf"{_ID} (?P<printed>.*)")
_LATE_RESULT: Final = re.compile(rf"{_WORD}{_AFTER_WORD}")
_MARKS: Final = re.compile(rf"(?:\S+\.\w+ )?(?P<marks>[.FEsxXRu,-]++) *{_SHARE_DONE}$")
_REPORTS: Final = re.compile(_REPORTS_TITLE)
_REPORT: Final = re.compile(r"_+ (?:ERROR at \w+ of )?(?!_ )(?P<title>.+) _+$")
_CAPTURED: Final = re.compile(r"-+ Captured \w+")
_EXCEPTION: Final = re.compile(r"E +(?:assert |[\w.]+: )")
_SUMMARY: Final = re.compile(r"=+ short test summary info =+$")
_SUMMARY_LINE: Final = re.compile(
    rf"{_WORD} (?P<id>[^\[]+?(?:\[.*?\][^\s\[]*)?)(?: - (?P<message>.*))?$"
)
# Before version 8, no dash comes before the message.
_UNEXPECTED_PASS: Final = re.compile(rf"(?P<word>XPASS) {_ID}(?: (?P<message>.*))?$")
_FAILED_SUBTEST: Final = re.compile(r"^SUBFAIL(?:ED)?\W.*?(?=\S+\.py::)")
_SKIPPED_AT: Final = re.compile(r"SKIPPED \[\d+\] (?P<file>[^/:][^:]*):")
_COUNTS: Final = re.compile(rf"(?P<rule>=+ )?{_COUNT_LIST}(?: =+)?$")
_BAD_CONFTEST: Final = re.compile(r"ImportError while loading conftest '(?P<file>.+)'\.$")
_COLLECTING: Final = "ERROR collecting "


@dataclass
class _Ending:
    """A short summary and the counts after it."""

    messages: dict[tuple[str, str], str] = field(default_factory=dict)
    """By the word, such as `FAILED`, and the id."""
    files_with_skips: dict[str, None] = field(default_factory=dict)
    counts: Counter[str] | None = None
    has_title: bool = True
    is_quoted: bool = False
    failures: int = 0
    """How many of the messages are of a failure or an error."""


class PytestParser(Parser):
    """Reads pytest 6 and later, at any verbosity, and with xdist."""

    OPENING = (
        rf"=+ (?:test session starts|short test summary info) =|{_REPORTS_TITLE}"
        rf"|(?:=+ )?{_COUNT_LIST}|[^\s:]++::\S[^\n]*? |\[gw\d+\] "
        rf"|(?:\S+\.py )?[.FEsxXRu,-]++ *{_SHARE_DONE}|(?:FAILED|ERROR) \S+\.py\b"
        r"|ImportError while loading conftest"
    )

    def _reset(self) -> None:
        super()._reset()
        self._has_header = False
        self._progress: Counter[str] = Counter()
        self._named: set[tuple[str, str]] = set()
        """Each word and id in the progress. A test may pass, and then have an error as well."""
        self._running = ""
        self._inner_sessions = 0
        self._is_past_progress = False
        self._has_captured_output = False
        self._title = ""
        self._errors: dict[str, str] = {}
        """The gist of each report, by its title."""
        self._ending: _Ending | None = None

    @property
    def is_quoting(self) -> bool:
        return self._inner_sessions > 0 or (self._is_past_progress and not self._ending_fits())

    def read(self, line: str) -> Display:
        if self._is_past_progress and not self.is_quoting and _begins_a_run(line):
            self.close()
        self.is_open = True
        if _starts_a_session(line):
            self._start_session(line)
        elif counts := _COUNTS.match(line):
            self._read_counts(line, has_rule=bool(counts["rule"]))
        elif self._is_interrupted():
            pass
        elif _SUMMARY.match(line):
            self._is_past_progress = True
            self._title = ""
            self._ending = _Ending(is_quoted=self._inner_sessions > 0)
        elif _REPORTS.match(line):
            self._is_past_progress = True
        elif self._is_past_progress:
            return self._read_after_progress(line)
        else:
            return self._read_progress(line)
        return "show"

    def _is_interrupted(self) -> bool:
        """Returns whether another session has broken into the progress or the short summary.

        That happens under -s, and where the summary gives whole messages, as it does in CI.
        """
        ending = self._ending
        is_in_summary = ending is not None and ending.counts is None and not ending.is_quoted
        return self._inner_sessions > 0 and (is_in_summary or not self._is_past_progress)

    def _start_session(self, line: str) -> None:
        # It may share a line with the name of the test that ran it.
        if self._inner_sessions:
            pass
        elif self._is_past_progress:
            self._read_after_progress(line)
        else:
            self._read_progress(line)
        is_in_a_test = self._running and (self._has_header or not line.startswith("="))
        if self._is_past_progress or is_in_a_test:
            self._inner_sessions += 1
        else:
            self.close()
            self.is_open = True
            self._has_header = True

    def _read_progress(self, line: str) -> Display:
        if result := _WORKER_RESULT.match(line) or _RESULT.match(line):
            return self._record_progress(result["word"], result["id"])
        if self._running and (result := _LATE_RESULT.match(line)):
            return self._record_progress(result["word"], self._running)
        if marks := _MARKS.match(line):
            self._progress.update(filter(None, map(_WORD_BY_MARK.get, marks["marks"])))
        elif line.startswith(("FAILED ", "ERROR ")) and not self._has_started():
            # Only the end of the output is here.
            self._is_past_progress = True
            self._ending = _Ending(has_title=False)
            return self._read_after_progress(line)
        elif conftest := _BAD_CONFTEST.match(line):
            self._title = _COLLECTING + conftest["file"]
            self._errors[self._title] = ""
        elif self._title and line.startswith("E "):
            self._read_report(line)
        elif start := _TEST_START.match(line):
            self._running = start["id"]
            return "show" if start["printed"] else "heading"
        elif not self._has_started() and not self._title:
            self.is_open = False
        return "show"

    def _has_started(self) -> bool:
        return bool(self._has_header or self._progress or self._running)

    def _record_progress(self, word: str, id: str) -> Display:
        self._running = ""
        self._progress[word] += 1
        self._run.record(id, _OUTCOMES[word])
        if id in self._run.outcomes:
            self._named.add((word, id))
        return "hide" if word == "PASSED" else "show"

    def _read_after_progress(self, line: str) -> Display:
        if self._ending and self._ending.counts is None and self._read_summary(line, self._ending):
            is_own_pass = line.startswith("PASSED ") and not self._ending.is_quoted
            return "hide" if is_own_pass else "show"
        self._read_report(line)
        return "show"

    def _read_summary(self, line: str, ending: _Ending) -> bool:
        """Returns whether the line is one of the short summary's."""
        if len(ending.messages) + len(ending.files_with_skips) >= 2 * MAX_NAMES:
            return False
        if skip := _SKIPPED_AT.match(line):
            ending.files_with_skips[skip["file"]] = None
            return True
        entry = _UNEXPECTED_PASS.match(line) or _SUMMARY_LINE.match(
            _FAILED_SUBTEST.sub("FAILED ", line)
        )
        # Only an error can be of a whole file or folder. Log lines start with that word too.
        if not entry or not ("::" in entry["id"] or re.match(r"ERROR \S+(?: - |$)", line)):
            return False
        ending.messages.setdefault((entry["word"], entry["id"]), entry["message"] or "")
        if _OUTCOMES[entry["word"]] == "failed":
            ending.failures += 1
        return True

    def _read_report(self, line: str) -> None:
        if _CAPTURED.match(line):
            self._has_captured_output = True
            self._title = ""
        elif self._inner_sessions or len(self._errors) >= MAX_NAMES:
            pass
        elif report := _REPORT.match(line):
            self._title = report["title"]
            self._errors.setdefault(self._title, "")
        elif self._title and line.startswith("E "):
            known = self._errors[self._title]
            # A syntax error's first lines only say where it is.
            if not known or (_EXCEPTION.match(line) and not _EXCEPTION.match(known)):
                self._errors[self._title] = line[:400]

    def _read_counts(self, line: str, *, has_rule: bool) -> None:
        counts = counts_in(line)
        is_interrupted = self._is_interrupted()
        is_quoted = self._has_header and not has_rule
        if self._inner_sessions and has_rule:
            self._inner_sessions -= 1
            is_quoted = True
        if is_interrupted or (is_quoted and not self._is_past_progress):
            return
        has_ended = self._ending and self._ending.counts is not None and self._ending_fits()
        if has_ended and not counts["failed"] + _errors_in(counts):
            self.close()  # A run that printed reports cannot end like this, so it is another.
        if self._ending is None or self._ending.counts is not None:
            self._ending = _Ending()
        self._ending.counts = counts
        self._ending.is_quoted = is_quoted
        may_be_quoted = self._has_captured_output or not self._ending_fits()
        if not self._is_past_progress or not may_be_quoted:
            self.close()

    def _ending_fits(self) -> bool:
        ending = self._ending
        if ending is None or ending.is_quoted:
            return False
        if ending.counts is None:
            # Only -qq prints no counts, and it prints no header either.
            failures = self._progress["FAILED"] + self._progress["ERROR"]
            return not self._has_header and ending.failures >= failures
        return (
            ending.counts["failed"] >= self._progress["FAILED"]
            and ending.counts["passed"] >= self._progress["PASSED"]
        )

    def close(self) -> None:
        ending = self._ending or _Ending()
        had_results = self._has_header or self._progress
        if had_results and self._running and not self._ending and not self._is_past_progress:
            self._run.record(self._running, "failed")
            self._run.explain(self._running, UNFINISHED)
        # Without either, lines such as `ERROR main.py` may be any program's.
        if ending.has_title or ending.counts is not None:
            self._record_summary(ending)
        self._record_reports()
        if had_results or ending.counts is not None:
            self._run.counts = self._counts(ending)
            self._record_skipped_files(ending, self._run.counts["skipped"])
        super().close()

    def _record_summary(self, ending: _Ending) -> None:
        has_named_progress = bool(self._named)
        for (word, id), message in ending.messages.items():
            is_test = id in self._run.outcomes if has_named_progress else "::" in id
            if word == "ERROR" and not is_test:
                self._run.record_load_error(id)
            elif "::" in id:
                self._run.record(id, _OUTCOMES[word])
                self._named.add((word, id))
            # The summary cuts a message to the width of the screen.
            if _OUTCOMES[word] == "failed" and not message.endswith("..."):
                self._run.explain(id, message)

    def _record_reports(self) -> None:
        if not self._run.load_errors and not self._has_captured_output:
            for title in self._errors:
                if title.startswith(_COLLECTING):
                    self._run.record_load_error(title.removeprefix(_COLLECTING))
        titles = {name: _COLLECTING + name for name in self._run.load_errors}
        for id, outcome in self._run.outcomes.items():
            if outcome == "failed":
                titles[id] = id.partition("::")[2].replace("::", ".")
        for id, title in titles.items():
            self._run.explain(id, self._errors.get(title, "").removeprefix("E"))
        for (word, id), message in (self._ending or _Ending()).messages.items():
            if _OUTCOMES[word] == "failed":
                self._run.explain(id, message)

    def _counts(self, ending: _Ending) -> Counter[TestOutcome]:
        """Counts tests. Pytest counts reports, and takes a load error for one."""
        counts: Counter[TestOutcome] = Counter()
        if ending.counts is None:
            for word, number in self._progress.items():
                counts[_OUTCOMES[word]] += number
        else:
            given = ending.counts
            counts["passed"] = given["passed"]
            counts["skipped"] = given["skipped"] + given["xfailed"] + given["xpassed"]
            errors = max(0, _errors_in(given) - len(self._run.load_errors))
            counts["failed"] = given["failed"] + errors
        reports = Counter(_OUTCOMES[word] for word, _ in self._named)
        named = self._run.named_counts()
        unnamed = counts - reports
        return named + unnamed

    def _record_skipped_files(self, ending: _Ending, skipped: int) -> None:
        """Names the files that skipped themselves whole. Each counts as a test, with no id."""
        if not any(word == "PASSED" for word, _ in self._named):
            return
        unnamed = skipped - self._run.named_counts()["skipped"]
        files_with_tests = {id.partition("::")[0] for id in self._run.outcomes}
        files = [file for file in ending.files_with_skips if file not in files_with_tests]
        if len(files) >= unnamed:
            for file in files[:unnamed]:
                self._run.record(file, "skipped")


def _errors_in(counts: Counter[str]) -> int:
    return counts["error"] + counts["errors"]


def _starts_a_session(line: str) -> bool:
    # A traceback marks or indents each line that it quotes, so the counts would not be seen.
    return _SESSION_START in line and not line.startswith(("E ", ">", " "))


def _begins_a_run(line: str) -> bool:
    if line.startswith((*_OUTCOMES, "SUBFAIL")):
        return False
    if _starts_a_session(line):
        return True
    return any(pattern.match(line) for pattern in (_MARKS, _RESULT, _WORKER_RESULT))
