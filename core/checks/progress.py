"""Puts the verifier's events into words, for commands that have no session to show them in."""

from collections.abc import Callable
from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.proof import SideRun

_TREES: Final[dict[SideRun, str]] = {
    "control": "on a copy of the files as they are",
    "before": "on the old files",
    "original_tests": "with the original tests on the new code",
    "without_change": "with the new tests on the old code",
    "without_ignored": "without the files that git ignores",
}


class ProgressLines:
    """Reports a line for each notice, and for each run of a check."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._commands: dict[str, str] = {}

    def show(self, event: Event) -> None:
        if event.type == "notice":
            self._report(event.text if event.level == "info" else f"Warning: {event.text}")
        elif event.type == "check_started":
            self._commands[event.check] = one_line(event.command, 80)
            self._report(f"Running `{self._commands[event.check]}`")
        elif event.type == "comparing" and event.run:
            self._report(f"Running `{self._commands[event.check]}` {_TREES[event.run]}")
