"""Lets an interrupt end a slow command that is ahead of it in the queue."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.live import INTERRUPTED_EARLY


class QueuedInterrupts:
    """Counts the interrupts that have been sent, and not yet handled."""

    def __init__(self) -> None:
        self._count = 0
        self._wait: asyncio.Timeout | None = None

    def add(self) -> None:
        self._count += 1
        if self._wait and not self._wait.expired():
            self._wait.reschedule(0)

    def remove(self) -> None:
        self._count = max(self._count - 1, 0)

    @asynccontextmanager
    async def giving_way(self) -> AsyncIterator[None]:
        """Cancels the block while an interrupt is in the queue, and then raises `UserError`."""
        wait = asyncio.timeout(0 if self._count else None)
        try:
            async with wait:
                self._wait = wait
                yield
        except TimeoutError:
            if not wait.expired():
                raise
            raise UserError(INTERRUPTED_EARLY) from None
        finally:
            self._wait = None
