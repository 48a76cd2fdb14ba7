"""Runs one turn at a time in the background, and sees that each gets its result."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress

from pilothouse.core.errors import TurnOver
from pilothouse.core.loop.ending import end_turn, judge
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.base import Status
from pilothouse.core.protocol.entries import TurnStarted
from pilothouse.core.providers.failures import ProviderError


class Runner:
    def __init__(self, runtime: Runtime, after_turn: Callable[[], None]) -> None:
        self._runtime, self._after_turn = runtime, after_turn
        self._task: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None and not self._task.done()

    async def start(self, work: Callable[[], Awaitable[None]]) -> None:
        self._runtime.journal.record(TurnStarted())
        self._task = asyncio.create_task(self._run(work))
        # A task that is cancelled before its first line never reaches its clean-up.
        await asyncio.sleep(0)

    async def interrupt(self) -> None:
        if self._task and self.busy:
            if not self._task.cancelling():
                self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self, work: Callable[[], Awaitable[None]]) -> None:
        end_turn(self._runtime.journal, *await self._outcome(work))
        self._after_turn()

    async def _outcome(self, work: Callable[[], Awaitable[None]]) -> tuple[Status, str]:
        try:
            await work()
            return judge(self._runtime)
        except asyncio.CancelledError:
            return "interrupted", ""
        except TurnOver as over:
            return over.status, over.reason
        except ProviderError as error:
            return "failed", str(error)
        except Exception as error:
            report = self._runtime.journal.folder / "crash.txt"
            with suppress(OSError):
                report.write_text(traceback.format_exc())
            return "failed", f"Pilothouse hit a bug: {error!r}. Please report it with {report}."
