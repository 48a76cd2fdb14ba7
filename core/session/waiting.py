"""How long an agent, with all those under it, has had nothing to do but wait for the person."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class WaitClock:
    def __init__(self) -> None:
        self._asking, self._working = Counter[object](), Counter[object]()
        self._before = 0.0
        self._since: float | None = None

    @property
    def seconds(self) -> float:
        return self._before + (time.monotonic() - self._since if self._since else 0)

    def asking(self) -> AbstractContextManager[None]:
        return self._counted(self._asking)

    def working(self) -> AbstractContextManager[None]:
        return self._counted(self._working)

    @contextmanager
    def _counted(self, tasks: Counter[object]) -> Iterator[None]:
        self._change(tasks, task := asyncio.current_task(), 1)
        try:
            yield
        finally:
            self._change(tasks, task, -1)

    def _change(self, tasks: Counter[object], task: object, step: int) -> None:
        tasks[task] += step
        if not tasks[task]:
            del tasks[task]
        only_waits = self._asking and self._working.keys() <= self._asking.keys()
        self._before, self._since = self.seconds, time.monotonic() if only_waits else None
