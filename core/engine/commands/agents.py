"""What the person can ask of the budget and of sub-agents.

The code that runs sub-agents is imported late, because most sessions never need it.
"""

from pathlib import Path

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.base.text import clean
from pilothouse.core.engine.terms import opening_budget
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.spending import require_prices
from pilothouse.core.loop.turn import run_turn
from pilothouse.core.plans.order import ready_for_workers
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.amounts import parse_amount
from pilothouse.core.protocol.codec import encode
from pilothouse.core.protocol.connection import Event
from pilothouse.core.protocol.live import AgentEvents, BudgetShown
from pilothouse.core.session.rewind import stored_entries
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.settings.launch import Launch
from pilothouse.core.settings.schema import MAX_PARALLEL_AGENTS


class AgentCommands:
    """Sets the session's limits, and watches, steers, stops and resumes its sub-agents."""

    def __init__(self, runtime: Runtime, runner: TurnRunner) -> None:
        self._runtime = runtime
        self._runner = runner
        self._journal = runtime.journal
        self._pool = runtime.shared.pool
        self._background = Supervisor(runtime.journal.notify_error)

    def begin(self, launch: Launch) -> None:
        runtime = self._runtime
        if launch.revived:
            runtime.budget.restore_from_log()
        else:
            runtime.budget.start_from(opening_budget(launch, runtime.settings, runtime.state))
        if self._pool.home.worktrees.exists():
            from pilothouse.core.agents.worktrees import abandoned_folders

            abandoned = abandoned_folders(self._pool)
            self._background.start(self._clear_up(abandoned), "clearing up worktrees")

    async def close(self) -> None:
        await self._background.wait()

    async def set_budget(self, command: commands.SetBudget) -> None:
        runtime = self._runtime
        limits = dict(runtime.budget.limits)
        for resource, text in command.limits.items():
            limits.pop(resource, None)
            if text == "off":
                continue
            try:
                limits[resource] = parse_amount(resource, text)
            except ValueError as error:
                raise UserError(f"{resource}: {error}.") from None
        if limits != runtime.budget.limits:
            await require_prices(runtime.router.all_models, runtime.window, limits)
            runtime.budget.set_limits(limits)
        used = runtime.budget.used
        self._journal.publish(BudgetShown(ticket=command.ticket, limits=limits, used=used))

    def set_slots(self, command: commands.SetSlots) -> None:
        if not 1 <= command.slots <= MAX_PARALLEL_AGENTS:
            raise UserError(f"Give a number from 1 to {MAX_PARALLEL_AGENTS}.")
        self._pool.slots.resize(command.slots)
        self._journal.notify(f"Up to {command.slots} agents now work at once.")

    async def direct(self, command: commands.DirectAgent) -> None:
        name = command.agent
        if name not in self._journal.state.agents.by_name:
            raise UserError(f"There is no agent {name!r}. /agents lists them.")
        if command.action == "watch":
            self._watch(name, command.ticket)
        elif command.action == "resume":
            await self._resume(name, clean(command.text))
        elif command.action == "stop" and name in self._pool.tasks:
            self._pool.stop(name)
        elif not (command.text and self._pool.steer(name, command.text)):
            raise UserError(f"{name} is not at work. If it has ended: /agent {name} resume")

    async def _clear_up(self, abandoned: list[Path]) -> None:
        from pilothouse.core.agents.worktrees import clear_up

        async with self._runtime.subagents.tree_lock:  # No new writer starts until they are gone.
            for folder in abandoned:
                await clear_up(self._pool, folder, self._runtime.workspace.shell.env)

    def _watch(self, name: str, ticket: int) -> None:
        """Publishes what the sub-agent has done so far. The rest follows as it happens."""
        self._pool.watched.append(name)
        events: list[Event] = [*stored_entries(self._pool.folder_of(name) / LOG_NAME)]
        if its_journal := self._pool.journals.get(name):
            events += its_journal.in_flight.events
        lines = tuple(encode(event).decode() for event in events)
        self._journal.publish(AgentEvents(ticket=ticket, agent=name, lines=lines))

    async def _resume(self, name: str, text: str) -> None:
        from pilothouse.core.agents.directing import task_to_resume
        from pilothouse.core.agents.reporting import report
        from pilothouse.core.agents.task_graph import TaskGraph

        runtime = self._runtime
        plan_state = runtime.state.plan_state
        plan_workers = [plan_state.tasks[id].worker for id in ready_for_workers(plan_state)]
        if name in plan_workers and not self._runner.busy:
            raise UserError(f"{name} is paused with the plan. Go on with /implement.")
        task = task_to_resume(self._pool, name, text)
        graph = TaskGraph(runtime, background=self._runner.busy)
        graph.validate([task])

        async def run_and_report() -> str:
            graph.add([task])
            await graph.wait()
            return note("agents_ended", report=report(graph, runtime.window.output_limit))

        async def run_and_tell_model() -> None:
            self._journal.queue_note(await run_and_report())
            await run_turn(runtime)

        if self._runner.busy:
            runtime.subagents.run_in_background(run_and_report())
        else:
            await self._runner.start(run_and_tell_model)
