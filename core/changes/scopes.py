"""Says which files differ within a scope. It writes only to the checkpoint store, and logs nothing.

It may run at any time. What a command changes is the agent's only once the command has ended, so
until then it is missing from the agent's scopes, and counts as someone else's in the others.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Final, assert_never

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import clean, one_line
from pilothouse.core.changes.agent_work import AgentWork
from pilothouse.core.changes.commits import differences_from, git_environment
from pilothouse.core.changes.listing import Lister
from pilothouse.core.changes.versions import Difference, Differences
from pilothouse.core.protocol.changes import ChangedFile, Scope, ScopeChoice
from pilothouse.core.session.state import State
from pilothouse.core.system.base_commit import find_base, find_last_commit
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.restorations import store_errors_explained, work_of_task
from pilothouse.core.workspace.workspace import Workspace

_CHECKPOINT_PATIENCE: Final = 1.0
"""Seconds that a list waits for a checkpoint that it does not need itself."""
_MOST_TURNS_OFFERED: Final = 30
_SESSION_TITLE: Final = "this session"
_UNCOMMITTED_TITLE: Final = "all that is uncommitted"
_BRANCH_TITLE: Final = "this branch"


@dataclass(frozen=True)
class ResolvedScope:
    """The files that differ within a scope. `versions.read_versions` gives their contents."""

    title: str
    files: Sequence[ChangedFile]
    checkpoint: str = ""
    """The whole tree at about this moment, if it could be taken."""
    caveat: str = ""
    pending: int = 0
    """How many paths came after the `first`, and were not compared."""


async def resolve_scope(workspace: Workspace, state: State, scope: Scope) -> ResolvedScope:
    """For a single look. Raises `UserError`."""
    return await Scopes(workspace).resolve(state, scope)


class Scopes:
    """Resolves scopes in one tree. Each look costs less than the first, as a live list needs."""

    def __init__(self, workspace: Workspace, *, base_option: str = "/diff branch") -> None:
        """`base_option` is how the person names a base, for the advice in an error."""
        self._base_option = base_option
        self._workspace = workspace
        self._store = workspace.checkpoints.store
        self._lister = Lister(self._store)
        self.agent_work = AgentWork(workspace.recorder)

    async def resolve(self, state: State, scope: Scope, first: int | None = None) -> ResolvedScope:
        """With `first`, only so many files are compared, and no long one is counted.

        Raises `UserError`.
        """
        with store_errors_explained(self._store):
            match scope.kind:
                case "session" | "turn" | "task":
                    checkpoint = "" if first else await self._checkpoint_if_quick()
                    resolved = await self._of_agent(state, scope, first)
                case "uncommitted" | "branch":
                    checkpoint = "" if first else await self._checkpoint_if_quick()
                    resolved = await self._against_commit(scope, first)
                case "since":
                    return await self._since(scope.checkpoint, first)
                case _:
                    assert_never(scope.kind)
        return replace(resolved, checkpoint=checkpoint)

    async def count_session_lines(self, state: State) -> tuple[int, int]:
        """Returns the lines added and removed in the session's scope. It takes no checkpoint."""
        with store_errors_explained(self._store):
            files = (await self._of_agent(state, Scope(), None)).files
        return sum(file.added for file in files), sum(file.removed for file in files)

    def choices(self, state: State) -> list[ScopeChoice]:
        choices = [ScopeChoice(scope=Scope(), title=_SESSION_TITLE)]
        if (self._store.root / ".git").exists():
            choices.append(ScopeChoice(scope=Scope(kind="uncommitted"), title=_UNCOMMITTED_TITLE))
            choices.append(ScopeChoice(scope=Scope(kind="branch"), title=_BRANCH_TITLE))
        work = state.file_changes.not_undone
        worked_on = {piece.task for piece in work if piece.turn >= state.plan_state.first_turn}
        for task in state.plan_state.tasks:
            if task in worked_on:
                scope = Scope(kind="task", task=task)
                choices.append(ScopeChoice(scope=scope, title=_task_title(state, task)))
        for turn in sorted({piece.turn for piece in work}, reverse=True)[:_MOST_TURNS_OFFERED]:
            scope = Scope(kind="turn", turn=turn)
            choices.append(ScopeChoice(scope=scope, title=_turn_title(state, turn)))
        return choices

    async def _of_agent(self, state: State, scope: Scope, first: int | None) -> ResolvedScope:
        log = state.file_changes
        title = _SESSION_TITLE
        work = log.not_undone
        last = work[-1] if work else None
        if scope.kind == "task":
            task, work = work_of_task(state, scope.task)
            title = _task_title(state, task)
        elif scope.kind == "turn":
            turn = scope.turn or (last.turn if last else log.turn)
            work = [piece for piece in work if piece.turn == turn]
            if scope.turn and not work and turn not in log.prompts:
                raise UserError("That turn is not in the conversation. Choose another.")
            title = _turn_title(state, turn)
        is_all = not work or last is None or work[-1].id == last.id
        differences = await self.agent_work.differences(work, is_all=is_all, first=first)
        caveat = ""
        if self._workspace.checkpoints.off_reason:
            caveat = "Checkpoints are off, so what commands changed may be missing."
        files = await self._lister.describe(differences.found, counts_long_files=not first)
        return ResolvedScope(title, files, caveat=caveat, pending=differences.pending)

    async def _against_commit(self, scope: Scope, first: int | None) -> ResolvedScope:
        root = self._store.root
        if not (root / ".git").exists():
            raise UserError(
                "This folder is not in a git repository, so there is no commit to compare with. "
                "Choose the session or a turn."
            )
        env = git_environment(self._workspace.shell.env)
        if scope.kind == "uncommitted":
            base = await find_last_commit(root, env)
            title = _UNCOMMITTED_TITLE
        else:
            ref = f"{clean(scope.base).removesuffix('...')}..." if scope.base else None
            base = await find_base(root, env, ref, option=self._base_option)
            title = f"{_BRANCH_TITLE}, since {base.description}"
        try:
            differences = await differences_from(base.commit, self._store, env, first)
        except GitError as error:
            raise UserError(
                f"The committed files cannot be read: {one_line(str(error), 300)}. "
                "If they are in LFS or this is a partial clone, fetch them first."
            ) from None
        except OSError as error:
            raise UserError(
                f"Cannot compare {error.filename or 'the files'}: {error.strerror}. "
                "Mend that, or have git ignore it."
            ) from None
        return await self._with_authors(title, differences, first)

    async def _since(self, checkpoint: str, first: int | None) -> ResolvedScope:
        if not re.fullmatch("[0-9a-f]{40}", checkpoint):
            raise UserError("There is no earlier checkpoint to compare with. Choose another scope.")
        checkpoints = self._workspace.checkpoints
        now = await checkpoints.take()
        if now is None:
            raise UserError(f"Checkpoints are off: {checkpoints.off_reason}. Choose another scope.")
        changes = await self._store.changes(checkpoint, now, counts_lines=False)
        found = [Difference(one.path, one.before, one.after) for one in changes[:first]]
        differences = Differences(found, pending=len(changes) - len(found))
        resolved = await self._with_authors("the work since your review", differences, first)
        return replace(resolved, checkpoint=now)

    async def _with_authors(
        self, title: str, differences: Differences, first: int | None
    ) -> ResolvedScope:
        try:
            found = await self.agent_work.with_authors(differences.found)
        except GitError:  # The session's old checkpoints are gone, but these changes are known.
            found = [replace(one, author="unsure") for one in differences.found]
        files = await self._lister.describe(found, counts_long_files=not first)
        caveat = f"Some changes are missing: {differences.unknown}." if differences.unknown else ""
        return ResolvedScope(title, files, caveat=caveat, pending=differences.pending)

    async def _checkpoint_if_quick(self) -> str:
        with suppress(TimeoutError):
            async with asyncio.timeout(_CHECKPOINT_PATIENCE):
                return await self._workspace.checkpoints.take() or ""
        return ""


def _task_title(state: State, task: str) -> str:
    return f"{task}: {one_line(state.plan_state.tasks[task].task.title, 80)}"


def _turn_title(state: State, turn: int) -> str:
    prompt = state.file_changes.prompts.get(turn)
    return f"the turn “{prompt}”" if prompt else "a turn with no message, such as /implement"
