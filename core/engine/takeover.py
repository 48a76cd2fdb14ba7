"""Takes up the work of an engine that died. Only a `revived` launch does this.

- The turn that was cut off stays open, and goes on. So it gets one result and one verdict, and its
  queued messages still wait. `opening.py` has closed its calls, questions, checks and sub-agents.
- No call is run again. The model is told of each that it may have had its effect.
- A sub-agent that had begun goes on from its own log, and one that had ended is not run again.
- A command that had not got as far as the model is simply begun again. Checks are run again.
- A schedule is armed again from its file.
"""

import json
from collections.abc import Mapping
from contextlib import suppress

from pilothouse.core.agents.directing import task_to_resume
from pilothouse.core.agents.reporting import report_outcomes
from pilothouse.core.agents.task_graph import TaskGraph
from pilothouse.core.base.errors import UserError
from pilothouse.core.engine.commands.plans import PlanCommands
from pilothouse.core.engine.commands.reviews import prepare_review
from pilothouse.core.engine.commands.workflows import WorkflowCommands
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.turn import start_turn
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.agents import Outcome
from pilothouse.core.protocol.codec import parse_command
from pilothouse.core.session.store import LOG_NAME


class Takeover:
    """Starts again whatever the log shows to have been going on."""

    def __init__(
        self, runtime: Runtime, runner: TurnRunner, plans: PlanCommands, workflows: WorkflowCommands
    ) -> None:
        self._runtime = runtime
        self._runner = runner
        self._plans = plans
        self._workflows = workflows
        self._state = runtime.state
        self._progress = runtime.state.turn_progress
        self._pool = runtime.shared.pool

    async def start(self) -> None:
        if self._state.in_turn:
            await self._runner.take_up(self._go_on)
        elif self._state.follow_ups:
            await self._runner.take_up_follow_ups()
        # After the turn, so that a run which is due sees that the last has not ended.
        await self._workflows.arm_stored_schedule()

    async def _go_on(self) -> None:
        if self._runtime.router.main is None:
            raise UserError(
                "The engine was started again, but cannot use the model. "
                "Go on with: pilothouse --continue"
            )
        command = parse_command(json.dumps(self._progress.command).encode())
        is_goal = isinstance(command, commands.SetGoal)
        if is_goal or self._progress.workflow_steps:
            await self._go_on_without_model(is_goal=is_goal)
        elif command is None or self._progress.has_reached_model:
            await self._go_on_with_model()
        else:
            await self._begin_again(command)

    async def _go_on_without_model(self, *, is_goal: bool) -> None:
        self._pool.earlier_attempts = dict(self._progress.agents)
        try:
            if not is_goal:
                await self._workflows.take_up_workflow(self._progress.workflow_steps)
            elif self._state.goal.is_open:
                await self._workflows.work_on_goal()
        finally:
            self._pool.earlier_attempts = {}

    async def _begin_again(self, command: commands.Command) -> None:
        runtime = self._runtime
        match command.type:
            case "submit" if command.text:
                await start_turn(runtime, command.text, decide_first=True)
            case "run_workflow":
                await self._workflows.prepare_workflow(command, fresh=False)()
            case "schedule":
                await self._workflows.run_scheduled(command.work, runtime.router.main)
            case "compact":
                runtime.compactor.request(command)
                await runtime.compactor.make_room(runtime.router.current)
            case "verify" | "review":
                await self._plans.work_again(command)
            case "review_changes":
                review = await prepare_review(runtime, command)
                await review()
            case _:
                await self._go_on_with_model()

    async def _go_on_with_model(self) -> None:
        journal = self._runtime.journal
        journal.queue_note(note("restarted"))
        if outcomes := await self._finish_subagents():
            report = report_outcomes(self._runtime, outcomes, self._runtime.window.output_limit)
            journal.queue_note(note("agents_ended", report=report))
        await start_turn(self._runtime)

    async def _finish_subagents(self) -> Mapping[str, Outcome]:
        """Returns the outcomes that the model has not had. A plan resumes its own workers."""
        agents = self._state.agents
        if self._state.plan_state.draft:  # Any that were at work were its critics.
            return {}
        unheard = [
            name
            for name in self._progress.agents.values()
            if not agents.by_name[name].task.plan_task
            and (self._was_cut_off(name) or name in self._progress.latest_agents)
        ]
        tasks = []
        graph = TaskGraph(self._runtime)
        for name in filter(self._can_resume, unheard):
            task = task_to_resume(self._pool, name, note("restarted"))
            with suppress(UserError):  # Its kind is not one that a task can name.
                graph.validate([task])
                tasks.append(task)
        graph.add(tasks)
        await graph.wait()
        return {name: agents.finished[name].outcome for name in unheard}

    def _was_cut_off(self, name: str) -> bool:
        return self._state.agents.finished[name].outcome.cause == "died"

    def _can_resume(self, name: str) -> bool:
        """One that had not begun may have waited for others, so it is the model's to start."""
        return self._was_cut_off(name) and (self._pool.folder_of(name) / LOG_NAME).exists()
