"""What a test runner said of each test, in no runner's format."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final, Literal

from pilothouse.core.base.screen import CONTROL_SEQUENCE

TestOutcome = Literal["passed", "failed", "skipped"]
"""A test that is expected to fail, or marked as still to do, counts as skipped."""

# Colours and cursor movement, and the choice of character set with which Rust ends a colour.
_TERMINAL_CODE: Final = rf"{CONTROL_SEQUENCE}|\x1b\(B"


@dataclass(frozen=True)
class TestResults:
    """The results of one command, which may have run several runners."""

    __test__ = False  # Or pytest would take it for a class of tests.

    outcomes: Mapping[str, TestOutcome] = field(default_factory=dict)
    """By the test's id, which is the same in every version and every copy of the tree."""
    passed: int = 0
    """This and the next two are the runner's counts. A quiet one names only the failures."""
    failed: int = 0
    skipped: int = 0
    load_errors: tuple[str, ...] = ()
    """The files, modules or packages whose tests could not be loaded or compiled."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    """One line for each failed test and each load error, where the runner gave one."""

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.skipped

    @property
    def names_every_test(self) -> bool:
        return len(self.outcomes) >= self.total

    @property
    def names_every_pass(self) -> bool:
        """Whether a test that is not named cannot have passed. Some runners omit only skips."""
        return sum(outcome == "passed" for outcome in self.outcomes.values()) >= self.passed

    @property
    def failures(self) -> list[str]:
        """The ids of the tests that failed, without the load errors."""
        return [id for id, outcome in self.outcomes.items() if outcome == "failed"]


def without_terminal_codes(output: str) -> str:
    """Returns a runner's output in the form in which it is read. No line is lost or overwritten."""
    if "\x1b" in output:
        output = re.sub(_TERMINAL_CODE, "", output)
    return output.replace("\r", "")
