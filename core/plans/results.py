"""What the checks' runs showed, in words for a model.

At approval the model is told why each check fails. That has a fixed room, however many checks
there are: those with the same command and result share a description, those that could not run at
all come first, and those that do not fit are only named.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from pilothouse.core.base.text import counted, one_line
from pilothouse.core.plans.progress import CheckProgress
from pilothouse.core.prompts.loader import prompt
from pilothouse.core.protocol.plans import CheckFinished
from pilothouse.core.protocol.proof import TestCounts

# All are in bytes.
_MOST_ROOM: Final = 6000
_LEAST_PER_FAILURE: Final = 500
_MOST_PER_FAILURE: Final = 1500
_ROOM_FOR_NAMES_AND_ADVICE: Final = 600
_LONGEST_IDS: Final = 120
_LONGEST_COMMAND: Final = 100
_LONGEST_LINE: Final = 240
_ROOM_FOR_COUNT: Final = 20

_SANDBOX_HINT: Final = r"\n\[The sandbox .*\]\s*$"
"""The runner ends an output with this, if the failure looks like the sandbox's doing."""


@dataclass
class _Failure:
    """One way of failing, and the checks that have it."""

    ids: list[str]
    command: str
    result: CheckFinished
    obstacle: str | None
    """What kept it from running, if anything did."""


def describe_baseline_failures(checks: Sequence[CheckProgress], room: int) -> str:
    """Says why each of `checks` failed before the work, in about `room` bytes at most."""
    failures = sorted(_group_failures(checks), key=lambda failure: failure.obstacle is None)
    if not failures:
        return ""
    room = min(room, _MOST_ROOM) - _ROOM_FOR_NAMES_AND_ADVICE
    shown = failures[: max(1, room // _LEAST_PER_FAILURE)]
    share = min(_MOST_PER_FAILURE, max(_LEAST_PER_FAILURE, room // len(shown)))

    lines = ["Before any work:", *(_describe(failure, share) for failure in shown)]
    rest = failures[len(shown) :]
    if ids := [id for failure in rest if failure.obstacle for id in failure.ids]:
        lines.append(f"{counted(len(ids), 'more check')} could not run: {_join_ids(ids)}")
    if ids := [id for failure in rest if not failure.obstacle for id in failure.ids]:
        lines.append(f"{counted(len(ids), 'more check')} failed: {_join_ids(ids)}")
    if failures[0].obstacle:
        lines.append(prompt("notes/check_cannot_run"))
    return "\n".join(lines)


def _group_failures(checks: Sequence[CheckProgress]) -> list[_Failure]:
    failures: dict[tuple[str, str, str], _Failure] = {}
    for progress in checks:
        result = progress.baseline
        if result is None or result.ok:
            continue
        command = progress.check.run or ""
        key = (command, result.ending, result.output)
        if key not in failures:
            failures[key] = _Failure([], command, result, _obstacle(result))
        failures[key].ids.append(progress.check.id)
    return list(failures.values())


def _obstacle(result: CheckFinished) -> str | None:
    from pilothouse.core.proof.commands import could_not_run  # Late, for a quick start.

    if result.refused:
        return "it is not allowed"
    if result.exit_code is None:
        return "it did not get to its end"
    # A test that ran may fail on a refused connection, which the hint takes for the sandbox.
    some_tests_ran = result.tests is not None and result.tests.passed + result.tests.failed > 0
    if some_tests_ran:
        return None
    if re.search(_SANDBOX_HINT, result.output):
        return "the sandbox seems to block it"
    if could_not_run(result.exit_code, result.output):
        return "what it runs is missing"
    return None


def _describe(failure: _Failure, room: int) -> str:
    result = failure.result
    outcome = f"could not run, as {failure.obstacle}" if failure.obstacle else "failed"
    command = one_line(failure.command, _LONGEST_COMMAND)
    heading = f"{_join_ids(failure.ids)} {outcome}: `{command}` {one_line(result.ending)}"
    heading += f" ({result.tests.in_words})." if result.tests else "."
    room -= len(heading.encode())

    if result.tests and result.tests.failures and not failure.obstacle:
        lines = _failing_tests(result.tests, room)
        if hint := re.search(_SANDBOX_HINT, result.output):
            lines.append(f"  {hint[0].strip()}")
    else:
        last_first = [line for line in reversed(result.output.split("\n")) if line.strip()]
        lines = _lines_that_fit(last_first, room)[::-1]
    return "\n".join([heading, *lines])


def _failing_tests(tests: TestCounts, room: int) -> list[str]:
    named = [f"{id}: {reason}" if reason else id for id, reason in tests.failures.items()]
    lines = _lines_that_fit(named, room - _ROOM_FOR_COUNT)
    if left_out := max(tests.failed, len(named)) - len(lines):
        lines.append(f"  and {left_out:,} more")
    return lines


def _lines_that_fit(lines: list[str], room: int) -> list[str]:
    """Returns the first lines, shortened and indented. There is always room for one."""
    fitting: list[str] = []
    for line in lines:
        indented = f"  {one_line(line, _LONGEST_LINE)}"
        room -= len(indented.encode()) + 1
        if room < 0 and fitting:
            break
        fitting.append(indented)
    return fitting


def _join_ids(ids: list[str]) -> str:
    return one_line(", ".join(ids), _LONGEST_IDS)
