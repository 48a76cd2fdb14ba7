"""Notices steps that go round in a circle: the same calls, the same results, the same files."""

import re
from collections import deque
from collections.abc import Sequence
from typing import Final

from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.messages.tokens import call_text
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.calls import describe_call
from pilothouse.core.protocol.entries import Note, ToolFinished
from pilothouse.core.protocol.questions import LoopQuestion
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session.turn_over import TurnOver

WARN_AT: Final = 3
ASK_AT: Final = 5
LONGEST_CYCLE: Final = 4
_NOISE: Final = re.compile(
    r"\b\d{1,9}(?:\.\d{1,9})? ?m?s\b|\b0x[0-9a-f]{6,16}|\d\d:\d\d:\d\d|/outputs/\w+"
)


def without_noise(output: str) -> str:
    """Without the times and addresses that differ on every run."""
    return _NOISE.sub("", output)


class LoopGuard:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._steps: deque[tuple[int, list[str]]] = deque(maxlen=ASK_AT * LONGEST_CYCLE)
        self._era: object = None

    async def check(self, calls: Sequence[ToolCall], results: Sequence[ToolFinished]) -> None:
        state, journal = self._runtime.state, self._runtime.journal
        # What the model has forgotten it may read again, and new words may call for old calls.
        if self._era != (era := (state.compactions, len(state.said), state.answers)):
            self._era = era
            self._steps.clear()
        waits = state.running_jobs and all(
            traits_of(call.name).waits_for_jobs and "wait" in call_text(call) for call in calls
        )
        if not calls or waits:
            return
        outcome = [(without_noise(one.output), one.change, *one.seen.values()) for one in results]
        tree = state.file_changes.left_by_commands
        names = [describe_call(call.name, call.arguments) for call in calls]
        self._steps.append((hash((*map(call_text, calls), *outcome, tree)), names))
        times, cycle = self._longest_repeat()
        if times >= ASK_AT:
            await self._ask(times, cycle)
        elif times == WARN_AT and self._is_whole(cycle):
            journal.notify(
                f"The model is looping, and is warned: {self._calls(cycle)[0]}", "warning"
            )
            journal.record(Note(text=note("looping", times=times, hint="")))

    def _longest_repeat(self) -> tuple[int, int]:
        """How often the last few steps have come round, and how many they are."""
        return max(
            ((self._run_length(n) // n, n) for n in range(1, LONGEST_CYCLE + 1)),
            key=lambda found: found[0],
        )

    def _run_length(self, cycle: int) -> int:
        keys = [key for key, _ in reversed(self._steps)]
        differing = (at for at in range(cycle, len(keys)) if keys[at] != keys[at - cycle])
        return next(differing, len(keys))

    def _is_whole(self, cycle: int) -> bool:
        return self._run_length(cycle) % cycle == 0

    def _calls(self, cycle: int) -> tuple[str, ...]:
        return tuple(name for _, names in list(self._steps)[-cycle:] for name in names)

    async def _ask(self, times: int, cycle: int) -> None:
        calls = self._calls(cycle)
        answer = await self._runtime.questions.ask(LoopQuestion(calls=calls, times=times))
        if answer is None or answer.choice == "stop":
            raise TurnOver(
                "unfinished",
                f"The model looped: {calls[0]} gave the same result {times} times. "
                "Tell it what to try instead.",
            )
        self._steps.clear()
        hint = f"The person says: {answer.text}" if answer.text else ""
        self._runtime.journal.record(Note(text=note("looping", times=times, hint=hint)))
