"""What the person can ask about the agent's changes: to see them, or to go back."""

from collections.abc import Callable, Sequence
from typing import Final, Literal

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.text import one_line
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.protocol import commands
from pilothouse.core.protocol.entries import MessagesReturned
from pilothouse.core.protocol.live import DiffShown
from pilothouse.core.protocol.questions import RestoreQuestion
from pilothouse.core.session.file_changes import Work
from pilothouse.core.session.journal import Journal
from pilothouse.core.session.questions import Asker
from pilothouse.core.undo.changes import as_diffs, net_changes
from pilothouse.core.undo.restorations import (
    Restoration,
    prepare_redo,
    prepare_rewind,
    prepare_undo,
    store_errors_explained,
    work_of_task,
)
from pilothouse.core.undo.restoring import coverage_caveat, paths_from_root, restore
from pilothouse.core.workspace.workspace import Workspace

MOST_DIFFS: Final = 300
_LONGEST_FILE_LIST: Final = 400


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
        with store_errors_explained(self._store):
            changes = await net_changes(self._store, work, self._journal.state.file_changes.reverts)
            diffs = await as_diffs(self._store, changes[:MOST_DIFFS], finds_renames=True)
        redact = self._journal.redactor.redact
        redacted = tuple(diff.model_copy(update={"diff": redact(diff.diff)}) for diff in diffs)
        self._journal.publish(
            DiffShown(
                ticket=command.ticket,
                scope=scope,
                title=title,
                changes=redacted,
                left_out=len(changes[MOST_DIFFS:]),
            )
        )

    async def undo(self, command: commands.Undo) -> None:
        await self._prepare()
        files = self._workspace.files
        paths = paths_from_root(command.paths, files.cwd, files.root)
        state = self._journal.state
        restoration = await prepare_undo(state, self._store, task=command.task, paths=paths)
        await self._restore_if_agreed(restoration, "undo", min(restoration.turns))

    async def redo(self, _command: commands.Redo) -> None:
        await self._prepare()
        restoration = prepare_redo(self._journal.state.file_changes, self._store)
        await self._restore_if_agreed(restoration, "redo", min(restoration.turns, default=0))

    async def rewind(self, command: commands.Rewind) -> None:
        await self._prepare()
        state = self._journal.state
        if command.turn not in state.file_changes.prompts:
            raise UserError("That turn is not in the conversation. Choose another.")
        restoration = Restoration("undo")
        if command.files:
            restoration = await prepare_rewind(state.file_changes, self._store, command.turn)
        dropped = []
        if command.conversation:
            dropped = [text for id, text in state.user_messages.items() if id > command.turn]
        agreed = await self._restore_if_agreed(restoration, "rewind", command.turn, len(dropped))
        if agreed and command.conversation:
            self._journal.rewind(command.turn)
            self._on_rewound()
            self._journal.publish(MessagesReturned(texts=tuple(dropped[:1])))

    async def name_cut_off_changes(self) -> None:
        """Tells the person what a turn had changed when a crash ended it."""
        log = self._journal.state.file_changes
        turn = log.turn
        await self._workspace.recorder.flush()
        with store_errors_explained(self._store):
            changes = await net_changes(
                self._store, [piece for piece in log.not_undone if piece.turn == turn]
            )
        if changes:
            names = one_line(", ".join(change.path for change in changes), _LONGEST_FILE_LIST)
            self._journal.notify(
                f"The turn that was cut off had changed {names}. That work has no verdict: "
                "/verify checks it, and /undo puts it back.",
                "warning",
            )

    def _work_in(self, scope: str) -> tuple[str, Sequence[Work]]:
        """Returns a scope's title, and the agent's work in it."""
        plan_state = self._journal.state.plan_state
        work = self._journal.state.file_changes.not_undone
        if scope == "turn":
            in_last_turn = [piece for piece in work if piece.turn == work[-1].turn]
            return "the last turn that made any", in_last_turn
        if plan_state.id_for(scope) in plan_state.tasks:
            return work_of_task(self._journal.state, scope)
        if scope in ("", "session"):
            return "this session", work
        raise UserError(f"{scope!r} is no task of the plan. Use turn, session or a task's id.")

    async def _prepare(self) -> None:
        self._runner.require_idle()
        self._workspace.recorder.require_recovered()
        await self._workspace.recorder.flush()

    async def _restore_if_agreed(
        self,
        restoration: Restoration,
        action: Literal["undo", "redo", "rewind"],
        turn: int,
        dropped_messages: int = 0,
    ) -> bool:
        question = RestoreQuestion(
            choices=(*restoration.choices, "cancel"),
            action=action,
            prompt=restoration.task or self._journal.state.file_changes.prompts.get(turn, ""),
            files=tuple(file.preview for file in restoration.files),
            messages=dropped_messages,
            caveat=coverage_caveat(self._workspace.checkpoints, restoration),
        )
        answer = await self._questions.ask(question)
        for choice in restoration.choices:
            if answer and answer.choice == choice:
                if restoration.turns or restoration.files:
                    await restore(self._journal, self._workspace.recorder, restoration, choice)
                return True
        return False
