"""What the person can ask about the agent's changes: to see them, or to go back."""

from collections.abc import Callable, Sequence
from typing import Final, Literal

from pilothouse.core.base.errors import UserError
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.entries import MessagesReturned
from pilothouse.core.protocol.live import DiffShown
from pilothouse.core.protocol.questions import RestoreQuestion
from pilothouse.core.protocol.safety import FileWritten
from pilothouse.core.session.file_changes import CommandSpan
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.system.git import GitError
from pilothouse.core.undo.changes import as_diffs, net_changes
from pilothouse.core.undo.restoring import (
    DOUBTS_SET_ASIDE,
    Restoration,
    coverage_caveat,
    prepare_redo,
    prepare_undo,
    restore,
    unreadable_checkpoint_error,
)
from pilothouse.core.workspace.workspace import Workspace

MOST_DIFFS: Final = 300


class UndoCommands:
    """Shows the agent's changes, and puts files or the conversation back once the person agrees."""

    def __init__(
        self,
        journal: Journal,
        questions: Asker,
        workspace: Workspace,
        runner: TurnRunner,
        *,
        on_rewound: Callable[[], None],
    ) -> None:
        self._journal = journal
        self._questions = questions
        self._workspace = workspace
        self._store = workspace.checkpoints.store
        self._runner = runner
        self._on_rewound = on_rewound

    async def show_diff(self, command: commands.ShowDiff) -> None:
        scope = command.scope.strip()
        title, work = self._work_in(scope)
        try:
            changes = await net_changes(self._store, work)
            diffs = await as_diffs(self._store, changes[:MOST_DIFFS])
        except GitError as error:
            raise unreadable_checkpoint_error(error) from None
        redact = self._journal.redactor.redact
        redacted = tuple(diff.model_copy(update={"diff": redact(diff.diff)}) for diff in diffs)
        self._journal.publish(
            DiffShown(
                ticket=command.ticket,
                scope=scope,
                title=title,
                changes=redacted,
                left_out=len(changes) - len(diffs),
            )
        )

    async def undo(self, _command: commands.Undo) -> None:
        await self._prepare()
        restoration = await prepare_undo(self._journal, self._store)
        await self._restore_if_agreed(restoration, "undo", min(restoration.turns))

    async def redo(self, _command: commands.Redo) -> None:
        await self._prepare()
        restoration = prepare_redo(self._journal, self._store)
        await self._restore_if_agreed(restoration, "redo", min(restoration.turns))

    async def rewind(self, command: commands.Rewind) -> None:
        await self._prepare()
        state = self._journal.state
        if command.turn not in state.file_changes.prompts:
            raise UserError("That turn is not in the conversation. Choose another.")
        restoration = Restoration("undo", (), {})
        if command.files:
            restoration = await prepare_undo(self._journal, self._store, since=command.turn)
        dropped = []
        if command.conversation:
            dropped = [text for id, text in state.user_messages.items() if id > command.turn]
        agreed = await self._restore_if_agreed(restoration, "rewind", command.turn, len(dropped))
        if agreed and command.conversation:
            self._journal.rewind(command.turn)
            self._on_rewound()
            self._journal.publish(MessagesReturned(texts=tuple(dropped[:1])))

    def _work_in(self, scope: str) -> tuple[str, Sequence[CommandSpan | FileWritten]]:
        """Returns a scope's title, and the agent's work in it."""
        plan_state = self._journal.state.plan_state
        work = self._journal.state.file_changes.not_undone
        task = plan_state.id_for(scope)
        if scope == "turn":
            in_last_turn = [piece for piece in work if piece.turn == work[-1].turn]
            return "the last turn that made any", in_last_turn
        if task in plan_state.tasks:
            # An earlier plan may have had a task with the same id.
            in_plan = [piece for piece in work if piece.turn >= plan_state.first_turn]
            return task, [piece for piece in in_plan if piece.task == task]
        if scope in ("", "session"):
            return "this session", work
        raise UserError(f"{scope!r} is no task of the plan. Use turn, session or a task's id.")

    async def _prepare(self) -> None:
        self._runner.require_idle()
        await self._workspace.recorder.flush()

    async def _restore_if_agreed(
        self,
        restoration: Restoration,
        action: Literal["undo", "redo", "rewind"],
        turn: int,
        dropped_messages: int = 0,
    ) -> bool:
        has_doubts = any(file.doubt for file in restoration.files)
        question = RestoreQuestion(
            choices=("restore", "restore_all", "cancel") if has_doubts else ("restore", "cancel"),
            action=action,
            prompt=self._journal.state.file_changes.prompts.get(turn, ""),
            files=tuple(restoration.files),
            messages=dropped_messages,
            caveat=coverage_caveat(self._workspace.checkpoints),
        )
        answer = await self._questions.ask(question)
        if answer is None or answer.choice == "cancel":
            return False
        if restoration.turns:
            await restore(self._journal, self._store, restoration, DOUBTS_SET_ASIDE[answer.choice])
        return True
