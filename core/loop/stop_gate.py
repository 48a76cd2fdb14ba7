"""Decides, when the model stops, whether the plan is proved, and else whether to send it back."""

from typing import Final

from pilothouse.core.base.text import one_line
from pilothouse.core.loop import hooks
from pilothouse.core.loop.plan.progress import resolve_stuck_checks
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.outline import next_move
from pilothouse.core.plans.rules import unmet_condition
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.entries import Note
from pilothouse.core.protocol.plans import PlanClosed, TaskMoved
from pilothouse.core.session.turn_over import TurnOver

IDLE_SEND_BACKS: Final = 3
"""In a row, with no file changed and no task finished."""
ALL_SEND_BACKS: Final = 10
"""With no task finished, whatever files change."""
HOOK_SEND_BACKS: Final = 3


async def verify(runtime: Runtime, *, afresh: bool = False) -> None:
    """Runs the checks of finished tasks on the files as they are. A failure reopens its tasks."""
    journal, plan_state, check_runner = (
        runtime.journal,
        runtime.state.plan_state,
        runtime.check_runner,
    )
    failures = await check_runner.run(plan_state.checks_due(), afresh=afresh)
    await check_runner.flag_changed_files(await runtime.workspace.checkpoints.take())
    reopened = []
    for failure in failures:
        for id in plan_state.checks[failure.check].check.covers:
            if plan_state.tasks[id].state == "done":
                why = f"Reopened: {failure.check} fails."
                reopened.append(journal.record(TaskMoved(task=id, state="pending", note=why)).task)
    if failures:
        tasks = ", ".join(reopened) or "no task"
        text = note("checks_broke", failures=check_runner.describe(failures), tasks=tasks)
        journal.record(Note(text=text))
    elif not unmet_condition(plan_state) and not plan_state.draft and not runtime.state.queued:
        journal.record(PlanClosed(outcome="finished"))


class Finish:
    """One turn's count of send-backs."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._idle = self._all = self._objections = 0
        self._finished: set[str] = set()
        self._trees: set[str] = set()
        self._nudged_after: int | None = None

    async def may_stop(self) -> bool:
        runtime, state = self._runtime, self._runtime.state
        plan_state = state.plan_state
        # Before the checks, which must see what a formatter leaves.
        if not state.queued and await self._hook_objects():
            return False
        if state.queued or not plan_state.active or plan_state.draft or state.mode != "agent":
            return not state.queued
        if not self._remaining():
            await verify(runtime)
            await resolve_stuck_checks(runtime)
        if self._remaining() and not self._is_answering() and await self._has_patience():
            remaining = f"Still open: {', '.join(self._remaining())}."
            runtime.journal.record(
                Note(text=note("work_open", remaining=remaining, next_move=next_move(plan_state)))
            )
            runtime.journal.notify(f"The model stopped early, and is sent back. {remaining}")
            return False
        return not state.queued

    async def _hook_objects(self) -> bool:
        if (reason := await hooks.at_turn_end(self._runtime)) is None:
            return False
        self._objections += 1
        if self._objections > HOOK_SEND_BACKS:
            raise TurnOver("unfinished", f"A turn_end hook still objects: {one_line(reason)}")
        self._runtime.journal.record(Note(text=note("hook_objects", reason=reason)))
        self._runtime.journal.notify(f"A hook sends the model back: {one_line(reason)}")
        return True

    def _remaining(self) -> list[str]:
        """A failed task is the person's to waive. Pressing the model would only invite a fake."""
        return [t.task.id for t in self._runtime.state.plan_state.open_tasks if t.state != "failed"]

    def _is_answering(self) -> bool:
        runtime, talk = self._runtime, self._runtime.state.conversation
        if talk.message is None or talk.task_moved_since:
            return False
        if talk.was_asked:
            return True
        tried = any(runtime.toolbox.effect_of_tool(name) != "none" for name in talk.tools_since)
        if tried or not runtime.questions.attended:
            return False
        # The person may have said "wait" or "explain that". After a steer, one nudge tells.
        nudged, self._nudged_after = self._nudged_after == talk.message.id, talk.message.id
        return nudged or not talk.message.queued

    async def _has_patience(self) -> bool:
        tasks = self._runtime.state.plan_state.tasks
        finished = {id for id, task in tasks.items() if task.state in ("done", "waived")}
        tree = await self._runtime.check_runner.fingerprint()
        if not finished <= self._finished:
            self._idle = self._all = 0
        elif tree not in self._trees:
            self._idle = 0
        self._finished |= finished
        self._trees.add(tree)
        self._idle, self._all = self._idle + 1, self._all + 1
        return self._idle <= IDLE_SEND_BACKS and self._all <= ALL_SEND_BACKS
