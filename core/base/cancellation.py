"""Cancels work safely, and lets work finish that must, even though it has been cancelled."""

import asyncio
from collections.abc import Awaitable
from typing import Any, TypeVar
from weakref import WeakSet

T = TypeVar("T")

_cancelled: WeakSet[asyncio.Task[Any]] = WeakSet()


def cancel_once(task: asyncio.Task[Any]) -> None:
    """Cancels `task` unless this has done so before, which would cut its clean-up short."""
    # `Task.cancelling` cannot tell: it also counts a time-out or a new connection inside the task,
    # which cancel it for a moment and then let it go on.
    if task not in _cancelled:
        _cancelled.add(task)
        task.cancel()


async def uncancellable(work: Awaitable[T]) -> T:
    """Runs `work` to its end. If the caller is cancelled meanwhile, that is raised afterwards."""
    task = asyncio.ensure_future(work)
    cancelled = False
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            cancelled = True
    if cancelled:
        task.exception()  # Marks it as retrieved, or asyncio would warn of it.
        raise asyncio.CancelledError
    return task.result()
