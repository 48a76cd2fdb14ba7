"""Runs tasks in the order that their dependencies ask for.

- Every task is started at once, and waits for those that it needs. It is skipped if one failed.
- Each gets exactly one outcome, however it ends. Each that has a sub-agent also gets an
  `AgentQueued` and an `AgentFinished` in the session's log.
- A writer gets a worktree if another writer might run beside it, and the project is in git.
"""

import asyncio
import hashlib
import json
import shlex
from collections.abc import Coroutine, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Final

from pilothouse.core.agents import worktrees
from pilothouse.core.agents.placeholders import (
    NO_ITEM,
    dependencies,
    fill_item,
    fill_prompt,
    parse_output,
    select_field,
)
from pilothouse.core.agents.subagent_run import STOPPED, SubagentRun
from pilothouse.core.agents.task_rules import may_overlap, validate_tasks
from pilothouse.core.base.debug_log import report_bug
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.extensions.agent_definitions import AgentDefinition
from pilothouse.core.loop.runtime import Lineage, Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.agents import (
    AgentFinished,
    AgentQueued,
    Assignment,
    Outcome,
    StepDone,
)
from pilothouse.core.providers.endpoint import parse_model
from pilothouse.core.session.store import LOG_NAME
from pilothouse.core.undo.restorations import work_of_task

LONGEST_OUTPUT: Final = 8000
"""Beyond it, a result is passed on as its ends and the name of a file."""
_NOT_IN_DIGEST: Final = {"model", "plan_task"}
"""No step has these fields, and the digests in released logs were made without them."""


def shorten(parent: Runtime, text: str, room: int) -> str:
    return parent.workspace.with_output_limit(room).shell.capture_text(text).text()


class TaskGraph:
    """The tasks that one agent has handed out together."""

    def __init__(
        self,
        parent: Runtime,
        *,
        background: bool = False,
        is_workflow: bool = False,
        is_directed: bool = False,
    ) -> None:
        """In a workflow, each success is logged, and a step that the log shows done is not run.

        With `is_directed`, the parent's model hears their questions and their troubles.
        """
        self.tasks: dict[str, Assignment] = {}
        self.outcomes: dict[str, Outcome] = {}
        self.agent_names: dict[str, str] = {}
        """The name of each task's sub-agent, which is unique in the session."""
        self.endings: dict[str, AgentFinished] = {}
        """The entry that ended each task's sub-agent."""
        self.parent = parent
        self._is_directed = is_directed
        self._pool = parent.shared.pool
        self._background = background
        self._is_workflow = is_workflow
        self._supervisor = Supervisor()
        self._running: dict[str, asyncio.Task[None]] = {}
        self._definitions: dict[str, AgentDefinition] = {}
        self._overlapping_writers: set[str] = set()
        self._probing = asyncio.Lock()
        self._has_commit: bool | None = None

    @property
    def has_ended(self) -> bool:
        return self.tasks.keys() <= self.outcomes.keys()

    @property
    def needs_the_tree(self) -> bool:
        """Whether any task will queue for the tree lock."""
        tasks = self.tasks.values()
        return any(task.check or self._definitions[task.agent].writes for task in tasks)

    def validate(self, tasks: Sequence[Assignment]) -> None:
        """Raises `UserError`. Nothing is started."""
        for task in tasks:
            if task.agent not in self._definitions:
                self._definitions[task.agent] = self._pool.definitions.named(task.agent)
        validate_tasks(tasks, self.tasks, self._pool.journal.state.agents)

    def add(self, tasks: Sequence[Assignment], definition: AgentDefinition | None = None) -> None:
        """Starts them, or raises `UserError`. `definition` replaces the agent that they name."""
        if definition:
            self._definitions |= {task.agent: definition for task in tasks}
        self.validate(tasks)
        self.tasks |= {task.id: task for task in tasks}
        self._overlapping_writers = self._find_overlapping_writers()
        for task in tasks:
            self._launch(task.id, self._run_when_ready(task))
            # A workflow's step gets a sub-agent later, if it turns out to need one.
            if not (task.for_each or self._is_workflow or self._earlier_attempt(task)):
                self._queue_agent(task)

    async def wait(self) -> None:
        """If it is cancelled, every task has been stopped and has its outcome when it ends."""
        # An agent whose sub-agents are in the background works meanwhile, and so keeps its slot.
        idling = nullcontext() if self._background else self.parent.subagents.lending_slot()
        try:
            async with idling:
                await self._supervisor.wait()
        finally:
            await self.stop()

    async def stop(self) -> None:
        """Every task has its outcome afterwards."""
        await self._supervisor.cancel()

    def move_to_background(self) -> None:
        """For when the parent goes on working. Writers that have not begun then get worktrees."""
        self._background = True

    def _launch(self, id: str, work: Coroutine[None, None, None]) -> None:
        running = self._supervisor.start(work, f"the task {id}")
        running.add_done_callback(partial(self._finish_if_cut_off, id))
        self._running[id] = running

    def _queue_agent(self, task: Assignment) -> None:
        name = task.resume or self._pool.new_name(task.id)
        self.agent_names[task.id] = name
        self._pool.tasks[name] = self._running[task.id]
        self._pool.early_messages[name] = []
        self.parent.subagents.unreported.pop(name, None)
        self._pool.journal.record(AgentQueued(agent=name, under=self.parent.name, task=task))

    def _finish(self, id: str, outcome: Outcome) -> None:
        self.outcomes[id] = outcome
        if name := self.agent_names.get(id):
            self._pool.tasks.pop(name, None)
            self._pool.early_messages.pop(name, None)
            self.endings[id] = self._pool.journal.record(AgentFinished(agent=name, outcome=outcome))
            if self._is_directed:
                self.parent.subagents.unreported[name] = self.endings[id]

    def _finish_if_cut_off(self, id: str, running: asyncio.Task[None]) -> None:
        if id in self.outcomes:
            return
        if running.cancelled():
            self._finish(id, STOPPED)
        else:  # The supervisor has logged the traceback.
            reason = repr(running.exception())
            self._finish(id, Outcome(verdict="failed", cause="died", reason=reason))

    async def _run_when_ready(self, task: Assignment) -> None:
        needed = sorted(dependencies(task))
        if needed:
            await asyncio.wait([self._running[id] for id in needed])
        if failed := [id for id in needed if self.outcomes[id].verdict != "ok"]:
            reason = f"It needs {failed[0]}, which did not succeed."
            self._finish(task.id, Outcome(verdict="skipped", cause="dependency", reason=reason))
            return
        try:
            if task.for_each:
                await self._run_for_each_item(task, task.for_each)
            elif task.literal:
                await self._run(task)
            else:
                await self._run(task.model_copy(update={"prompt": self._fill(task.prompt)}))
        except UserError as error:
            self._finish(task.id, Outcome(verdict="failed", cause="setup", reason=str(error)))

    async def _run(self, task: Assignment) -> None:
        workflow = self.parent.state.workflow
        digest = _digest(task)
        done = workflow.steps_done.get(task.id)
        if self._is_workflow and done and done.digest == digest:
            self._finish(task.id, done.outcome)
            return
        if earlier := self._earlier_attempt(task):
            del self._pool.earlier_attempts[task.id]
            if earlier.outcome.cause != "died":
                self._finish(task.id, earlier.outcome)
                return
            task = self._resumed(task, earlier.agent)
        if task.id not in self.agent_names:
            self._queue_agent(task)

        definition = _with_model(self._definitions[task.agent], task.model)
        lineage = Lineage(self.parent, self.agent_names[task.id], definition, self._is_directed)
        was_tried = self._is_workflow and task.id in workflow.steps_tried
        is_retry = was_tried or bool(task.resume)
        if task.plan_task:
            _, earlier_work = work_of_task(self.parent.state, task.plan_task)
            is_retry = bool(earlier_work)
        run = SubagentRun(lineage, task, is_retry=is_retry)
        try:
            await run.run(in_worktree=await self._gets_worktree(task, lineage))
        except Exception as error:  # noqa: BLE001  The other tasks must go on.
            reason = report_bug(error, f"the sub-agent {lineage.name}")
            run.outcome = Outcome(verdict="failed", cause="died", reason=reason)
        finally:
            if self._is_workflow and run.outcome.verdict == "ok":
                step_done = StepDone(step=task.id, digest=digest, outcome=run.outcome)
                self.parent.journal.record(step_done)
            self._finish(task.id, run.outcome)

    def _earlier_attempt(self, task: Assignment) -> AgentFinished | None:
        """Returns how the task ended under a dead engine, whose turn this one has taken up."""
        name = None if self.parent.lineage else self._pool.earlier_attempts.get(task.id)
        return self._pool.journal.state.agents.finished.get(name or "")

    def _resumed(self, task: Assignment, name: str) -> Assignment:
        """A new sub-agent would not know what the old one has done, and might do it again."""
        prompt = task.prompt
        if (self._pool.folder_of(name) / LOG_NAME).exists():
            prompt = f"{note('restarted')}\n{note('same_task')}\n{prompt}"
        return task.model_copy(update={"resume": name, "prompt": prompt})

    async def _gets_worktree(self, task: Assignment, lineage: Lineage) -> bool:
        if not lineage.definition.writes:
            return False
        has_patch = (self._pool.folder_of(lineage.name) / worktrees.PATCH_NAME).exists()
        is_one_item = task.id not in self.tasks
        if not (
            has_patch or is_one_item or self._background or task.id in self._overlapping_writers
        ):
            return False
        async with self._probing:
            if self._has_commit is None:
                self._has_commit = await worktrees.has_commit(self.parent.workspace)
        return self._has_commit

    async def _run_for_each_item(self, task: Assignment, source: str) -> None:
        source_id, _, fields = source.partition(".")
        output = parse_output(self.outcomes[source_id].text)
        items = select_field(output, fields, f"The output of {source_id}")
        if not isinstance(items, list) or len(items) > task.max_items:
            raise UserError(
                f"{source} is not a list of at most {task.max_items} items (max_items)."
            )
        parts = [self._task_for_item(task, number, item) for number, item in enumerate(items, 1)]
        for part in parts:
            self._launch(part.id, self._run(part))
        if parts:
            await asyncio.wait([self._running[part.id] for part in parts])
        self._finish(task.id, _combined([self.outcomes[part.id] for part in parts]))

    def _task_for_item(self, task: Assignment, number: int, item: Any) -> Assignment:
        update = {
            "id": f"{task.id}#{number}",
            "for_each": None,
            "prompt": self._fill(task.prompt, item),
            "check": task.check and fill_item(task.check, item, shlex.quote),
            "files": tuple(fill_item(name, item, str) for name in task.files),
        }
        return task.model_copy(update=update)

    def _fill(self, prompt: str, item: Any = NO_ITEM) -> str:
        return fill_prompt(
            prompt, self.outcomes, item, partial(shorten, self.parent, room=LONGEST_OUTPUT)
        )

    def _find_overlapping_writers(self) -> set[str]:
        writers = [id for id, task in self.tasks.items() if self._definitions[task.agent].writes]
        # A plan's workers are all that runs in the background, and know when they are alone.
        is_of_plan = any(task.plan_task for task in self.tasks.values())
        if self.parent.subagents.any_in_background and not is_of_plan:
            return set(writers)
        return may_overlap(writers, self.tasks)


def _digest(task: Assignment) -> str:
    fields = task.model_dump_json(exclude=_NOT_IN_DIGEST)
    return hashlib.sha256(fields.encode()).hexdigest()[:16]


def _with_model(definition: AgentDefinition, model: str | None) -> AgentDefinition:
    if model is None:
        return definition
    thinking = None if parse_model(model).thinking else definition.thinking
    return replace(definition, model=model, thinking=thinking)


def _combined(outcomes: list[Outcome]) -> Outcome:
    """Returns the outcome of a `for_each` step, from those of its items."""
    if any(outcome.verdict != "ok" for outcome in outcomes):
        reason = "Not all of its items succeeded."
        return Outcome(verdict="skipped", cause="dependency", reason=reason)
    outputs = [parse_output(outcome.text) for outcome in outcomes]
    return Outcome(verdict="ok", text=json.dumps(outputs, ensure_ascii=False))
