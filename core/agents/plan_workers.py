"""Has fresh workers carry out a plan, one for each task.

- A task starts when those that it needs are finished: see `plans/order.py`. One that is alone
  works in the tree. Those that run side by side get worktrees.
- The plan's own checks decide whether it is done: see `plan_task.py`.
- After a conflict or a failed check its worker tries again, a few times. After any other failure
  the task is failed, and so the main agent's. The tasks that do not need it go on.
- A worker that is cut off, by an interrupt, a crash, the budget or a read-only mode, has not
  failed. Its task stays pending. It is resumed later, with its log and its changes.
- The provider's failure cuts them off too, so that an outage does not fail task after task. Only
  a worker to which that happens twice in a row has failed: its own model may be at fault.
- The main agent's model hears their questions and troubles at once, and one report at the end.
"""

import asyncio
from collections import Counter
from typing import Final

from pilothouse.core.agents.plan_task import leave_to_main_agent
from pilothouse.core.agents.reporting import report_endings_once
from pilothouse.core.agents.task_graph import TaskGraph
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clip, one_line
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.plans.order import ready_for_workers
from pilothouse.core.plans.outline import next_move, outline, task_with_checks
from pilothouse.core.plans.progress import FINISHED_STATES
from pilothouse.core.prompts.loader import note, prompt
from pilothouse.core.protocol.agents import AgentFinished, Assignment, Cause, Outcome

MOST_RETRIES: Final[dict[Cause | None, int]] = {"conflict": 2, "check": 1}
"""A third failure of a check could count as stuck, before the main agent has had its try."""
_MOST_HAND_OFFS: Final = 8
_LONGEST_HAND_OFF: Final = 1500
_LONGEST_MESSAGES: Final = 8000
_LONGEST_OUTLINE: Final = 12_000


class PlanWorkers:
    """One stretch of the workers' work. It lasts until no task is ready for them."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._plan_state = runtime.state.plan_state
        self._supervisor = Supervisor(runtime.journal.notify_error)
        self._running: dict[str, asyncio.Task[None]] = {}
        self._started: set[str] = set()
        self._endings: dict[str, AgentFinished] = {}
        self._provider_failed = False

    async def run(self) -> str:
        """Returns the report for the model."""
        try:
            self._start_ready_tasks()
            while self._running:
                await asyncio.wait(self._running.values(), return_when=asyncio.FIRST_COMPLETED)
                self._running = {id: work for id, work in self._running.items() if not work.done()}
                self._start_ready_tasks()
        finally:
            await self._supervisor.cancel()
        return self._report()

    @property
    def _is_cut_off(self) -> bool:
        runtime = self._runtime
        return runtime.budget.was_denied or not runtime.may_change

    def _start_ready_tasks(self) -> None:
        if self._is_cut_off or self._provider_failed:
            return
        ready = [id for id in ready_for_workers(self._plan_state) if id not in self._started]
        free_slots = max(0, self._runtime.shared.pool.slots.size - len(self._running))
        for id in ready[:free_slots]:
            self._started.add(id)
            self._running[id] = self._supervisor.start(self._see_through(id), f"the task {id}")

    async def _see_through(self, id: str) -> None:
        journal = self._runtime.journal
        progress = self._plan_state.tasks[id]
        retries: Counter[Cause | None] = Counter()
        message = self._brief(id)
        while True:
            outcome_before = self._last_outcome(id)
            outcome = await self._attempt(id, message)
            if progress.state != "pending" or self._is_cut_off:
                return
            if outcome.cause == "provider":
                self._provider_failed = True
                if outcome_before is None or outcome_before.cause != "provider":
                    return
            retries[outcome.cause] += 1
            if retries[outcome.cause] > MOST_RETRIES.get(outcome.cause, 0):
                break
            journal.notify(f"{id} goes back to its worker.")
            message = note("worker_retry", reason=outcome.reason)
        leave_to_main_agent(self._runtime, id, outcome.reason)

    async def _attempt(self, id: str, message: str) -> Outcome:
        worker = self._plan_state.tasks[id].worker
        task = Assignment(
            id=id, agent="worker", prompt=message, literal=True, resume=worker, plan_task=id
        )
        is_beside_others = len(self._running) > 1
        graph = TaskGraph(self._runtime, background=is_beside_others, is_directed=True)
        try:
            graph.add([task])
        except UserError as error:
            return Outcome(verdict="failed", cause="setup", reason=str(error))
        await graph.wait()
        self._endings[graph.agent_names[id]] = graph.endings[id]
        return graph.outcomes[id]

    def _brief(self, id: str) -> str:
        state = self._runtime.state
        messages = "\n\n".join([*state.proof.request.messages, *state.queued])
        brief = prompt(
            "plan_worker",
            task=task_with_checks(self._plan_state, id),
            messages=clip(messages, _LONGEST_MESSAGES) or "Nothing beyond the plan.",
            outline=clip(outline(self._plan_state), _LONGEST_OUTLINE),
            hand_offs=self._hand_offs() or "None yet.",
        )
        if self._plan_state.tasks[id].worker:
            return f"{note('worker_resumed')}\n{brief}"
        return brief

    def _hand_offs(self) -> str:
        texts = []
        for id, progress in self._plan_state.tasks.items():
            outcome = self._last_outcome(id)
            if progress.state == "done" and outcome and outcome.verdict == "ok":
                texts.append(f"{id}: {clip(outcome.text, _LONGEST_HAND_OFF)}")
        return "\n".join(texts[-_MOST_HAND_OFFS:])

    def _last_outcome(self, id: str) -> Outcome | None:
        worker = self._plan_state.tasks[id].worker
        ending = self._runtime.state.agents.finished.get(worker or "")
        return ending.outcome if ending else None

    def _report(self) -> str:
        runtime = self._runtime
        room = runtime.window.output_limit
        unfinished = [
            f"{id} is {progress.state}"
            for id, progress in self._plan_state.tasks.items()
            if progress.state not in FINISHED_STATES
        ]
        sections = [clip(report_endings_once(runtime, self._endings, room), room)]
        if unfinished:
            sections.append(f"Still open: {one_line(', '.join(unfinished))}.")
        if any(progress.state == "failed" for progress in self._plan_state.tasks.values()):
            sections.append(prompt("notes/workers_left"))
        if runtime.may_change:
            sections.append(next_move(self._plan_state))
        return note("workers_ended", report="\n\n".join(filter(None, sections)))
