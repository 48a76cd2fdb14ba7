"""Runs a batch: the calls of one reply.

- Adjacent read-only calls run together. Any other runs alone. If it fails, the later calls that
  only read still run, and the others are skipped. A refusal skips all the rest.
- A change to a file whose instructions the model has not read is skipped, with all the rest.
- Every call gets a `ToolStarted` and a `ToolFinished`, however the batch ends. Results are logged
  in the order in which the calls were written.
- A call does not start until its `ToolStarted` is in the log. If that fails, so does the turn.
- A batch has a share of the context, which is divided among the calls that are still to run.
  Skills have a larger share of their own.
"""

import asyncio
from collections.abc import Sequence
from typing import Final

from pilothouse.core.base.errors import HaltError
from pilothouse.core.loop.batching import in_groups, stops_batch
from pilothouse.core.loop.call_run import INTERRUPTED, CallRun, finished_entry
from pilothouse.core.loop.reaching import must_read_instructions_first
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.entries import ToolFinished, ToolStarted
from pilothouse.core.protocol.replies import ToolCall
from pilothouse.core.protocol.tool_traits import traits_of
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.tools.base import ToolOutput

_LEAST_OUTPUT_BYTES: Final = 120
_INSTRUCTIONS_FIRST: Final = (
    "instructions that you had not seen apply to a file that was about to change. "
    "They follow. Send the call again, changed if they require it"
)


async def run_calls(runtime: Runtime, calls: Sequence[ToolCall]) -> list[ToolFinished]:
    """Returns the results of the calls that ran."""

    def reads_only(call: ToolCall) -> bool:
        return runtime.toolbox.effect_of_call(call) == "none"

    results: list[ToolFinished] = []
    bytes_left = runtime.window.meter.batch_bytes(runtime.state.history)
    loading_whole = [call for call in calls if traits_of(call.name).loads_whole]
    whole_bytes = runtime.window.meter.whole_bytes(runtime.state.history)
    whole_bytes //= max(1, len(loading_whole))
    failure: ToolFinished | None = None
    for group in in_groups(calls, reads_only):
        if failure and not reads_only(group[0]):
            _skip(runtime.journal, group[0], _because_of(failure))
            continue
        calls_left = calls[calls.index(group[0]) :]
        if not reads_only(group[0]) and must_read_instructions_first(runtime, calls_left):
            close_open_calls(runtime.journal, _INSTRUCTIONS_FIRST)
            return results
        share = _share_of(bytes_left, calls_left)
        output_limit = max(_LEAST_OUTPUT_BYTES, min(runtime.window.output_limit, share))
        limits = {
            call.id: max(output_limit, whole_bytes if traits_of(call.name).loads_whole else 0)
            for call in group
        }
        for result in await _GroupRun(runtime, group, limits).run():
            if not traits_of(result.name).loads_whole:
                bytes_left -= len(result.output.encode())
            results.append(result)
            if stops_batch(result.outcome, reads_only=reads_only(group[0])):
                close_open_calls(runtime.journal, _because_of(result))
                return results
            if (result.outcome == "failed" or result.job) and not reads_only(group[0]):
                failure = result
    return results


def close_open_calls(journal: Journal, reason: str) -> None:
    """Gives a result to each call that has none. `reason` says why one is skipped."""
    for call in list(journal.state.history.unanswered.values()):
        if call.id in journal.state.running_calls:
            journal.record(finished_entry(call, "interrupted", ToolOutput(INTERRUPTED)))
        else:
            _skip(journal, call, reason)


def _skip(journal: Journal, call: ToolCall, reason: str) -> None:
    journal.record(_started_entry(call))
    journal.record(finished_entry(call, "skipped", ToolOutput(f"Skipped, because {reason}.")))


def _because_of(result: ToolFinished) -> str:
    if result.job:
        return f"an earlier command is still running, as job {result.job}"
    verb = "failed" if result.outcome == "failed" else f"was {result.outcome}"
    return f"an earlier call ({result.name}) {verb}"


class _GroupRun:
    """Calls that run at the same time."""

    def __init__(self, runtime: Runtime, calls: list[ToolCall], limits: dict[str, int]) -> None:
        """`limits` has the most bytes of output for each call, by its id."""
        self._runtime = runtime
        self._calls = calls
        self._limits = limits
        self._slots = asyncio.Semaphore(runtime.settings.parallel_calls)
        self._results: dict[str, ToolFinished] = {}
        self._recorded = 0
        self._turn_over: TurnOver | HaltError | None = None

    async def run(self) -> list[ToolFinished]:
        if len(self._calls) == 1:
            await self._run_call(self._calls[0], group=())
        else:
            ids = tuple(call.id for call in self._calls)
            async with asyncio.TaskGroup() as tasks:
                for call in self._calls:
                    tasks.create_task(self._run_call(call, group=ids))
        if self._turn_over:
            raise self._turn_over
        return [self._results[call.id] for call in self._calls]

    async def _run_call(self, call: ToolCall, group: tuple[str, ...]) -> None:
        async with self._slots:
            may_change = self._runtime.toolbox.effect_of_call(call) == "change"
            try:
                self._runtime.journal.record_intent(_started_entry(call, group), sync=may_change)
                limit = self._limits[call.id]
                await CallRun(self._runtime, call, limit, self._take_result).run()
            except (TurnOver, HaltError) as turn_over:
                # It waits for the group's end, or the task group would cancel the other calls.
                self._turn_over = self._turn_over or turn_over

    def _take_result(self, result: ToolFinished) -> None:
        self._results[result.call_id] = result
        for call in self._calls[self._recorded :]:
            if call.id not in self._results:
                break
            self._runtime.journal.record(self._results[call.id])
            self._recorded += 1


def _share_of(bytes_left: int, calls_left: Sequence[ToolCall]) -> int:
    wordy_calls = [call for call in calls_left if not traits_of(call.name).terse]
    return bytes_left // max(1, len(wordy_calls))


def _started_entry(call: ToolCall, group: tuple[str, ...] = ()) -> ToolStarted:
    return ToolStarted(call_id=call.id, name=call.name, arguments=call.arguments, group=group)
