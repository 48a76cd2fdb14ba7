"""Runs tasks in the order that their dependencies ask for."""

import asyncio
import graphlib
import hashlib
import json
import shlex
from collections.abc import Coroutine, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Final

from pilothouse.core.agents import worktrees
from pilothouse.core.agents.evidence import require_schema
from pilothouse.core.agents.placeholders import filled, needs, value_of, with_item, within
from pilothouse.core.agents.subagent_run import STOPPED, SubagentRun
from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import UserError
from pilothouse.core.extensions.agent_definitions import AgentDefinition
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol.agents import (
    AgentFinished,
    AgentQueued,
    Assignment,
    Outcome,
    StepDone,
)

MOST_TASKS: Final = 1000
LONGEST_OUTPUT: Final = 8000
"""Beyond it, a result is passed on as its ends and the name of a file."""


class TaskGraph:
    def __init__(self, parent: Runtime, *, background: bool = False, logged: bool = False) -> None:
        """With `logged`, a step that the log shows done is not run again."""
        self._parent, self._pool = parent, parent.subagents.pool
        self._background, self._logged = background, logged
        self.tasks: dict[str, Assignment] = {}
        self.outcomes: dict[str, Outcome] = {}
        self.names: dict[str, str] = {}
        self._running: dict[str, asyncio.Task[None]] = {}
        self._kinds: dict[str, AgentDefinition] = {}
        self._apart: set[str] = set()
        self._probing = asyncio.Lock()
        self._in_git: bool | None = None

    def check(self, tasks: Sequence[Assignment]) -> None:
        """Raises `UserError`, before anything has started."""
        every = dict(self.tasks)
        for task in tasks:
            if every.setdefault(task.id, task) is not task:
                raise UserError(f"The id {task.id} is used twice. Give each task its own.")
            if task.agent not in self._kinds:
                self._kinds[task.agent] = self._pool.definitions.named(task.agent)
            if task.output_schema is not None:
                require_schema(task.output_schema, task.id)
            if "{outputs." in (task.check or ""):
                raise UserError(f"{task.id}: a check cannot use {{outputs}}. Have it read a file.")
            agents = self._pool.journal.state.agents
            if task.resume and (task.resume not in agents.all or task.resume in agents.unfinished):
                raise UserError(f"No child called {task.resume} has ended. Name one that has.")
        if len(every) > MOST_TASKS:
            raise UserError(f"There are over {MOST_TASKS:,} tasks. Give fewer at a time.")
        for task in tasks:
            if unknown := sorted(needs(task) - every.keys()):
                ids = ", ".join(list(every)[:30])
                raise UserError(
                    f"{task.id} needs {unknown[0]}, which is no task. Use one of: {ids}."
                )
        try:
            graphlib.TopologicalSorter({id: needs(task) for id, task in every.items()}).prepare()
        except graphlib.CycleError as cycle:
            raise UserError(
                f"These wait for each other: {' → '.join(cycle.args[1])}. Break the cycle."
            ) from None

    def add(self, tasks: Sequence[Assignment], kind: AgentDefinition | None = None) -> None:
        """`kind` stands in for the agent that the tasks name."""
        self._kinds |= {task.agent: kind for task in tasks if kind}
        self.check(tasks)
        self.tasks |= {task.id: task for task in tasks}
        self._apart = self._parallel_writers()
        for task in tasks:
            self._start(task)

    async def wait(self) -> None:
        """If it is cancelled, every task has been stopped and settled by the time that it ends."""
        try:
            async with self._parent.subagents.idle() if not self._background else nullcontext():
                while open := [task for task in self._running.values() if not task.done()]:
                    await asyncio.wait(open)
        finally:
            if open := [task for task in self._running.values() if not task.done()]:
                await uncancellable(self._stop(open))

    async def _stop(self, tasks: list[asyncio.Task[None]]) -> None:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    def _start(self, task: Assignment) -> None:
        name = None
        if not (task.for_each or self._logged):
            name = self._enlist(task)
        self._launch(task.id, self._run(task))
        if name:
            self._pool.tasks[name] = self._running[task.id]

    def _launch(self, id: str, work: Coroutine[None, None, None]) -> None:
        self._running[id] = running = asyncio.create_task(work)
        running.add_done_callback(lambda _: self._finish(id, _failure_in(running)))

    def _enlist(self, task: Assignment) -> str:
        name = self.names[task.id] = task.resume or self._pool.new_name(task.id)
        self._pool.journal.record(
            AgentQueued(agent=name, under=self._parent.subagents.name, task=task)
        )
        return name

    def _finish(self, id: str, outcome: Outcome) -> None:
        """The first word counts."""
        if id not in self.outcomes:
            self.outcomes[id] = outcome
            if name := self.names.get(id):
                self._pool.tasks.pop(name, None)
                self._pool.journal.record(AgentFinished(agent=name, outcome=outcome))

    async def _run(self, task: Assignment) -> None:
        if before := [self._running[id] for id in needs(task)]:
            await asyncio.wait(before)
        if bad := sorted(id for id in needs(task) if self.outcomes[id].verdict != "ok"):
            reason = f"It needs {bad[0]}, which did not succeed."
            return self._finish(
                task.id, Outcome(verdict="skipped", cause="dependency", reason=reason)
            )
        try:
            if task.for_each:
                return await self._fan_out(task)
            if not task.literal:
                task = task.model_copy(update={"prompt": self._filled(task.prompt, None)})
        except UserError as error:
            return self._finish(
                task.id, Outcome(verdict="failed", cause="setup", reason=str(error))
            )
        return await self._assign(task)

    async def _assign(self, task: Assignment) -> None:
        journal, digest = (
            self._parent.journal,
            hashlib.sha256(task.model_dump_json().encode()).hexdigest()[:16],
        )
        if self._logged:
            if (done := journal.state.workflow.steps_done.get(task.id)) and done.digest == digest:
                return self._finish(task.id, done.outcome)
            self._pool.tasks[self._enlist(task)] = self._running[task.id]
        name, kind = self.names[task.id], self._kinds[task.agent]
        has_patch = (self._pool.folder_of(name) / worktrees.PATCH_NAME).exists()
        wanted = has_patch or self._background or task.id in self._apart or "#" in task.id
        tried = self._logged and task.id in journal.state.workflow.steps_tried
        attempt = SubagentRun(self._parent, name, task, kind, again=tried or bool(task.resume))
        try:
            await attempt.run(apart=kind.writes and wanted and await self._can_be_apart())
        except Exception as error:
            attempt.outcome = Outcome(verdict="failed", cause="died", reason=repr(error))
        finally:
            if self._logged and attempt.outcome.verdict == "ok":
                journal.record(StepDone(step=task.id, digest=digest, outcome=attempt.outcome))
            self._finish(task.id, attempt.outcome)
        return None

    async def _can_be_apart(self) -> bool:
        async with self._probing:
            if self._in_git is None:
                self._in_git = await worktrees.has_commit(self._parent.workspace)
        return self._in_git

    async def _fan_out(self, task: Assignment) -> None:
        source, _, fields = (task.for_each or "").partition(".")
        items = within(value_of(self.outcomes[source].text), fields, f"The output of {source}")
        if not isinstance(items, list) or len(items) > task.max_items:
            raise UserError(
                f"{task.for_each} is not a list of at most {task.max_items} items (max_items)."
            )
        parts = [
            task.model_copy(
                update={
                    "id": f"{task.id}#{number}",
                    "for_each": None,
                    "prompt": self._filled(task.prompt, [item]),
                    "check": task.check and with_item(task.check, item, shlex.quote),
                    "files": tuple(with_item(name, item, str) for name in task.files),
                }
            )
            for number, item in enumerate(items, 1)
        ]
        for part in parts:
            self._launch(part.id, self._assign(part))
        if parts:
            await asyncio.wait([self._running[part.id] for part in parts])
        outcomes = [self.outcomes[part.id] for part in parts]
        results = json.dumps([value_of(outcome.text) for outcome in outcomes], ensure_ascii=False)
        failed = Outcome(
            verdict="skipped", cause="dependency", reason="Not all of its items succeeded."
        )
        all_ok = all(outcome.verdict == "ok" for outcome in outcomes)
        self._finish(task.id, Outcome(verdict="ok", text=results) if all_ok else failed)

    def _filled(self, prompt: str, item: list[Any] | None) -> str:
        return filled(prompt, self.outcomes, item, partial(self.shortened, room=LONGEST_OUTPUT))

    def shortened(self, text: str, room: int) -> str:
        return replace(self._parent.workspace.shell, output_limit=room).captured(text).text()

    def _parallel_writers(self) -> set[str]:
        """The writers that are neither before nor after every other one."""
        writers = [id for id, task in self.tasks.items() if self._kinds[task.agent].writes]
        if self._parent.subagents.background:
            return set(writers)
        needed = {id: needs(task) for id, task in self.tasks.items()}
        before: dict[str, set[str]] = {}
        for id in graphlib.TopologicalSorter(needed).static_order():
            before[id] = needed[id].union(*(before[one] for one in needed[id]))
        return {
            a
            for a in writers
            if any(a != b and b not in before[a] and a not in before[b] for b in writers)
        }


def _failure_in(task: asyncio.Task[None]) -> Outcome:
    if task.cancelled():
        return STOPPED
    return Outcome(verdict="failed", cause="died", reason=repr(task.exception()))
