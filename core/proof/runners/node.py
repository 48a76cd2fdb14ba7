"""Reads Node's own test runner, in both of the formats that it may print when piped.

Older versions print TAP, and newer ones the `spec` format. Neither says which file a passing test
is in, so an id is only the names of the test and of the suites around it.

Node reports a file as a test of its own if it defines none, or if it cannot be loaded. The first
is no pass here, and the second is a load error.
"""

import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.proof.results import TestOutcome
from pilothouse.core.proof.runners.parser import Display, Parser
from pilothouse.core.proof.runners.tally import MAX_NAMES

_TOTAL: Final = re.compile(
    r"[#ℹ] (tests|suites|pass|fail|cancelled|skipped|todo|duration_ms) (\d{1,12})[\d.]*$"
)
_ERROR: Final = re.compile(r"(?:# )?(\w*Error\b.*)")

_SUBTEST: Final = re.compile(r"(?P<indent> *)# Subtest: (?P<name>.*)")
_POINT: Final = re.compile(
    r"(?P<indent> *)(?P<not>not )?ok \d+ - (?P<name>.*?)(?P<directive> # (?:SKIP|TODO|EXP).*)?$"
)
_FIELD: Final = re.compile(r"(?P<key>\w+): ?(?P<value>.*)")

_SPEC_LINE: Final = re.compile(
    r"(?P<indent> *)(?P<mark>[▶✔✖﹣⚠]) (?P<name>.*?)"
    r"(?: \((?P<time>[\d.]+)ms\)(?P<note> # .*)?|(?P<bare_note> # (?:SKIP|TODO)))?$"
)
_CALLER: Final = re.compile(r" +at (\w+)\.runInAsyncScope ")
_DEEPEST: Final = 100


def names_a_file(name: str) -> bool:
    """Returns whether the name of a top-level test is one that Node gave to a whole file."""
    if not re.search(r"\.[cm]?[jt]sx?$", name):
        return False
    return name.startswith("/") or (" " not in name and bool(re.search("/|test|spec", name)))


class _NodeParser(Parser):
    """What the two formats share: whole files as tests, and the totals at the end."""

    def _reset(self) -> None:
        super()._reset()
        self._totals: Counter[str] = Counter()
        self._files: Counter[TestOutcome] = Counter()
        self._printed_error = ""
        """What Node printed when it could not load a file. The file's name comes later."""

    def _record_file(self, name: str, outcome: TestOutcome) -> None:
        self._files[outcome] += 1
        if outcome == "failed":
            self._run.record_load_error(name, self._printed_error)

    def _read_other(self, line: str) -> bool:
        """Reads a line that is no test's result. Returns whether it is the last of the totals."""
        if error := _ERROR.match(line):
            self._printed_error = error[1]
        total = _TOTAL.match(line)
        if not total:
            return False
        self._totals[total[1]] = int(total[2])
        if total[1] != "duration_ms" or "cancelled" not in self._totals:
            return False
        totals = self._totals
        self._run.counts = {
            "passed": max(0, totals["pass"] - self._files["passed"]),
            "failed": max(0, totals["fail"] + totals["cancelled"] - self._files["failed"]),
            "skipped": totals["skipped"] + totals["todo"],
        }
        return True


@dataclass
class _Point:
    """One result in TAP, with the YAML block that follows it."""

    path: list[str]
    outcome: TestOutcome
    block_indent: str
    fields: dict[str, str] = field(default_factory=dict)
    last_key: str = ""


class TapParser(_NodeParser):
    """Reads Node's TAP. What a test prints is a comment there, so it cannot pass for a result."""

    OPENING = r"# (?:Subtest: |tests \d+$|pass \d+$)|TAP version 13$"

    def _reset(self) -> None:
        super()._reset()
        self._path: list[str] = []
        self._point: _Point | None = None
        self._failed_depth = 0
        """How deep the last result was, if it or one before it in its suite failed."""

    @property
    def is_quoting(self) -> bool:
        return bool(self._point and self._point.fields)

    def read(self, line: str) -> Display:
        self.is_open = True
        if point := self._point:
            if line.startswith(point.block_indent) or not line:
                self._read_block(line.removeprefix(point.block_indent), point)
                return "hide" if point.outcome == "passed" else "show"
            self._end_point(point)
        if subtest := _SUBTEST.match(line):
            depth = min(len(subtest["indent"]) // 4, _DEEPEST)
            self._path[depth:] = [_unescape(subtest["name"])]
            return "heading"
        if result := _POINT.match(line):
            return self._start_point(result)
        if self._read_other(line):
            self.close()
        return "show"

    def _start_point(self, result: re.Match[str]) -> Display:
        depth = len(result["indent"]) // 4
        name = _unescape(result["name"])
        if self._path[depth : depth + 1] != [name]:
            return "show"  # Node announces every test, so this is another program's TAP.
        outcome: TestOutcome = "failed" if result["not"] else "passed"
        if result["directive"]:
            outcome = "skipped"
        self._point = _Point(self._path[: depth + 1], outcome, result["indent"] + "  ")
        return "hide" if outcome == "passed" else "show"

    def _read_block(self, line: str, point: _Point) -> None:
        if line == "...":
            self._end_point(point)
        elif entry := _FIELD.match(line):
            point.last_key = entry["key"]
            if point.last_key in ("duration_ms", "type", "failureType", "error"):
                point.fields[point.last_key] = entry["value"].strip("'\"")
        elif point.last_key == "error" and len(point.fields["error"]) < 400:
            point.fields["error"] = point.fields["error"].removeprefix("|-") + line

    def _end_point(self, point: _Point) -> None:
        self._point = None
        id = "::".join(point.path)
        reason = point.fields.get("error", "")
        has_failed_child = self._failed_depth > len(point.path)
        if point.outcome == "failed":
            self._failed_depth = len(point.path)
        else:
            self._failed_depth = min(self._failed_depth, len(point.path))
        if point.fields.get("type") == "suite":
            if point.outcome == "failed" and not has_failed_child:
                self._run.record_load_error(id, reason)
        elif len(point.path) == 1 and names_a_file(id):
            self._record_file(id, point.outcome)
        elif "duration_ms" in point.fields:
            id = self._run.record_another(id, point.outcome)
            if point.outcome == "failed":
                self._run.explain(id, reason)
        self._printed_error = ""

    def close(self) -> None:
        if self._point:
            self._end_point(self._point)
        super().close()


def _unescape(name: str) -> str:
    return re.sub(r"\\([\\#])", r"\1", name)


@dataclass
class _Group:
    """A suite, or a test with subtests. The `spec` format shows them alike."""

    name: str
    outcomes: set[TestOutcome] = field(default_factory=set)


class SpecParser(_NodeParser):
    """Reads the `spec` format. Only the totals tell whether its groups are suites or tests."""

    OPENING = r"▶ |[✔✖﹣⚠] [^\n]* \(\d+\.\d+ms\)|ℹ (?:tests|pass) \d+$|\w*Error\b"

    def _reset(self) -> None:
        super()._reset()
        self._groups: list[_Group] = []
        self._ended_groups: dict[str, TestOutcome] = {}
        self._failures: defaultdict[str, deque[str]] = defaultdict(deque)
        """The ids of the failed tests, by the bare name that their details come under."""
        self._detailed = ""
        """The id of the failure whose details are being printed."""
        self._follows_location = False

    def read(self, line: str) -> Display:
        result = _SPEC_LINE.match(line)
        if self._run.counts is not None:
            if self._read_details(line, result):
                return "show"
            self.close()
        display: Display = "show"
        if result and self._is_result(result):
            display = self._read_result(result)
        elif self._detailed and line.startswith(" "):
            self._read_error(line)
        else:
            self._read_other(line)
        self.is_open = bool(self._groups or self._totals or self._files or not self._run.is_empty)
        return display

    def _is_result(self, result: re.Match[str]) -> bool:
        """Tells a result from a test's own text, by its place and its very exact time."""
        depth, odd = divmod(len(result["indent"]), 2)
        if odd or depth > min(len(self._groups), _DEEPEST):
            return False
        if result["mark"] == "▶" or "." in (result["time"] or ""):
            return True
        # A test that was cancelled has no time.
        return result["mark"] != "✔" and depth > 0

    def _read_result(self, result: re.Match[str]) -> Display:
        depth = len(result["indent"]) // 2
        name = result["name"]
        self._detailed = ""
        group = self._groups[depth] if depth < len(self._groups) else None
        del self._groups[depth:]
        if result["mark"] == "▶":
            if not result["time"]:
                self._groups.append(_Group(name))
            return "show"

        outcome = _spec_outcome(result)
        id = "::".join([*(parent.name for parent in self._groups), name])
        for parent in self._groups:
            parent.outcomes.add(outcome)
        if group and group.name == name and (outcome != "failed" or "failed" in group.outcomes):
            if outcome in group.outcomes and len(self._ended_groups) < MAX_NAMES:
                self._ended_groups[id] = outcome
        elif depth == 0 and names_a_file(name):
            self._record_file(name, outcome)
        else:
            id = self._run.record_another(id, outcome)
            if outcome == "failed" and id in self._run.outcomes:
                self._failures[name].append(id)
                self._detailed = id
        self._printed_error = ""
        return "hide" if outcome == "passed" else "show"

    def _read_details(self, line: str, result: re.Match[str] | None) -> bool:
        """Reads the failures that are listed after the totals. Returns False once they are over."""
        follows_location = self._follows_location
        self._follows_location = line.startswith("test at ")
        if line.startswith(" "):
            self._read_error(line)
        elif result and follows_location:
            ids = self._failures.get(result["name"])
            self._detailed = ids.popleft() if ids else ""
        elif line and line != "✖ failing tests:" and not self._follows_location:
            return False
        return True

    def _read_error(self, line: str) -> None:
        if not self._detailed:
            return
        self._run.explain(self._detailed, line)
        if caller := _CALLER.match(line):
            if caller[1] == "Suite":  # The error came from the body of a `describe`.
                self._run.outcomes.pop(self._detailed, None)
                self._run.record_load_error(self._detailed)
            self._detailed = ""

    def close(self) -> None:
        if counts := self._run.counts:
            named = self._run.named_counts()
            for id, outcome in self._ended_groups.items():
                if counts[outcome] > named[outcome]:
                    self._run.record(id, outcome)
            if not counts["passed"]:  # What seemed to pass were suites with no test in them.
                outcomes = self._run.outcomes.items()
                self._run.outcomes = {id: each for id, each in outcomes if each != "passed"}
        super().close()


def _spec_outcome(result: re.Match[str]) -> TestOutcome:
    if result["note"] or result["bare_note"] or result["mark"] in "﹣⚠":
        return "skipped"
    return "passed" if result["mark"] == "✔" else "failed"
