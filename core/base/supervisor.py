"""Keeps background tasks, so that none is collected early, left running, or fails unseen."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.debug_log import report_bug

T = TypeVar("T")


class Supervisor:
    """The background tasks of one part. An exception that ends one is logged as a bug.

    `asyncio.TaskGroup` does not fit here: these tasks outlive the call that starts them, and
    one's failure must not cancel the rest.
    """

    def __init__(self, on_bug: Callable[[str], None] = lambda _: None) -> None:
        """`on_bug` gets the line to show the person."""
        self._on_bug = on_bug
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def busy(self) -> bool:
        return any(not task.done() for task in self._tasks)

    def start(self, work: Coroutine[Any, Any, T], name: str) -> asyncio.Task[T]:
        """`name` says in the debug log what failed. `work` begins only after this has returned."""
        # Not `create_task`: a loop with an eager task factory, as Textual's, would begin at once.
        task = asyncio.Task(work, name=name)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    async def wait(self) -> None:
        """Waits for every task, including those that are started meanwhile."""
        while self._tasks:
            await asyncio.wait(self._tasks)

    async def cancel(self) -> None:
        """Cancels every task and waits for its clean-up, even if the caller is cancelled too."""
        if self._tasks:
            await uncancellable(self._cancel_and_wait())

    async def _cancel_and_wait(self) -> None:
        # This runs as a task of its own, so each of the others has had its first turn. One that is
        # cancelled before its first line would never reach its `finally`.
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._on_bug(report_bug(error, task.get_name()))
