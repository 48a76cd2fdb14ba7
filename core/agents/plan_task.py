"""Moves a task of the plan while its worker has the tree.

A plan has at most one task in progress, and each change to the tree is counted to that task. So a
worker's task is in progress only while the worker holds the tree lock: for all of its run if it
works in the tree, and else for its merge and its checks. Before that the task is pending, and it
is pending again if it does not end as done.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Final

from pilothouse.core.agents.evidence import TaskFailed
from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.text import one_line
from pilothouse.core.checks.transitions import record_move
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.progress import WORKING_STATES
from pilothouse.core.protocol.plans import TaskMoved, TaskState

_LONGEST_NOTE: Final = 300


def leave_to_main_agent(runtime: Runtime, id: str, reason: str) -> None:
    """Fails a task whose worker has ended without it. Any other is left as it is."""
    if runtime.state.plan_state.tasks[id].state == "pending":
        note = one_line(f"Its worker did not finish it. {reason}", _LONGEST_NOTE)
        runtime.journal.record(TaskMoved(task=id, state="failed", note=note))


class PlanTask:
    """The plan's side of one worker's attempt. Its methods raise `TaskFailed`."""

    def __init__(self, runtime: Runtime, id: str) -> None:
        self.was_verified = False
        """A check ran for it, and passed."""
        self._runtime = runtime
        self._id = id
        self._progress = runtime.state.plan_state.tasks[id]

    @asynccontextmanager
    async def in_progress(self) -> AsyncIterator[None]:
        """For whoever holds the tree lock."""
        self._require("pending")
        try:
            await uncancellable(self._move("in_progress"))
            yield
        finally:
            if self._progress.state in WORKING_STATES:
                await uncancellable(self._move("pending"))

    async def require_checks_to_pass(self) -> None:
        """Runs each check whose tasks are all finished with this one."""
        self._require("in_progress")
        runtime = self._runtime
        check_runner = runtime.check_runner
        due = runtime.state.plan_state.checks_due(self._id)
        runtime.journal.record(TaskMoved(task=self._id, state="validating"))
        try:
            failures = await runtime.budget.timed_with_restarts(partial(check_runner.run, due))
        except BaseException:
            runtime.journal.record(TaskMoved(task=self._id, state="in_progress"))
            raise
        if failures:
            runtime.journal.record(TaskMoved(task=self._id, state="in_progress"))
            raise TaskFailed("check", check_runner.describe(failures))
        self.was_verified = bool(due)

    async def close(self, hand_off: str) -> None:
        """For after its merge is kept, so that no crash leaves it done without its changes."""
        await uncancellable(self._move("done", one_line(hand_off, _LONGEST_NOTE)))

    def _require(self, state: TaskState) -> None:
        """The person may have waived it meanwhile."""
        if self._progress.state != state:
            raise TaskFailed("refused", f"{self._id} is {self._progress.state} now.")

    async def _move(self, state: TaskState, note: str = "") -> None:
        await record_move(self._runtime.check_runner, self._id, state, note)
