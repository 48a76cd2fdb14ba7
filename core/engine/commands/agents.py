"""What the person can ask of the budget and of sub-agents."""

import asyncio
from typing import TYPE_CHECKING, assert_never

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import require_prices
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.amounts import parse_amount
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.entries import MessageQueued
from pilothouse.core.protocol.live import AgentEvents, BudgetShown
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.schema import MOST_SLOTS

if TYPE_CHECKING:
    from pilothouse.core.agents.worktrees import Worktree


class AgentCommands:
    def __init__(self, runtime: Runtime, runner: TurnRunner, launch: Launch) -> None:
        self._runtime, self._runner, self._launch = runtime, runner, launch
        self._journal, self._pool = runtime.journal, runtime.subagents.pool
        self._errands: list[asyncio.Task[None]] = []

    def begin(self) -> None:
        launch, runtime = self._launch, self._runtime
        asked_anew = any(name.startswith("max_") for name in launch.options)
        if launch.revived or (runtime.state.goal.is_open and not asked_anew):
            runtime.budget.take_over()
        else:
            runtime.budget.change(runtime.settings.limits, fresh=True)
        if self._pool.home.worktrees.exists():
            from pilothouse.core.agents import worktrees

            self._errands.append(
                asyncio.create_task(self._clear_up(worktrees.left_behind(self._pool)))
            )

    async def close(self) -> None:
        await asyncio.gather(*self._errands, return_exceptions=True)

    async def handle(self, command: commands.AgentCommand) -> None:
        match command:
            case commands.SetBudget():
                await self._set_budget(command)
            case commands.SetSlots():
                if not 1 <= command.slots <= MOST_SLOTS:
                    raise UserError(f"Give a number from 1 to {MOST_SLOTS}.")
                self._pool.slots.resize(command.slots)
                self._journal.notify(f"Up to {command.slots} agents now work at once.")
            case commands.DirectAgent():
                await self._direct(command)
            case _:
                assert_never(command)

    async def _clear_up(self, left: list["Worktree"]) -> None:
        from pilothouse.core.agents.worktrees import clear_up

        async with self._runtime.subagents.tree:  # No new writer starts until they are gone.
            await clear_up(self._pool, left)

    async def _set_budget(self, command: commands.SetBudget) -> None:
        budget = self._runtime.budget
        limits = dict(budget.limits)
        for resource, text in command.limits.items():
            try:
                limits.pop(resource, None)
                limits |= {} if text == "off" else {resource: parse_amount(resource, text)}
            except ValueError as error:
                raise UserError(f"{resource}: {error}.") from None
        if limits != budget.limits:
            await require_prices(self._runtime, limits)
            budget.change(limits)
        self._journal.publish(BudgetShown(ticket=command.ticket, limits=limits, used=budget.used))

    async def _direct(self, command: commands.DirectAgent) -> None:
        pool, name, children = self._pool, command.agent, self._runtime.state.agents.all
        if name not in children:
            raise UserError(f"There is no agent {name!r}. /agents lists them.")
        if command.action == "watch":
            pool.watched.append(name)
            live = pool.journals[name].in_flight.events if name in pool.journals else []
            events = [*stored_entries(pool.folder_of(name) / LOG_NAME), *live]
            lines = tuple(encode(event).decode() for event in events)
            self._journal.publish(AgentEvents(ticket=command.ticket, agent=name, lines=lines))
        elif command.action == "resume":
            await self._resume(name, clean(command.text))
        elif command.action == "stop" and name in pool.tasks:
            pool.tasks[name].cancel()
        elif command.text and name in pool.journals and pool.journals[name].state.in_turn:
            pool.journals[name].record(MessageQueued(text=clean(command.text)))
        else:
            raise UserError(f"{name} is not at work. If it has ended: /agent {name} resume")

    async def _resume(self, name: str, text: str) -> None:
        from pilothouse.core.agents.reporting import report
        from pilothouse.core.agents.task_graph import TaskGraph

        runtime, task = self._runtime, self._runtime.state.agents.all[name].task
        begun = (self._pool.folder_of(name) / LOG_NAME).exists()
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
            self._journal.queue_note(await see_through())
            await run_turn(runtime)

        if self._runner.busy:
            runtime.subagents.in_background(see_through(), self._journal)
        else:
            await self._runner.start(work)
