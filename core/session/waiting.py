"""How long an agent, with all those under it, has had nothing to do but wait for the person."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class WaitClock:
    """A stopwatch that runs while some asyncio task asks, and every task that works is asking."""

    def __init__(self) -> None:
        # The blocks can nest, so these count how many of them each task is in.
        self._asking_tasks = Counter[object]()
        self._working_tasks = Counter[object]()
        self._earlier_seconds = 0.0
        self._running_since: float | None = None

    @property
    def seconds(self) -> float:
        if self._running_since is None:
            return self._earlier_seconds
        return self._earlier_seconds + (time.monotonic() - self._running_since)

    @property
    def is_running(self) -> bool:
        return self._running_since is not None

    def asking(self) -> AbstractContextManager[None]:
        """Marks the current task as waiting for the person, for the length of a block."""
        return self._count_current_task(self._asking_tasks)

    def working(self) -> AbstractContextManager[None]:
        """Marks the current task as at work, for the length of a block."""
        return self._count_current_task(self._working_tasks)

    @contextmanager
    def _count_current_task(self, tasks: Counter[object]) -> Iterator[None]:
        task = asyncio.current_task()
        tasks[task] += 1
        self._start_or_stop()
        try:
            yield
        finally:
            tasks[task] -= 1
            if not tasks[task]:
                del tasks[task]
            self._start_or_stop()

    def _start_or_stop(self) -> None:
        self._earlier_seconds = self.seconds
        every_worker_is_asking = self._working_tasks.keys() <= self._asking_tasks.keys()
        if self._asking_tasks and every_worker_is_asking:
            self._running_since = time.monotonic()
        else:
            self._running_since = None
