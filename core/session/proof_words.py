"""The words for a verdict that the workbench, the command line, exports and reports share."""

from collections.abc import Sequence
from typing import Final, Literal

from pilothouse.core.base.text import first_few
from pilothouse.core.protocol.proof import Proof, ProofVerdict, TestCounts, TestsExcused

VERDICT_NAMES: Final[dict[ProofVerdict, str]] = {
    "proved": "proved",
    "checked": "checked",
    "unchecked": "not checked",
    "failing": "failing",
}
STALE: Final = "Files have changed since this verdict. /verify gives a new one."
_MARKS: Final[dict[ProofVerdict, str]] = {
    "proved": "✓",
    "checked": "✓",
    "unchecked": "○",
    "failing": "✗",
}
_MOST_TESTS_NAMED: Final = 3


def is_exempt(proof: Proof) -> bool:
    """Whether no check ran and none was called for, because only documents changed."""
    return proof.verdict == "unchecked" and proof.prose_only


def verdict_mark(proof: Proof) -> str:
    return "·" if is_exempt(proof) else _MARKS[proof.verdict]


def verdict_lines(proof: Proof) -> list[str]:
    """Returns the closing line, and under it the reasons, the cautions and the old failures."""
    lines = [f"{verdict_mark(proof)} {proof.summary}"]
    lines += [f"  ✗ {reason}" for reason in proof.reasons]
    lines += [f"  ! {caution.text}" for caution in proof.cautions]
    if proof.old_failures:
        lines.append(f"  · {describe_old_failures(proof)}")
    return lines


def describe_old_failures(proof: Proof) -> str:
    return f"Still failing, and not counted: {name_tests(proof.old_failures)}"


def describe_excuse(excuse: TestsExcused) -> str:
    permission = "fail" if excuse.may == "fail" else "be changed"
    return f"You let {name_tests(excuse.tests)} {permission}."


def describe_test_run(counts: TestCounts) -> str:
    """Like `TestCounts.in_words`, for a command whose exit code may say nothing of its tests."""
    if counts.is_empty:
        return "no test results"
    if counts.has_failures and not counts.failed:
        unloaded = f"{len(counts.failures):,} failed to load"
        return f"{unloaded}, {counts.in_words}" if counts.passed else unloaded
    return counts.in_words


def command_outcome(ok: bool, tests: TestCounts | None) -> Literal["ok", "failed", "unclear"]:
    """Returns how a command went. What its tests said counts for more than an exit code of 0."""
    if not ok or (tests and tests.has_failures):
        return "failed"
    return "unclear" if tests and tests.is_empty else "ok"


def name_tests(tests: Sequence[str]) -> str:
    """Returns the first few of the tests, and the number of the rest."""
    return first_few(tests, _MOST_TESTS_NAMED)
