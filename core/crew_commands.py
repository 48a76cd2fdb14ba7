"""What the person can ask of budgets, sub-agents, workflows, goals and schedules."""

import asyncio
from typing import TYPE_CHECKING, assert_never

from pilothouse.core.agents.scheduler import Scheduler
from pilothouse.core.amounts import parse_amount
from pilothouse.core.context.wording import note
from pilothouse.core.errors import UserError
from pilothouse.core.loop.budget import TURN_STEPS
from pilothouse.core.loop.room import clear_context
from pilothouse.core.loop.runner import Runner, Work
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import no_price
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.loop.window import window_of
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.agents import Goal, GoalEnded, GoalSet, StepsAdded
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.entries import MessageQueued
from pilothouse.core.protocol.live import AgentEvents, BudgetShown
from pilothouse.core.protocol.replies import Usage
from pilothouse.core.providers.model import Model
from pilothouse.core.session.past import stored_entries
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.launch import Launch
from pilothouse.core.text import clean, clean_json

if TYPE_CHECKING:
    from pilothouse.core.agents.graph import TaskGraph
    from pilothouse.core.agents.worktrees import Worktree

MOST_SLOTS = 64
MOST_GOAL_SLOTS = 16


async def require_prices(runtime: Runtime) -> None:
    roster = runtime.roster
    if runtime.budget.is_limited("cost"):
        for model in filter(None, [roster.main, *roster.roles.values(), *roster.fallbacks]):
            await window_of(runtime, model)  # The server may tell the price with the window.
            if model.cost(Usage(input_tokens=1)) is None:
                raise UserError(no_price(model))


class CrewCommands:
    def __init__(self, runtime: Runtime, runner: Runner, launch: Launch) -> None:
        self._runtime, self._runner, self._launch = runtime, runner, launch
        self._journal, self._fleet = runtime.journal, runtime.crew.fleet
        self.scheduler = Scheduler(runtime, launch, self._begin_scheduled)
        self._workflow: TaskGraph | None = None
        self._errands: list[asyncio.Task[None]] = []

    def begin(self) -> None:
        launch, runtime = self._launch, self._runtime
        asked_anew = any(name.startswith("max_") for name in launch.options)
        if launch.revived or (runtime.state.ventures.open_goal and not asked_anew):
            runtime.budget.take_over()
        else:
            runtime.budget.change(runtime.settings.limits, fresh=True)
        if self._fleet.home.worktrees.exists():
            from pilothouse.core.agents import worktrees

            self._errands.append(
                asyncio.create_task(self._clear_up(worktrees.left_behind(self._fleet)))
            )
        if launch.attended and not launch.detached and self.scheduler.stopped():
            self._errands.append(
                asyncio.create_task(self._runner.start_aside(self.scheduler.offer_restarts))
            )

    async def close(self) -> None:
        await self.scheduler.close()
        await asyncio.gather(*self._errands, return_exceptions=True)

    async def obey(self, command: commands.CrewCommand) -> None:
        match command:
            case commands.SetBudget():
                await self._set_budget(command)
            case commands.SetSlots():
                if not 1 <= command.slots <= MOST_SLOTS:
                    raise UserError(f"Give a number from 1 to {MOST_SLOTS}.")
                self._fleet.slots.resize(command.slots)
                self._journal.notify(f"Up to {command.slots} agents now work at once.")
            case commands.DirectAgent():
                await self._direct(command)
            case commands.RunWorkflow():
                await self._run_workflow(command)
            case commands.SetGoal():
                await self._set_goal(command.goal)
            case commands.Schedule():
                await require_prices(self._runtime)
                if command.work.type == "run_workflow":
                    self._workflow_work(command.work, fresh=True)
                self.scheduler.arm(command)
            case _:
                assert_never(command)

    async def _clear_up(self, left: list["Worktree"]) -> None:
        from pilothouse.core.agents.worktrees import clear_up

        async with self._runtime.crew.tree:  # No new writer starts until they are gone.
            await clear_up(self._fleet, left)

    async def _set_budget(self, command: commands.SetBudget) -> None:
        budget = self._runtime.budget
        limits, before = dict(budget.limits), budget.limits
        for resource, text in command.limits.items():
            try:
                limits.pop(resource, None)
                limits |= {} if text == "off" else {resource: parse_amount(resource, text)}
            except ValueError as error:
                raise UserError(f"{resource}: {error}.") from None
        if limits != before:
            budget.limits = limits
            try:
                await require_prices(self._runtime)
            finally:
                budget.limits = before
            budget.change(limits)
        self._journal.publish(BudgetShown(ticket=command.ticket, limits=limits, used=budget.used))

    async def _direct(self, command: commands.DirectAgent) -> None:
        fleet, name, children = self._fleet, command.agent, self._runtime.state.ventures.children
        if name not in children:
            raise UserError(f"There is no agent {name!r}. /agents lists them.")
        if command.action == "watch":
            fleet.watched.append(name)
            live = fleet.journals[name].underway.events if name in fleet.journals else []
            events = [*stored_entries(fleet.folder_of(name) / LOG_NAME), *live]
            lines = tuple(encode(event).decode() for event in events)
            self._journal.publish(AgentEvents(ticket=command.ticket, agent=name, lines=lines))
        elif command.action == "resume":
            await self._resume(name, clean(command.text))
        elif command.action == "stop" and name in fleet.tasks:
            fleet.tasks[name].cancel()
        elif command.text and name in fleet.journals and fleet.journals[name].state.in_turn:
            fleet.journals[name].record(MessageQueued(text=clean(command.text)))
        else:
            raise UserError(f"{name} is not at work. If it has ended: /agent {name} resume")

    async def _resume(self, name: str, text: str) -> None:
        from pilothouse.core.agents.graph import TaskGraph
        from pilothouse.core.agents.reporting import report

        runtime, task = self._runtime, self._runtime.state.ventures.children[name].task
        begun = (self._fleet.folder_of(name) / LOG_NAME).exists()
        said = (text or note("carry_on")) if begun else f"{task.prompt}\n\n{text}"
        again = task.model_copy(
            update={"resume": name, "prompt": said, "after": (), "literal": True}
        )
        (graph := TaskGraph(runtime, background=self._runner.busy)).check([again])

        async def see_through() -> str:
            graph.add([again])
            await graph.wait()
            return note("agents_ended", report=report(graph, runtime.workspace.shell.output_limit))

        async def work() -> None:
            self._journal.news.append(await see_through())
            await run_turn(runtime)

        if self._runner.busy:
            runtime.crew.in_background(see_through(), self._journal)
        else:
            await self._runner.start(work)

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
        from pilothouse.core.agents.graph import TaskGraph
        from pilothouse.core.agents.workflows import load_steps, run_steps

        runtime, ventures = self._runtime, self._runtime.state.ventures
        path = runtime.workspace.files.resolve(command.file)
        steps = load_steps(path, command.inputs)
        fresh = fresh or ventures.workflow != clean(str(path))
        added = (
            []
            if fresh
            else [s for id, s in ventures.steps.items() if id not in {one.id for one in steps}]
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
        from pilothouse.core.agents.goals import Pursuit

        runtime, ventures = self._runtime, self._runtime.state.ventures
        if isinstance(wish, Goal):
            if not (wish.text.strip() and 1 <= wish.slots <= MOST_GOAL_SLOTS):
                raise UserError(f"A goal needs a text, and from 1 to {MOST_GOAL_SLOTS} slots.")
            await self._require_idle()
            self._journal.record(GoalSet(goal=Goal.model_validate(clean_json(wish.model_dump()))))
            if not runtime.budget.limits:
                runtime.budget.change({"steps": TURN_STEPS}, fresh=True)
        elif ventures.open_goal is None:
            raise UserError("There is no open goal. Set one: /goal TEXT --until COMMAND")
        elif wish == "resume":
            await self._require_idle()
        else:
            await self._runner.interrupt()
            if wish == "drop":
                self._journal.record(GoalEnded(ending="dropped"))
            return
        assert ventures.goal is not None
        await self._runner.start(Pursuit(runtime, ventures.goal).run)

    async def _require_idle(self) -> None:
        if self._runner.busy:
            raise UserError("A turn is running. Wait for its end, or press Esc first.")
        if self._runtime.state.board.draft:
            raise UserError("A draft is waiting. Decide on it first, with /plan.")
        await require_prices(self._runtime)

    async def _begin_scheduled(
        self, work: commands.Submit | commands.RunWorkflow, model: Model | None
    ) -> None:
        runtime = self._runtime

        async def run() -> None:
            runtime.budget.change(runtime.settings.limits, fresh=True)
            usual, runtime.roster.main = runtime.roster.main, model
            try:
                if runtime.state.history.items:
                    clear_context(runtime)
                if work.type == "submit":
                    await run_turn(runtime, work.text)
                else:
                    await self._workflow_work(work, fresh=True)()
            finally:
                runtime.roster.main = usual

        await self._runner.start(run)
