"""The requests under way to one server, their time-outs, and the questions that it asks meanwhile.

- A server's question is put to the person by a task that waits for one of its answers. So the
  question goes under that agent's name, stops that agent's clock, and is withdrawn by an interrupt.
- Older protocols do not say which request a question belongs to. So any waiting task takes it,
  and no request's time-out runs while it is open.
- A question that comes while nobody waits for the server is declined.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, NamedTuple

from pilothouse.core.messages.types import Json
from pilothouse.core.session.waiting import WaitClock

Elicit = Callable[[Json], Awaitable[Json]]
"""Takes the parameters of an elicitation, and returns its result."""


class _Elicitation(NamedTuple):
    """A server's question, and the future that takes the result back to it."""

    params: Json
    result: asyncio.Future[Json]


class Requests:
    """Runs one server's requests, and passes its questions to those who wait for them."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Json]] = set()
        self._wake_ups: set[asyncio.Event] = set()
        self._unasked: deque[_Elicitation] = deque()
        self._clock = WaitClock()

    async def run(self, request: Coroutine[Any, Any, Json], seconds: float, ask: Elicit) -> Json:
        """Raises `TimeoutError` once the server itself has taken `seconds`."""
        deadline = self._server_time() + seconds
        wake_up = asyncio.Event()
        task = asyncio.Task(request)
        task.add_done_callback(lambda _: wake_up.set())
        self._running.add(task)
        self._wake_ups.add(wake_up)
        try:
            while not task.done():
                if self._unasked:
                    await self._ask(self._unasked.popleft(), ask, task)
                    continue
                seconds_left = deadline - self._server_time()
                if seconds_left <= 0:
                    raise TimeoutError
                wake_up.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds_left):
                        await wake_up.wait()
            return task.result()
        finally:
            self._running.discard(task)
            self._wake_ups.discard(wake_up)
            while self._unasked and not self._running:
                _cancel(self._unasked.popleft())
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)

    async def elicit(self, params: Json) -> Json:
        """Is called by the connection, with a question from the server."""
        if not self._running:
            return {"action": "decline"}
        elicitation = _Elicitation(params, asyncio.get_running_loop().create_future())
        self._unasked.append(elicitation)
        for wake_up in self._wake_ups:
            wake_up.set()
        return await elicitation.result

    async def wait_for_running(self, seconds: float) -> None:
        """Gives the requests under way a moment to end by themselves."""
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)

    def _server_time(self) -> float:
        return time.monotonic() - self._clock.seconds

    async def _ask(self, elicitation: _Elicitation, ask: Elicit, task: asyncio.Task[Json]) -> None:
        """The question is withdrawn if the server stops waiting for its answer."""
        if elicitation.result.done():
            return
        withdrawal = asyncio.timeout(None)
        is_open = True

        def withdraw(_: object) -> None:
            is_wanted = not elicitation.result.done() and self._running != {task}
            if is_open and not is_wanted and not withdrawal.expired():
                withdrawal.reschedule(0)

        try:
            with self._clock.asking(), suppress(TimeoutError):
                async with withdrawal:
                    elicitation.result.add_done_callback(withdraw)
                    task.add_done_callback(withdraw)
                    result = await ask(elicitation.params)
                if not elicitation.result.done():
                    elicitation.result.set_result(result)
        finally:
            is_open = False
            _cancel(elicitation)


def _cancel(elicitation: _Elicitation) -> None:
    if not elicitation.result.done():
        elicitation.result.set_result({"action": "cancel"})
