"""Sees one task through: a child works on it, and the engine judges and applies what it did."""

import asyncio
import json
import time
from contextlib import AsyncExitStack, closing, suppress
from functools import partial
from pathlib import Path

from pilothouse.core.agents import evidence, worktrees
from pilothouse.core.agents.child import guard_in, open_child, open_log, run_child_turn
from pilothouse.core.agents.merging import Conflict, Merge
from pilothouse.core.base.cancellation import uncancellable
from pilothouse.core.base.errors import ToolRefusal, UserError
from pilothouse.core.base.text import clean, clip
from pilothouse.core.extensions.agent_definitions import AgentDefinition
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.prompts.loader import note
from pilothouse.core.protocol.agents import AgentStarted, Assignment, Cause, Outcome
from pilothouse.core.protocol.live import AgentProgress
from pilothouse.core.protocol.plans import Check
from pilothouse.core.safety.analysis import analyse
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.turn_over import TurnOver
from pilothouse.core.system.git import GitError
from pilothouse.core.workspace.guard import CallRef
from pilothouse.core.workspace.workspace import Workspace

STOPPED = Outcome(verdict="stopped", reason="It was stopped.")
SETUP_TIMEOUT = 600.0
TREE_PATIENCE = 2.0
OWN_FOLDER = ".pilothouse"
"""Checkpoints leave it out, and hooks may keep their scripts there."""


class TaskFailed(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        self.cause, self.reason = cause, reason


class SubagentRun:
    def __init__(
        self, parent: Runtime, name: str, task: Assignment, kind: AgentDefinition, *, again: bool
    ) -> None:
        """`again` says that an earlier attempt may have made the changes already."""
        self._parent, self._name, self._task, self._kind = parent, name, task, kind
        self._pool = parent.subagents.pool
        self._worktree: worktrees.Worktree | None = None
        self._text, self._files, self._applied = "", list[str](), False
        self._stayed, self._base = list[str](), ""
        self._patch: str | None = None
        self._must_write, self._preface = kind.must_write and not again, ""
        self.outcome = STOPPED
        """Also set when the work is cancelled."""

    async def run(self, *, apart: bool) -> None:
        """`apart` gives a writer a worktree. Without one, it has the parent's tree to itself."""
        try:
            async with AsyncExitStack() as stack:
                await self._work(stack, apart and self._kind.writes)
            self.outcome = Outcome(verdict="ok", verified=bool(self._task.check))
        except TaskFailed as short:
            unreported = short.cause in ("empty", "provider", "budget", "stuck")
            verdict = "partial" if unreported and (self._files or self._patch) else "failed"
            self.outcome = Outcome.model_validate({"verdict": verdict} | vars(short))
        except TurnOver as over:
            self.outcome = Outcome(verdict="failed", cause="budget", reason=over.reason)
        except (UserError, GitError, OSError, ToolRefusal) as error:
            self.outcome = Outcome(verdict="failed", cause="setup", reason=str(error))
        finally:
            in_tree = self._files if self._applied or not self._worktree else self._stayed
            files = tuple(map(clean, in_tree))
            rest = {"text": self._text, "files": files, "patch": self._patch}
            self.outcome = self.outcome.model_copy(
                update=rest | {"reason": clean(clip(self.outcome.reason, 1500))}
            )

    async def _work(self, stack: AsyncExitStack, apart: bool) -> None:
        parent, tree = self._parent, self._parent.subagents.tree
        if self._kind.writes and not apart:
            await stack.enter_async_context(tree)
        await self._take_slot(apart)
        try:
            await parent.budget.take({})
            await self._let_it_work(stack, apart)
        finally:
            if self._has_slot:
                self._pool.slots.give_back()
        if not self._files and self._must_write:
            raise TaskFailed("unchanged", "It changed no file.")
        if not (apart or self._kind.writes) and not self._task.check:
            self._require_files()
            return
        if apart or not self._kind.writes:
            await stack.enter_async_context(tree)
        self._pool.journal.publish(
            AgentProgress(agent=self._name, doing="being checked", context=0)
        )
        merge = Merge(parent)
        try:
            if self._worktree and (changes := await self._worktree.changes()):
                self._require_agent_mode("Its changes cannot be applied")
                await merge.apply(changes)
            self._require_files()
            await self._check()
            self._applied = True
        except Conflict as conflict:
            raise TaskFailed("conflict", str(conflict)) from None
        finally:
            if not self._applied:
                self._stayed = await uncancellable(merge.take_back())

    async def _take_slot(self, apart: bool) -> None:
        """A worktree starts from the tree at rest, not from changes that may be taken back."""
        slots, tree = self._pool.slots, self._parent.subagents.tree
        while True:
            await slots.take()
            self._has_slot = not apart
            try:
                if apart:
                    async with asyncio.timeout(TREE_PATIENCE) as patience, tree:
                        patience.reschedule(None)
                        self._base = await self._parent.workspace.checkpoints.take() or ""
                    self._has_slot = True
                return
            except TimeoutError:
                pass  # Whoever has the tree may need this slot for a child of its own.
            finally:
                if not self._has_slot:
                    slots.give_back()
            async with tree:
                continue

    async def _let_it_work(self, stack: AsyncExitStack, apart: bool) -> None:
        parent, checkpoints = self._parent, self._parent.workspace.checkpoints
        journal = stack.enter_context(
            closing(open_log(parent, self._name, forked=self._kind.forked))
        )
        self._pool.journal.record(AgentStarted(agent=self._name))
        workspace, base = parent.workspace, None
        if apart:
            workspace = await self._set_apart(stack, self._base, journal)
        elif self._kind.writes:
            base = await checkpoints.take()
        async with open_child(parent, self._name, self._kind, journal, workspace) as child:
            child.subagents.has_slot = True
            try:
                await self._converse(child)
            finally:
                self._has_slot = child.subagents.has_slot
                await uncancellable(self._find_changes(child, base))

    async def _converse(self, child: Runtime) -> None:
        message, schema = self._preface + self._task.prompt, self._task.output_schema
        shape = json.dumps(schema, ensure_ascii=False)
        message += f"\n\n{note('schema', problem='', schema=shape)}" if schema else ""
        for last_try in (False, True):
            result = await run_child_turn(child, message)
            if short := evidence.cause_of(child, result):
                raise TaskFailed(*short)
            try:
                self._text = self._text or result.text
                self._text = evidence.fitting_json(result.text, schema) if schema else result.text
                return
            except ValueError as problem:
                if last_try:
                    raise TaskFailed("schema", str(problem)) from None
                message = note("schema", problem=problem, schema=shape)

    async def _find_changes(self, child: Runtime, base: str | None) -> None:
        checkpoints, names = child.workspace.checkpoints, list(child.state.changed_files)
        if self._worktree:
            meant = map(child.workspace.files.resolve, [*names, *self._task.files])
            root = self._worktree.root
            checkpoints.also_keep = [
                str(path.relative_to(root))
                for path in meant
                if path.is_relative_to(root) and path.is_file()
            ]
            names = [change.path for change in await self._worktree.changes()]
        elif base and (now := await checkpoints.take()):
            names = [change.path for change in await checkpoints.changes(base, now)] or names
        self._files = names

    async def _set_apart(self, stack: AsyncExitStack, base: str, journal: Journal) -> Workspace:
        parent, settings = self._parent, self._parent.settings
        worktree = worktrees.plan_worktree(
            self._pool, self._name, parent.workspace, base, (*settings.worktree_links, OWN_FOLDER)
        )
        self._worktree, made = worktree, list[Workspace]()

        async def clear_up() -> None:
            with suppress(GitError, OSError):
                for workspace in made:
                    await workspace.recorder.close()
                if self._applied:
                    Path(worktree.patch).unlink(missing_ok=True)
                elif made:
                    self._patch = await worktree.keep_patch() or self._patch
            await worktree.remove(self._pool)

        stack.push_async_callback(lambda: uncancellable(clear_up()))
        workspace = await uncancellable(worktree.make(parent.workspace, self._pool, journal))
        if settings.worktree_setup:
            await self._set_up(workspace, settings.worktree_setup)
            worktree.base = await workspace.checkpoints.take() or base
        if Path(worktree.patch).exists():
            await self._go_on_from(Path(worktree.patch), workspace)
        made.append(workspace)
        return workspace

    async def _go_on_from(self, patch: Path, workspace: Workspace) -> None:
        try:
            await workspace.checkpoints.store.git("apply", "--whitespace=nowarn", str(patch))
        except GitError:
            text = clip(clean(patch.read_text(errors="replace")), 12_000)
            self._preface, self._must_write = f"{note('redo_patch', patch=text)}\n", True
            self._patch = str(patch.rename(patch.with_name(f"conflict-{time.time_ns()}.patch")))

    async def _set_up(self, workspace: Workspace, command: str) -> None:
        # It comes from settings that the person wrote or trusts, and may need to download.
        confinement = await guard_in(self._parent, workspace).permit_command(
            CallRef(self._name, "bash"), command, "network", approved="person"
        )
        with closing(workspace.shell.capture()) as capture:
            run = partial(workspace.run, command, confinement, capture.feed, SETUP_TIMEOUT)
            ending = await self._parent.budget.seen_through(run)
        if ending.code != 0:
            raise TaskFailed(
                "setup", f"worktree_setup {ending.description}.\n{capture.text()[-800:]}"
            )

    def _require_files(self) -> None:
        files = self._parent.workspace.files
        if missing := [name for name in self._task.files if not files.resolve(name).exists()]:
            raise TaskFailed("missing_file", f"It did not make {', '.join(missing)}.")

    def _require_agent_mode(self, what: str) -> None:
        """The mode may have narrowed since the task began."""
        if not self._parent.may_change:
            raise TaskFailed("refused", f"{what} in a read-only mode, or while a plan waits.")

    async def _check(self) -> None:
        if command := self._task.check:
            if not analyse(command).reads_only:
                self._require_agent_mode("Its check cannot run")
            given = self._task.model_dump(include={"access", "timeout"})
            check = Check(id=self._name, covers=(), condition="", run=command, **given)
            if not (run := await evidence.run_check(self._parent, check)).ok:
                raise TaskFailed(
                    "check", f"`{command}` {run.ending}.\n{run.output[-1000:]}".strip()
                )
