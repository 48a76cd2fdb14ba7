"""What the person can ask about the agent's changes: to see them, or to go back."""

from collections.abc import Callable
from typing import Final, assert_never

from pilothouse.core.base.errors import UserError
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.entries import MessagesReturned
from pilothouse.core.protocol.live import DiffShown
from pilothouse.core.protocol.questions import RestoreQuestion
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.changes import as_diffs, net_changes
from pilothouse.core.undo.restoring import Restoration, gone, redo_of, restore, undo_of

MOST_DIFFS: Final = 300
DOUBTS_SET_ASIDE: Final = {"restore": (), "restore_all": ("edited", "unsure")}


class UndoCommands:
    def __init__(self, runtime: Runtime, runner: TurnRunner, announce: Callable[[], None]) -> None:
        self._announce = announce
        self._runtime, self._runner, self._journal = runtime, runner, runtime.journal
        self._store = runtime.workspace.checkpoints.store

    async def handle(self, command: commands.UndoCommand) -> None:
        if self._runner.busy:
            raise UserError("A turn is running. Wait for its end, or press Esc first.")
        await self._work(command)

    async def show_diff(self, scope: str, ticket: int) -> None:
        state = self._runtime.state
        work, task = state.file_changes.not_undone, state.plan_state.id_for(scope)
        if scope == "turn":
            work, title = (
                [w for w in work if w.turn == work[-1].turn],
                "the last turn that made any",
            )
        elif task in state.plan_state.tasks:
            began = state.plan_state.began
            work, title = [w for w in work if w.task == task and w.turn >= began], task
        elif scope in ("", "session"):
            title = "this session"
        else:
            raise UserError(f"{scope!r} is no task of the plan. Use turn, session or a task's id.")
        try:
            nets = await net_changes(self._store, work)
            diffs = await as_diffs(self._store, nets[:MOST_DIFFS])
        except GitError as error:
            raise gone(error) from None
        redact = self._journal.redactor.redact
        shown = tuple(one.model_copy(update={"diff": redact(one.diff)}) for one in diffs)
        self._journal.publish(
            DiffShown(
                ticket=ticket,
                scope=scope,
                title=title,
                changes=shown,
                left_out=len(nets) - len(diffs),
            )
        )

    async def _work(self, command: commands.UndoCommand) -> None:
        await self._runtime.workspace.recorder.flush()
        match command:
            case commands.Undo():
                await self._confirm(await undo_of(self._journal, self._store))
            case commands.Redo():
                await self._confirm(redo_of(self._journal, self._store))
            case commands.Rewind():
                await self._rewind(command)
            case _:
                assert_never(command)

    async def _rewind(self, command: commands.Rewind) -> None:
        state, plan = self._runtime.state, Restoration("undo", (), {})
        if command.turn not in state.file_changes.prompts:
            raise UserError("That turn is not in the conversation. Choose another.")
        if command.files:
            plan = await undo_of(self._journal, self._store, since=command.turn)
        later = [text for id, text in state.said.items() if id > command.turn]
        agreed = await self._confirm(plan, command.turn, len(later) * command.conversation)
        if agreed and command.conversation:
            self._journal.rewind(command.turn)
            self._announce()
            self._journal.publish(MessagesReturned(texts=tuple(later[:1])))

    async def _confirm(self, plan: Restoration, turn: int | None = None, messages: int = 0) -> bool:
        question = preview(self._runtime, plan, turn, messages)
        answer = await self._runtime.questions.ask(question)
        if answer is None or answer.choice == "cancel":
            return False
        if plan.turns:
            await restore(self._journal, self._store, plan, DOUBTS_SET_ASIDE[answer.choice])
        return True


def preview(
    runtime: Runtime, plan: Restoration, turn: int | None = None, messages: int = 0
) -> RestoreQuestion:
    doubts = any(file.doubt for file in plan.files)
    return RestoreQuestion(
        choices=("restore", *(("restore_all",) if doubts else ()), "cancel"),
        action=plan.action if turn is None else "rewind",
        prompt=runtime.state.file_changes.prompts.get(turn or min(plan.turns), ""),
        files=tuple(plan.files),
        messages=messages,
        caveat="Checkpoints are off, so only what the file tools changed is covered."
        if runtime.workspace.checkpoints.problem
        else "Files that git ignores are not covered where a command changed them.",
    )
