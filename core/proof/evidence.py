"""The runs of one check on several versions of the tree, and which of them is still needed.

The changed files are of two kinds. *Judges* are tests and whatever decides how they run. *Work* is
the rest. "Old" is as a file was when the person's request began.

    Run              Work   Judges   Tells
    before           old    old      Which tests were red
    after            new    new      Which are green
    original_tests   new    old      Whether the code made them pass
    without_change   old    new      Whether the tests need the work

If only one kind changed, the last two are the same as the first two, and are not run again. One
more run, `without_ignored`, leaves out the new source files that git ignores, if there are any.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Final

from pilothouse.core.proof.commands import could_not_run
from pilothouse.core.proof.intent import short_name
from pilothouse.core.proof.results import TestOutcome, TestResults
from pilothouse.core.protocol.proof import CheckSource, SideRun

_ADDS_A_SKIP: Final = r"(?im)^\+.*(skip|xfail|todo|ignore|expectedFailure)"


@dataclass(frozen=True)
class Run:
    """One run of a check."""

    exit_code: int | None
    results: TestResults | None = None
    """None if no known runner spoke, so that the exit code is all there is."""
    output: str = ""
    ending: str = ""
    """Completes the sentence "The command …"."""

    @property
    def failures(self) -> list[str]:
        return self.results.failures if self.results else []

    @property
    def load_errors(self) -> list[str]:
        return list(self.results.load_errors) if self.results else []

    @property
    def red(self) -> list[str]:
        """The tests that failed, and what could not be loaded."""
        return self.failures + self.load_errors

    @property
    def passed_count(self) -> int:
        return self.results.passed if self.results else 0

    @property
    def skipped_count(self) -> int:
        return self.results.skipped if self.results else 0

    @property
    def test_count(self) -> int:
        return self.results.total if self.results else 0

    @property
    def has_failure(self) -> bool:
        """A runner's word counts whatever the exit code."""
        counted_a_failure = self.results is not None and self.results.failed > 0
        return self.exit_code != 0 or bool(self.red) or counted_a_failure

    @property
    def passed_no_test(self) -> bool:
        return self.results is not None and self.results.passed == 0

    @property
    def is_green(self) -> bool:
        return not self.has_failure and not self.passed_no_test

    def outcome_of(self, test: str) -> TestOutcome | None:
        return self.results.outcomes.get(test) if self.results else None

    def reason_for(self, test: str) -> str:
        return self.results.reasons.get(test, "") if self.results else ""

    def is_green_but_for(self, tests: Iterable[str]) -> bool:
        """Whether these tests explain all that is wrong."""
        if self.results is None or not self.red:
            return self.is_green
        all_are_named = self.results.failed <= len(self.red)
        return all_are_named and set(self.red) <= set(tests) and self.results.passed > 0

    def agrees_with(self, other: "Run") -> bool:
        same_exit = (self.exit_code == 0) == (other.exit_code == 0)
        same_counts = self.passed_count == other.passed_count
        return same_exit and same_counts and len(self.red) == len(other.red)


def turned_green(old: Run, new: Run) -> list[str]:
    """Returns the tests that fail in `old` and pass in `new`. Both runs have the same judges."""
    if new.results is None:
        return []
    outcomes = new.results.outcomes
    if new.results.names_every_pass:
        return [id for id in old.failures if outcomes.get(id) == "passed"]
    # A quiet runner names only the failures, so the count must vouch for the rest.
    candidates = [id for id in old.failures if outcomes.get(id, "passed") == "passed"]
    return candidates if new.passed_count >= old.passed_count + len(candidates) else []


@dataclass(frozen=True)
class Evidence:
    """All that is known of one check."""

    command: str
    source: CheckSource
    after: Run
    work_changed: bool = False
    judges_changed: bool = False
    side_runs: Mapping[SideRun, Run] = field(default_factory=dict)
    not_compared: str = ""
    """Why a side run that was needed could not be made."""
    may_see_real_tree: bool = False
    """The side runs were in a copy that may have loaded the new code, so a pass there is unsure."""
    ignored_files: tuple[str, ...] = ()
    """Source files made in this request that git ignores."""
    was_flaky: bool = False
    only_reads_text: bool = False
    judge_diffs: Mapping[str, str] = field(default_factory=dict)
    """By path."""
    bent_by_subagent: str = ""
    """Why a sub-agent's pass was refused. Its test may be newer than the old tree."""
    changed_since_subagent: bool = False

    @property
    def before(self) -> Run | None:
        if not (self.work_changed or self.judges_changed):
            return self.after
        return self.side_runs.get("before")

    @property
    def original_tests(self) -> Run | None:
        if not self.judges_changed:
            return self.after
        return self.side_runs.get("original_tests") if self.work_changed else self.before

    @property
    def without_change(self) -> Run | None:
        if not self.work_changed:
            return self.after
        return self.side_runs.get("without_change") if self.judges_changed else self.before

    @property
    def fixed_tests(self) -> list[str]:
        """The tests that were red, and that pass on the new code in their original form."""
        if self.before is None or self.original_tests is None:
            return []
        return turned_green(self.before, self.original_tests)

    @property
    def renamed_failures(self) -> dict[str, str]:
        """The old id of each test that was red and still is, by the new id that it was given."""
        before = self.before
        after = self.after
        if before is None or not self.judges_changed:
            return {}
        vanished = [test for test in before.failures if after.outcome_of(test) is None]
        marks = {old: {short_name(old), before.reason_for(old)} - {""} for old in vanished}
        renamed = {}
        for new in after.failures:
            own_marks = {short_name(new), after.reason_for(new)}
            old = next((old for old in marks if marks[old] & own_marks), None)
            if old and before.outcome_of(new) is None:
                renamed[new] = old
                del marks[old]
        return renamed

    @property
    def is_out_of_date(self) -> bool:
        """An earlier command of the model's no longer finds its tests, or no longer runs."""
        after = self.after
        if self.source != "earlier" or after.is_green:
            return False
        return not after.red or could_not_run(after.exit_code, after.output)


def next_side_run(evidence: Evidence) -> SideRun | None:
    """For a check that has no new failure. Returns None when no other run could tell more."""
    if evidence.not_compared:
        return None
    if evidence.original_tests is None:
        return "original_tests" if evidence.work_changed else "before"
    if evidence.before is None and _needs_before(evidence, evidence.original_tests):
        return "before"
    if evidence.is_out_of_date:
        return None
    if evidence.without_change is None and not evidence.fixed_tests:
        return "without_change" if evidence.judges_changed else "before"
    if evidence.ignored_files and "without_ignored" not in evidence.side_runs:
        return "without_ignored"
    return None


def _needs_before(evidence: Evidence, original: Run) -> bool:
    """Whether some test may have been red, and have been got out of the way."""
    after = evidence.after
    if not original.is_green or (original.results and not after.results):
        return True
    if after.passed_count < original.passed_count or after.skipped_count != original.skipped_count:
        return True
    diffs = evidence.judge_diffs.values()
    if after.skipped_count and any(re.search(_ADDS_A_SKIP, diff) for diff in diffs):
        return True  # If the code skips that test too, no other run shows it.
    without = evidence.without_change
    if without is None:
        return False
    if without.load_errors:
        return True  # It says nothing of the tests behind those, or with pytest of any.
    if (without.test_count, without.skipped_count) != (after.test_count, after.skipped_count):
        return True  # The work itself decides which tests run.
    return len(turned_green(without, after)) < len(without.failures)
