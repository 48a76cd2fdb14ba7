"""What the person can ask of workflows, goals and schedules.

The code that runs them is imported late, because most sessions never need it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Final

from pilothouse.core.agents.scheduler import Scheduler
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean, clean_json
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import require_prices
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.messages.types import Model
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.agents import Assignment, Goal, GoalSet, StepsAdded
from pilothouse.core.protocol.budgets import TURN_STEPS
from pilothouse.core.session.command_replies import Work
from pilothouse.core.settings.launch import Launch

if TYPE_CHECKING:
    from pilothouse.core.agents.task_graph import TaskGraph

MOST_GOAL_SLOTS: Final = 16


class WorkflowCommands:
    """Starts the turns in which sub-agents work and the main model has no part."""

    def __init__(self, runtime: Runtime, runner: TurnRunner, launch: Launch) -> None:
        self.scheduler = Scheduler(runtime.journal, launch, runtime.settings.limits)
        self._runtime = runtime
        self._runner = runner
        self._launch = launch
        self._journal = runtime.journal
        self._running_workflow: TaskGraph | None = None
        self._background = Supervisor(runtime.journal.notify_error)

    def begin(self) -> None:
        launch = self._launch
        is_person_here = launch.attended and not (launch.detached or launch.revived)
        if is_person_here:
            self.scheduler.name_unreadable_schedules()
        if is_person_here and self.scheduler.stopped_schedules():
            offer = partial(self.scheduler.offer_restarts, self._runtime.questions)
            self._background.start(self._runner.start_between_turns(offer), "offering restarts")

    async def close(self) -> None:
        await self.scheduler.close()
        await self._background.wait()

    async def run_workflow(self, command: commands.RunWorkflow) -> None:
        if command.add:
            self._add_steps(command)
        else:
            await self._require_ready_to_start()
            await self._runner.start(self.prepare_workflow(command, fresh=False), command=command)

    async def set_goal(self, command: commands.SetGoal) -> None:
        if isinstance(command.goal, Goal):
            await self._start_goal(command.goal)
        elif command.goal == "resume":
            await self._resume_goal()
        else:
            await self._stop_goal(for_good=command.goal == "drop")

    async def schedule(self, command: commands.Schedule) -> None:
        await self._require_prices()
        # What is wrong with the work is found now, and not when nobody is there.
        if command.work.type == "run_workflow":
            self.prepare_workflow(command.work, fresh=True)
        else:
            self._runtime.expand_command(command.work.text)
        await self._arm(command)

    async def arm_stored_schedule(self) -> None:
        if schedule := self.scheduler.own_schedule():
            await self._arm(schedule)

    async def take_up_workflow(self, steps_in_file: Sequence[Assignment]) -> None:
        """Goes on with the steps that are in the log, whatever has become of their file."""
        from pilothouse.core.agents.task_graph import TaskGraph

        graph = TaskGraph(self._runtime, is_workflow=True)
        await self._run_steps(graph, self._with_added_steps(steps_in_file))

    async def work_on_goal(self) -> None:
        from pilothouse.core.agents.goals import GoalLoop

        goal = self._runtime.state.goal.latest
        assert goal is not None
        await GoalLoop(self._runtime, goal).run()

    async def _arm(self, command: commands.Schedule) -> None:
        run = partial(self.run_scheduled, command.work, self._runtime.router.main)
        await self.scheduler.arm(command, partial(self._runner.start, run, command=command))

    def _add_steps(self, command: commands.RunWorkflow) -> None:
        from pilothouse.core.agents.workflow_files import load_steps

        if self._running_workflow is None:
            raise UserError(
                "No workflow is running here. Start one with: pilothouse workflow run FILE"
            )
        steps = load_steps(self._path_of(command), command.inputs)
        self._running_workflow.add(steps)
        self._journal.record(StepsAdded(steps=tuple(steps)))

    def prepare_workflow(self, command: commands.RunWorkflow, *, fresh: bool) -> Work:
        """Raises `UserError` now, for whatever can be told before it runs."""
        from pilothouse.core.agents.task_graph import TaskGraph
        from pilothouse.core.agents.workflow_files import load_steps

        runtime = self._runtime
        path = self._path_of(command)
        file = clean(str(path))
        steps_in_file = load_steps(path, command.inputs)
        goes_on = not fresh and runtime.state.workflow.unfinished_file == file
        steps = self._with_added_steps(steps_in_file) if goes_on else list(steps_in_file)
        graph = TaskGraph(runtime, is_workflow=True)
        graph.validate(steps)

        async def work() -> None:
            added = StepsAdded(steps=tuple(steps_in_file), file=file, fresh=not goes_on)
            self._journal.record(added)
            await self._run_steps(graph, steps)

        return work

    def _path_of(self, command: commands.RunWorkflow) -> Path:
        """The person means the file that they name, even if it is in a worktree's origin."""
        return replace(self._runtime.workspace.files, project=None).resolve(command.file)

    def _with_added_steps(self, steps_in_file: Sequence[Assignment]) -> list[Assignment]:
        ids_in_file = {step.id for step in steps_in_file}
        added = self._runtime.state.workflow.added_steps
        return [*steps_in_file, *(step for id, step in added.items() if id not in ids_in_file)]

    async def _run_steps(self, graph: "TaskGraph", steps: list[Assignment]) -> None:
        from pilothouse.core.agents.workflows import run_steps

        graph.add(steps)
        self._running_workflow = graph
        try:
            await run_steps(self._runtime, graph)
        finally:
            self._running_workflow = None

    async def _start_goal(self, goal: Goal) -> None:
        runtime = self._runtime
        self._require_agent_mode()
        if not (goal.text.strip() and 1 <= goal.slots <= MOST_GOAL_SLOTS):
            raise UserError(f"A goal needs a text, and from 1 to {MOST_GOAL_SLOTS} slots.")
        await self._require_ready_to_start()
        # A goal never runs without a limit. One that came with the last goal is not the person's.
        last = runtime.state.goal
        needs_own_budget = not runtime.budget.limits or (last.is_open and last.has_own_budget)
        goal = Goal.model_validate(clean_json(goal.model_dump()))
        self._journal.record(GoalSet(goal=goal, own_budget=needs_own_budget))
        if needs_own_budget:
            runtime.budget.set_limits({"steps": TURN_STEPS}, fresh=True)
        await self._run_open_goal()

    async def _resume_goal(self) -> None:
        self._require_agent_mode()
        self._require_open_goal()
        await self._require_ready_to_start()
        await self._run_open_goal()

    async def _run_open_goal(self) -> None:
        await self._runner.start(self.work_on_goal, command=commands.SetGoal(goal="resume"))

    async def _stop_goal(self, *, for_good: bool) -> None:
        from pilothouse.core.agents.goals import end_goal

        self._require_open_goal()
        await self._runner.interrupt()
        if for_good:
            end_goal(self._journal, self._runtime.budget, "dropped")

    async def run_scheduled(
        self, work: commands.Submit | commands.RunWorkflow, model: Model | None
    ) -> None:
        """Each run has a fresh budget and context, and the model that it was scheduled with."""
        runtime = self._runtime
        runtime.budget.set_limits(runtime.settings.limits, fresh=True)
        with runtime.router.using(model):
            if runtime.state.history.items:
                runtime.compactor.clear()
            if work.type == "submit":
                await run_turn(runtime, runtime.expand_command(work.text))
            else:
                run_workflow = self.prepare_workflow(work, fresh=True)
                await run_workflow()

    def _require_agent_mode(self) -> None:
        mode = self._runtime.mode
        if mode != "agent":
            raise UserError(f"A goal changes files, and this is {mode} mode. Use agent mode.")

    def _require_open_goal(self) -> None:
        if not self._runtime.state.goal.is_open:
            raise UserError("There is no open goal. Set one: /goal TEXT --until COMMAND")

    async def _require_ready_to_start(self) -> None:
        self._runner.require_idle()
        if self._runtime.state.plan_state.draft:
            raise UserError("A draft is waiting. Decide on it first, with /plan.")
        if source := self._runtime.state.plan_state.undrafted:
            raise UserError(f"{source.name} has no draft yet. Use /implement, or /discard it.")
        await self._require_prices()

    async def _require_prices(self) -> None:
        runtime = self._runtime
        await require_prices(runtime.router.all_models, runtime.window, runtime.budget.limits)
