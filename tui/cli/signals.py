"""Lets a signal cancel a command's work, and leaves that work the time to clean up."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

from pilothouse.core.base.cancellation import cancel_once

T = TypeVar("T")


async def until_signalled(work: Coroutine[Any, Any, T]) -> T:
    """Returns the work's result. After a signal it raises `asyncio.CancelledError`."""
    task = asyncio.create_task(work)
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(signal_number, cancel_once, task)
    return await task
