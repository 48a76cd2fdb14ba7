"""What the person can ask of workflows, goals and schedules."""

import asyncio
from typing import TYPE_CHECKING, assert_never

from pilothouse.core.agents.scheduler import Scheduler
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, clean_json
from pilothouse.core.loop.compaction import clear_context
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import require_prices
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.agents import Goal, GoalSet, StepsAdded
from pilothouse.core.protocol.budgets import TURN_STEPS
from pilothouse.core.session.command_replies import Work
from pilothouse.core.settings.launch import Launch

if TYPE_CHECKING:
    from pilothouse.core.agents.task_graph import TaskGraph

MOST_GOAL_SLOTS = 16


class WorkflowCommands:
    def __init__(self, runtime: Runtime, runner: TurnRunner, launch: Launch) -> None:
        self._runtime, self._runner, self._launch = runtime, runner, launch
        self._journal = runtime.journal
        self.scheduler = Scheduler(runtime, launch, self._begin_scheduled)
        self._workflow: TaskGraph | None = None
        self._offer: asyncio.Task[None] | None = None

    def begin(self) -> None:
        if self._launch.attended and not self._launch.detached and self.scheduler.stopped():
            self._offer = asyncio.create_task(
                self._runner.start_between_turns(self.scheduler.offer_restarts)
            )

    async def close(self) -> None:
        await self.scheduler.close()
        if self._offer:
            await asyncio.wait([self._offer])

    async def handle(self, command: commands.WorkflowCommand) -> None:
        match command:
            case commands.RunWorkflow():
                await self._run_workflow(command)
            case commands.SetGoal():
                await self._set_goal(command.goal)
            case commands.Schedule():
                await require_prices(self._runtime)
                if command.work.type == "run_workflow":
                    self._workflow_work(command.work, fresh=True)
                else:
                    self._runtime.recipes.expanded(command.work.text)
                self.scheduler.arm(command)
            case _:
                assert_never(command)

    async def _run_workflow(self, command: commands.RunWorkflow) -> None:
        from pilothouse.core.agents.workflows import load_steps

        if not command.add:
            await self._require_idle()
            await self._runner.start(self._workflow_work(command, fresh=False))
        elif self._workflow is None:
            raise UserError(
                "No workflow is running here. Start one with: pilothouse workflow run FILE"
            )
        else:
            steps = load_steps(self._runtime.workspace.files.resolve(command.file), command.inputs)
            self._workflow.add(steps)
            self._journal.record(StepsAdded(steps=tuple(steps)))

    def _workflow_work(self, command: commands.RunWorkflow, *, fresh: bool) -> Work:
        """Raises `UserError` now, for whatever can be told before it runs."""
        from pilothouse.core.agents.task_graph import TaskGraph
        from pilothouse.core.agents.workflows import load_steps, run_steps

        runtime = self._runtime
        path = runtime.workspace.files.resolve(command.file)
        steps = load_steps(path, command.inputs)
        fresh = fresh or runtime.state.workflow.unfinished_file != clean(str(path))
        added = (
            []
            if fresh
            else [
                s
                for id, s in runtime.state.workflow.added_steps.items()
                if id not in {one.id for one in steps}
            ]
        )
        (graph := TaskGraph(runtime, logged=True)).check([*steps, *added])

        async def work() -> None:
            self._journal.record(StepsAdded(steps=tuple(steps), file=clean(str(path)), fresh=fresh))
            graph.add([*steps, *added])
            self._workflow = graph
            try:
                await run_steps(runtime, graph)
            finally:
                self._workflow = None

        return work

    async def _set_goal(self, wish: Goal | str) -> None:
        from pilothouse.core.agents.goals import GoalLoop, end_goal

        runtime = self._runtime
        if wish not in ("pause", "drop") and runtime.mode != "agent":
            raise UserError(
                f"A goal changes files, and this is {runtime.mode} mode. Use agent mode."
            )
        if isinstance(wish, Goal):
            if not (wish.text.strip() and 1 <= wish.slots <= MOST_GOAL_SLOTS):
                raise UserError(f"A goal needs a text, and from 1 to {MOST_GOAL_SLOTS} slots.")
            await self._require_idle()
            own = not runtime.budget.limits or bool(
                runtime.state.goal.is_open and runtime.state.goal.has_own_budget
            )
            goal = Goal.model_validate(clean_json(wish.model_dump()))
            self._journal.record(GoalSet(goal=goal, own_budget=own))
            if own:
                runtime.budget.change({"steps": TURN_STEPS}, fresh=True)
        elif not runtime.state.goal.is_open:
            raise UserError("There is no open goal. Set one: /goal TEXT --until COMMAND")
        elif wish == "resume":
            await self._require_idle()
        else:
            await self._runner.interrupt()
            if wish == "drop":
                end_goal(runtime, "dropped")
            return
        assert runtime.state.goal.latest is not None
        await self._runner.start(GoalLoop(runtime, runtime.state.goal.latest).run)

    async def _require_idle(self) -> None:
        if self._runner.busy:
            raise UserError("A turn is running. Wait for its end, or press Esc first.")
        if self._runtime.state.plan_state.draft:
            raise UserError("A draft is waiting. Decide on it first, with /plan.")
        await require_prices(self._runtime)

    async def _begin_scheduled(
        self, work: commands.Submit | commands.RunWorkflow, model: Model | None
    ) -> None:
        runtime = self._runtime

        async def run() -> None:
            runtime.budget.change(runtime.settings.limits, fresh=True)
            usual, runtime.router.main = runtime.router.main, model
            try:
                if runtime.state.history.items:
                    clear_context(runtime)
                if work.type == "submit":
                    await run_turn(runtime, runtime.recipes.expanded(work.text))
                else:
                    await self._workflow_work(work, fresh=True)()
            finally:
                runtime.router.main = usual

        await self._runner.start(run)
