"""Reads the output of `go test`, as text or as the JSON that wraps that text.

A package's name comes last, on the line with `ok` or `FAIL`, so its tests wait for that. With -v
each test is announced, and a result counts only for a test that is running. Without -v, go names
only failures and gives no count, so a package that passes counts as one test with no name.
"""

import json
import re
from typing import Final

from pilothouse.core.proof.results import TestOutcome
from pilothouse.core.proof.runners.parser import Display, Parser
from pilothouse.core.proof.runners.tally import MAX_NAMES, UNFINISHED, RunReport

_OUTCOMES: Final[dict[str, TestOutcome]] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_ANNOUNCEMENT: Final = re.compile(r"=== (?P<word>RUN|PAUSE|CONT|NAME) +(?P<name>\S*)$")
# It is searched for, since it follows a test's last print on the same line.
_RESULT: Final = re.compile(r"--- (?P<word>PASS|FAIL|SKIP): (?P<name>\S+) \([\d.]+s\)$")
_MESSAGE: Final = re.compile(r"\s+(?:\S+\.go:\d+:|Error:)\s+(\S.*)|(panic: .*)")
_PACKAGE: Final = re.compile(r"(?P<word>ok  |FAIL|\?   )\t(?P<name>\S+)(?P<note>.*)")
_BUILD: Final = re.compile(r"# (?P<name>\S+?)(?:_test)?(?: \[\S+\])?$")
_COMPILER_ERROR: Final = re.compile(r"\S+\.go:\d+:|package \S+")
_MOST_PACKAGES: Final = 10_000


class _Package:
    """The tests of one package, until the line that names it."""

    def __init__(self) -> None:
        self.run = RunReport()
        self.running: dict[str, bool] = {}
        """For each test that has no result yet, whether it is under way and not paused."""
        self.is_verbose = False
        self._speaker = ""
        self._messages: dict[str, str] = {}
        """The last thing that each test logged, which for a failure is most likely the reason."""

    def read(self, line: str) -> Display:
        if announcement := _ANNOUNCEMENT.match(line):
            self._announce(announcement["word"], announcement["name"])
            return "heading"
        result = _RESULT.search(line)
        if result and self._is_real(result, before=line[: result.start()]):
            name = result["name"]
            self.running.pop(name, None)
            self.run.record(name, _OUTCOMES[result["word"]])
            if result["word"] == "FAIL":
                self._speaker = name
            else:
                self._messages.pop(name, None)
            if result["word"] == "PASS" and not line[: result.start()].strip():
                return "hide"
        elif (message := _MESSAGE.match(line)) and len(self._messages) < MAX_NAMES:
            self._messages[self._speaker] = (message[1] or message[2])[:400]
        return "show"

    def _announce(self, word: str, name: str) -> None:
        self.is_verbose = True
        self._speaker = name
        if name in self.running or (word == "RUN" and len(self.running) < MAX_NAMES):
            self.running[name] = word != "PAUSE"

    def _is_real(self, result: re.Match[str], before: str) -> bool:
        parent, is_subtest, _ = result["name"].partition("/")
        if before.isspace() and not (is_subtest and parent in self.run.outcomes):
            return False  # Go indents what a test logs.
        if self.is_verbose:
            return result["name"] in self.running
        return result["word"] == "FAIL"

    def end(self, name: str, *, failed: bool) -> RunReport:
        """Returns the results, under the package's name if that is known."""
        outcomes = self.run.outcomes
        if failed and "failed" not in outcomes.values():
            for test, is_under_way in self.running.items():
                if is_under_way and "/" not in test:
                    outcomes[test] = "failed"
                    self._messages.setdefault(test, UNFINISHED)
        run = RunReport()
        for test, outcome in outcomes.items():
            # In a package that passed, a failure is only something that a test printed.
            if failed or outcome != "failed":
                id = f"{name}::{test}" if name else test
                run.record(id, outcome)
                if outcome == "failed":
                    run.explain(id, self._messages.get(test, ""))
        if name and failed and "failed" not in outcomes.values():
            run.record_load_error(name, self._messages.get("", ""))
        return run


class GoParser(Parser):
    """Reads `go test` for any number of packages."""

    OPENING = (
        r"=== RUN |[^\n-]*+--- FAIL: |(?:ok  |FAIL|\?   )\t|# \S+(?: \[\S+\])?$|panic: "
        r'|\{"(?:Time|ImportPath|Action)":'
    )

    def _reset(self) -> None:
        super()._reset()
        self._packages: dict[str, _Package] = {}
        """By name in JSON, where they interleave. Text has one at a time, with no name yet."""
        self._building = ""
        self._build_errors: dict[str, str] = {}

    @property
    def is_quoting(self) -> bool:
        return "" in self._packages and bool(self._packages[""].running)

    def read(self, line: str) -> Display:
        if line.startswith('{"') and not self.is_quoting:
            self._read_event(line)
            display: Display = "show"
        else:
            display = self._read_text(line, key="")
        package = self._packages.get("")
        has_tests = package and (package.running or package.run.outcomes)
        self.is_open = bool(self._building or has_tests)
        return display

    def _read_event(self, line: str) -> None:
        try:
            event = json.loads(line)
        except (ValueError, RecursionError):
            return
        if event.get("Action") in ("output", "build-output"):
            text = str(event.get("Output", "")).removesuffix("\n")
            self._read_text(text, key=str(event.get("Package", "")))

    def _read_text(self, line: str, key: str) -> Display:
        building = self._building
        self._building = ""
        if ending := _PACKAGE.match(line):
            self._end_package(ending, self._packages.pop(key, _Package()))
        elif build := _BUILD.match(line):
            # Vet repeats the name in brackets.
            self._building = building if line.startswith("# [") else build["name"]
        elif building and _COMPILER_ERROR.match(line):
            if len(self._build_errors) < _MOST_PACKAGES:
                self._build_errors[building] = line[:400]
        elif key in self._packages:
            return self._packages[key].read(line)
        elif len(self._packages) < _MOST_PACKAGES:
            self._packages[key] = _Package()
            return self._packages[key].read(line)
        return "show"

    def _end_package(self, ending: re.Match[str], package: _Package) -> None:
        name = ending["name"]
        run = package.end(name, failed=ending["word"] == "FAIL")
        if ending["note"].endswith(" failed]"):
            # The error may be in a package that this one imports.
            latest_error = next(reversed(self._build_errors.values()), "")
            run.explain(name, self._build_errors.get(name, latest_error))
        if run.is_empty:
            has_passed = ending["word"] == "ok  " and "[no tests to run]" not in ending["note"]
            run.counts = {"passed": 1 if has_passed else 0}
        self._tally.add(run)

    def close(self) -> None:
        for name, package in self._packages.items():
            self._tally.add(package.end(name, failed=True))
        self._reset()
