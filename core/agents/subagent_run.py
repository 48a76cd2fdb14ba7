"""Sees one task through: a sub-agent works on it, and the engine judges and applies what it did.

The order of things, for a sub-agent that writes:

    In its parent's tree                 In a worktree
    1. Take the tree lock.               1. Take a slot, and briefly the lock, for a checkpoint.
    2. Take a slot.                      2. Make the worktree from that checkpoint.
    3. Work. Give the slot back.         3. Work. Give the slot back.
    4. Run the task's check.             4. Take the lock, merge, and run the check.
    5. Release the lock.                 5. If that failed, take the merge back and keep a patch.

One that only reads takes the lock just for its check. See `loop/subagents.py` for slots and lock.
For a task of the plan, the plan's checks run in step 4: see `plan_task.py`.
"""

import asyncio
import json
from contextlib import AsyncExitStack, closing, suppress
from typing import Final

from pilothouse.core.agents.child import open_child, open_child_journal, run_child_turn
from pilothouse.core.agents.evidence import (
    TaskFailed,
    mark_tree,
    require_check_to_hold,
    require_hand_off,
)
from pilothouse.core.agents.isolation import Isolation
from pilothouse.core.agents.merging import Merge, MergeConflict
from pilothouse.core.agents.plan_task import PlanTask
from pilothouse.core.agents.replies import fitting_json
from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import ToolRefusal, UserError
from pilothouse.core.base.text import clean, clip
from pilothouse.core.checks.obligations import of_task
from pilothouse.core.loop.runtime import Lineage, Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.agents import AgentStarted, Assignment, Outcome
from pilothouse.core.protocol.live import AgentProgress
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.changes import net_changes

STOPPED: Final = Outcome(verdict="stopped", reason="It was stopped.")
TREE_LOCK_TIMEOUT: Final = 2.0
_CAUSES_WITH_NO_HAND_OFF: Final = ("empty", "provider", "budget", "stuck")


class SubagentRun:
    """One attempt at one task."""

    def __init__(self, lineage: Lineage, task: Assignment, *, is_retry: bool) -> None:
        """With `is_retry`, an earlier attempt may have made the changes already."""
        self.outcome = STOPPED
        """Also set when the work is cancelled."""
        self._lineage = lineage
        self._parent = lineage.parent
        self._pool = lineage.parent.shared.pool
        self._tree_lock = lineage.parent.subagents.tree_lock
        self._writes = lineage.definition.writes
        self._must_write = lineage.definition.must_write and not is_retry
        self._task = task
        self._plan_task = PlanTask(self._parent, task.plan_task) if task.plan_task else None
        self._clean_up = AsyncExitStack()
        self._isolation: Isolation | None = None
        self._has_slot = False
        self._hand_off = ""
        self._changed_files: list[str] = []
        self._mark = 0
        """Where its changes begin in the log of its parent's tree."""
        self._accepted = False
        self._not_taken_back: list[str] = []

    async def run(self, *, in_worktree: bool) -> None:
        """`in_worktree` is only for one that writes."""
        try:
            async with self._clean_up:
                await self._work_in_a_slot(in_worktree=in_worktree)
                await self._judge()
            verified = self._plan_task.was_verified if self._plan_task else bool(self._task.check)
            self.outcome = Outcome(verdict="ok", verified=verified)
        except TaskFailed as failure:
            self.outcome = self._outcome_of(failure)
        except TurnOver as turn_over:
            self.outcome = Outcome(verdict="failed", cause="budget", reason=turn_over.reason)
        except (UserError, GitError, OSError, ToolRefusal) as error:
            self.outcome = Outcome(verdict="failed", cause="setup", reason=str(error))
        finally:
            self.outcome = self._with_what_it_left(self.outcome)

    async def _work_in_a_slot(self, *, in_worktree: bool) -> None:
        base_tree = None
        if in_worktree:
            base_tree = await self._take_slot_and_checkpoint()
        else:
            if self._writes:
                await self._take_the_tree()
            await self._pool.slots.acquire()
        self._has_slot = True
        try:
            await self._parent.budget.require_some_left()
            await self._work(base_tree)
        finally:
            if self._has_slot:
                self._pool.slots.release()

    async def _take_the_tree(self) -> None:
        await self._clean_up.enter_async_context(self._tree_lock)
        if self._plan_task:
            await self._clean_up.enter_async_context(self._plan_task.in_progress())

    async def _take_slot_and_checkpoint(self) -> str:
        """A worktree starts from the tree at rest, not from changes that may be taken back."""
        slots = self._pool.slots
        while True:
            await slots.acquire()
            try:
                async with asyncio.timeout(TREE_LOCK_TIMEOUT) as deadline, self._tree_lock:
                    deadline.reschedule(None)
                    return await self._parent.workspace.checkpoints.take() or ""
            except TimeoutError:
                slots.release()  # Whoever has the lock may need this slot for a sub-agent.
            except BaseException:
                slots.release()
                raise
            async with self._tree_lock:
                pass  # Only waits until it is free.

    async def _work(self, worktree_base: str | None) -> None:
        journal = self._clean_up.enter_context(closing(open_child_journal(self._lineage)))
        self._pool.journal.record_intent(AgentStarted(agent=self._lineage.name))
        workspace = self._parent.workspace
        if worktree_base is not None:
            self._isolation = Isolation(self._lineage, worktree_base)
            self._clean_up.push_async_callback(self._close_isolation, self._isolation)
            workspace = await self._isolation.open(journal)
        elif self._writes:
            self._mark = await mark_tree(self._parent)
        async with open_child(self._lineage, journal, workspace) as child:
            try:
                await self._get_hand_off(child)
            finally:
                self._has_slot = child.subagents.has_slot  # It may have ended with the slot lent.
                await uncancellable(self._find_changed_files(child))

    async def _close_isolation(self, isolation: Isolation) -> None:
        await uncancellable(isolation.close(merged=self._accepted))

    async def _get_hand_off(self, child: Runtime) -> None:
        message = self._task.prompt
        if self._isolation and (patch := self._isolation.patch_to_redo):
            self._must_write = True
            message = f"{note('redo_patch', patch=patch)}\n{message}"
        schema = self._task.output_schema
        if not schema:
            self._hand_off = await self._ask(child, message)
            return

        schema_text = json.dumps(schema, ensure_ascii=False)
        message += f"\n\n{note('schema', problem='', schema=schema_text)}"
        self._hand_off = await self._ask(child, message)
        try:
            self._hand_off = fitting_json(self._hand_off, schema)
        except ValueError as problem:
            second_reply = await self._ask(
                child, note("schema", problem=problem, schema=schema_text)
            )
            try:
                self._hand_off = fitting_json(second_reply, schema)
            except ValueError as second_problem:
                raise TaskFailed("schema", str(second_problem)) from None

    async def _ask(self, child: Runtime, message: str) -> str:
        result = await run_child_turn(child, message)
        require_hand_off(result, child.state)
        return result.text

    async def _find_changed_files(self, child: Runtime) -> None:
        edited = list(child.state.changed_files)
        if self._isolation:
            intended = [*edited, *self._task.files]
            self._changed_files = await self._isolation.changed_paths(intended)
            return
        self._changed_files = edited
        if self._writes:
            recorder = child.workspace.recorder
            await recorder.flush()
            with suppress(GitError):
                changes = await net_changes(recorder.store, recorder.log.changes[self._mark :])
                self._changed_files = [change.path for change in changes] or edited

    async def _judge(self) -> None:
        if self._must_write and not self._changed_files:
            raise TaskFailed("unchanged", "It changed no file.")
        if not self._writes and not self._task.check:
            self._require_promised_files()
            return
        holds_the_lock = self._writes and not self._isolation
        if not holds_the_lock:
            await self._take_the_tree()
            await self._mark_start_of_changes()
        progress = AgentProgress(agent=self._lineage.name, doing="being checked", context=0)
        self._pool.journal.publish(progress)
        self._pool.journal.require_go_ahead()
        await self._merge_and_check()
        if self._plan_task:
            await self._plan_task.close(self._hand_off)

    async def _mark_start_of_changes(self) -> None:
        if self._task.check:
            self._mark = await mark_tree(self._parent)

    async def _merge_and_check(self) -> None:
        merge = Merge(self._parent.workspace, self._parent.guard)
        try:
            if self._isolation and (changes := await self._isolation.worktree.changes()):
                self._require_agent_mode("Its changes cannot be applied")
                await merge.apply(changes)
            self._require_promised_files()
            if self._task.check:
                await self._require_check_to_pass(self._task.check)
            if self._plan_task:
                self._require_agent_mode("Its task cannot be closed")
                await self._plan_task.require_checks_to_pass()
            self._pool.journal.require_go_ahead()  # Only a pass that is in the log counts.
            merge.keep()
            self._accepted = True
        except MergeConflict as conflict:
            raise TaskFailed("conflict", str(conflict)) from None
        finally:
            if not self._accepted:
                self._not_taken_back = merge.take_back()

    def _require_promised_files(self) -> None:
        files = self._parent.workspace.files
        if missing := [name for name in self._task.files if not files.resolve(name).exists()]:
            raise TaskFailed("missing_file", f"It did not make {', '.join(missing)}.")

    def _require_agent_mode(self, what_cannot_happen: str) -> None:
        """The mode may have narrowed since the task began."""
        if not self._parent.may_change:
            reason = f"{what_cannot_happen} in a read-only mode, or while a plan waits."
            raise TaskFailed("refused", reason)

    async def _require_check_to_pass(self, command: str) -> None:
        if not analyse(command).reads_only:
            self._require_agent_mode("Its check cannot run")
        obligation = of_task(self._lineage.name, self._task, was_allowed=False)
        await require_check_to_hold(self._parent, obligation, self._mark)

    @property
    def _patch(self) -> str | None:
        return self._isolation.kept_patch if self._isolation else None

    def _outcome_of(self, failure: TaskFailed) -> Outcome:
        did_some_work = bool(self._changed_files or self._patch)
        is_partial = did_some_work and failure.cause in _CAUSES_WITH_NO_HAND_OFF
        return Outcome(
            verdict="partial" if is_partial else "failed",
            cause=failure.cause,
            provider_failure=failure.provider_failure,
            reason=failure.reason,
        )

    def _with_what_it_left(self, outcome: Outcome) -> Outcome:
        changed_in_parent = self._changed_files
        if self._isolation and not self._accepted:
            changed_in_parent = self._not_taken_back
        update = {
            "text": self._hand_off,
            "files": tuple(map(clean, changed_in_parent)),
            "patch": self._patch,
            "reason": clean(clip(outcome.reason, 1500)),
        }
        return outcome.model_copy(update=update)
