"""Notices steps that go round in a circle: the same calls, the same results, the same files."""

import re
from collections import deque
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

from pilothouse.core.messages.tokens import call_text
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.entries import Note, ToolFinished
from pilothouse.core.protocol.questions import LoopQuestion
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.session.turn_over import TurnOver

WARN_AT: Final = 3
ASK_AT: Final = 5
ASK_AT_WHEN_WAITING: Final = 40
"""A cycle with a sleep in it is waiting for something, which may still never come."""
LONGEST_CYCLE: Final = 4
_NOISE: Final = re.compile(
    r"\b\d{1,9}(?:\.\d{1,9})? ?m?s\b|\b0x[0-9a-f]{6,16}|\d\d:\d\d:\d\d|/outputs/\w+"
)


def without_noise(output: str) -> str:
    """Removes the times and addresses that differ on every run."""
    return _NOISE.sub("", output)


class _Step(NamedTuple):
    """One step's calls and results, reduced so that steps can be compared."""

    fingerprint: int
    calls: list[str]
    """In words."""
    sleeps: bool


class _Cycle(NamedTuple):
    """The last few steps, and how often they have come round."""

    length: int
    rounds: int
    has_just_closed: bool


class LoopGuard:
    """Watches one turn. It warns the model first, and then asks the person."""

    def __init__(
        self, journal: Journal, questions: Asker, has_agents_at_work: Callable[[], bool]
    ) -> None:
        self._journal = journal
        self._has_agents_at_work = has_agents_at_work
        self._questions = questions
        self._steps: deque[_Step] = deque(maxlen=ASK_AT_WHEN_WAITING * LONGEST_CYCLE)
        self._context_version: tuple[int, int, int] | None = None

    async def check(self, calls: Sequence[ToolCall], results: Sequence[ToolFinished]) -> None:
        self._forget_if_context_changed()
        if not calls or self._only_waits(calls):
            return
        descriptions = [describe_call(call.name, call.arguments) for call in calls]
        sleeps = any(map(_sleeps, calls))
        self._steps.append(_Step(self._fingerprint(calls, results), descriptions, sleeps))

        cycles = map(self._cycle_of_length, range(1, LONGEST_CYCLE + 1))
        cycle = max(cycles, key=lambda cycle: cycle.rounds)
        if any(step.sleeps for step in self._steps_in(cycle)):
            if cycle.rounds >= ASK_AT_WHEN_WAITING:
                await self._ask(cycle)
        elif cycle.rounds >= ASK_AT:
            await self._ask(cycle)
        elif cycle.rounds == WARN_AT and cycle.has_just_closed:
            first_call = self._calls_in(cycle)[0]
            self._journal.notify(f"The model is looping, and is warned: {first_call}", "warning")
            self._journal.record(Note(text=note("looping", times=cycle.rounds, hint="")))

    def _forget_if_context_changed(self) -> None:
        """What the model has forgotten it may read again, and new words may call for old calls."""
        state = self._journal.state
        version = (state.compactions, len(state.user_messages), state.answers)
        if version != self._context_version:
            self._context_version = version
            self._steps.clear()

    def _only_waits(self, calls: Sequence[ToolCall]) -> bool:
        if not (self._journal.state.running_jobs or self._has_agents_at_work()):
            return False
        return all(
            traits_of(call.name).waits_for_jobs and _argument(call, "action") == "wait"
            for call in calls
        )

    def _fingerprint(self, calls: Sequence[ToolCall], results: Sequence[ToolFinished]) -> int:
        outcomes = [
            (without_noise(result.output), *result.changes, *result.seen.values())
            for result in results
        ]
        tree = self._journal.state.file_changes.tree_after_commands
        return hash((*map(call_text, calls), *outcomes, tree))

    def _cycle_of_length(self, length: int) -> _Cycle:
        newest_first = [step.fingerprint for step in reversed(self._steps)]
        repeating = len(newest_first)
        for index in range(length, len(newest_first)):
            if newest_first[index] != newest_first[index - length]:
                repeating = index
                break
        rounds, rest = divmod(repeating, length)
        return _Cycle(length, rounds, has_just_closed=rest == 0)

    def _steps_in(self, cycle: _Cycle) -> list[_Step]:
        return list(self._steps)[-cycle.length :]

    def _calls_in(self, cycle: _Cycle) -> tuple[str, ...]:
        return tuple(call for step in self._steps_in(cycle) for call in step.calls)

    async def _ask(self, cycle: _Cycle) -> None:
        calls = self._calls_in(cycle)
        answer = await self._questions.ask(LoopQuestion(calls=calls, times=cycle.rounds))
        if answer is None or answer.choice == "stop":
            raise TurnOver(
                "unfinished",
                f"The model looped: {calls[0]} gave the same result {cycle.rounds} times. "
                "Tell it what to try instead.",
            )
        self._steps.clear()
        hint = f"The person says: {answer.text}" if answer.text else ""
        self._journal.record(Note(text=note("looping", times=cycle.rounds, hint=hint)))


def _sleeps(call: ToolCall) -> bool:
    command = _argument(call, "command")
    if not traits_of(call.name).runs_command or "sleep" not in command:
        return False
    return any(part.program == "sleep" for part in analyse(command).parts)


def _argument(call: ToolCall, name: str) -> str:
    return str(call.arguments.get(name, "")) if isinstance(call.arguments, dict) else ""
