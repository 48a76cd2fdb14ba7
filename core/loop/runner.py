"""Runs one turn at a time in the background, and sees that each gets its result."""

import asyncio
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from pilothouse.core.base.errors import UserError
from pilothouse.core.loop.ending import end_turn, judge
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.protocol.base import Status
from pilothouse.core.protocol.entries import Result, TurnStarted
from pilothouse.core.providers.failures import ProviderError
from pilothouse.core.session.command_replies import Work, run_and_reply
from pilothouse.core.session.turn_over import TurnOver


async def conduct(runtime: Runtime, work: Work) -> Result:
    """Runs `work` as one turn, which gets its result however it ends."""
    journal = runtime.journal
    journal.record(TurnStarted())
    runtime.budget.begin_turn()
    outcome: tuple[Status, str] = "interrupted", ""
    try:
        try:
            outcome = await _outcome(runtime, work)
        finally:
            await runtime.subagents.settle()
    finally:
        runtime.budget.end_turn()
        result = end_turn(journal, *outcome)
    return result


async def _outcome(runtime: Runtime, work: Work) -> tuple[Status, str]:
    try:
        if runtime.before_turn:
            await runtime.before_turn()
        await work()
        return judge(runtime)
    except TurnOver as over:
        return over.status, over.reason
    except (ProviderError, UserError) as error:
        runtime.failure = error
        return "failed", str(error)
    except Exception as error:
        report = runtime.journal.folder / "crash.txt"
        with suppress(OSError):
            report.write_text(traceback.format_exc())
        return "failed", f"Pilothouse hit a bug: {error!r}. Please report it with {report}."


class TurnRunner:
    def __init__(self, runtime: Runtime, after_turn: Callable[[], None]) -> None:
        self._runtime, self._after_turn = runtime, after_turn
        self._task: asyncio.Task[object] | None = None

    @property
    def busy(self) -> bool:
        return self._runtime.state.in_turn

    async def start(self, work: Work, then: Work | None = None) -> None:
        """`then` follows the turn, and gives way to the next one."""
        await self._begin(partial(self._run, work, then))

    async def start_between_turns(self, work: Work) -> None:
        """For work that is no turn, such as an undo. It too gives way to the next turn."""
        await self._begin(partial(run_and_reply, self._runtime.journal, work))

    def _checkpoint(self) -> None:
        if self.busy:
            self._runtime.workspace.recorder.mark()

    async def interrupt(self) -> None:
        if self._task and not self._task.done():
            if not self._task.cancelling():
                self._task.cancel()
            await asyncio.wait([self._task])

    async def _begin(self, work: Work) -> None:
        await self.interrupt()
        self._task = asyncio.ensure_future(work())
        # A task that is cancelled before its first line never reaches its clean-up.
        await asyncio.sleep(0)

    async def _run(self, work: Work, then: Work | None) -> None:
        # A little later, so that the first request does not have to share the processor.
        asyncio.get_running_loop().call_later(0.1, self._checkpoint)
        try:
            await conduct(self._runtime, work)
            while waiting := self._runtime.state.follow_ups:
                await conduct(self._runtime, partial(run_turn, self._runtime, waiting[0]))
        finally:
            self._after_turn()
        if then:
            await then()
