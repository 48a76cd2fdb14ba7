"""Reads the results of tests out of what any shell command printed, for the person to see.

Unlike a check, such a command runs as it was written. So its exit code may be that of a `| tail`,
and its output may lack the runner's summary. Nothing here counts towards a verdict.
"""

import re
from typing import Final

from pilothouse.core.protocol.proof import TestCounts

_SIGN_OF_TESTS: Final = r"(?i)test|pass|fail|error|\bok\b"
"""Most commands show none, and are spared the loading of the parsers."""


def tests_shown(command: str, output: str) -> TestCounts | None:
    """Returns the counts, or None if the command ran no tests.

    They are all zero if it ran a test runner, and hid both its results and its exit code.
    """
    if not (re.search(_SIGN_OF_TESTS, output) or re.search(r"[|;]", command)):
        return None
    from pilothouse.core.checks.execution import count_results
    from pilothouse.core.proof import commands
    from pilothouse.core.proof.runners.reading import ResultReader

    if commands.only_reads_text(command):
        return None  # It shows an old log, at most.
    reader = ResultReader()
    reader.feed(output.encode(errors="replace"))
    if results := reader.finish():
        return count_results(results)
    if commands.runs_tests(command) and _hides_exit_code(command):
        return TestCounts(passed=0, failed=0, skipped=0)
    return None


def _hides_exit_code(command: str) -> bool:
    from pilothouse.core.proof.commands import cannot_fail

    if "pipefail" in command:
        return bool(cannot_fail(command))
    return "|" in command or bool(cannot_fail(command))
