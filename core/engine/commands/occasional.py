"""The handlers that a session can begin without. The dispatcher loads them when one is needed."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, get_args

from pilothouse.core.base.supervisor import Supervisor
from pilothouse.core.engine.commands.changes import ChangeCommands
from pilothouse.core.engine.commands.comments import CommentCommands
from pilothouse.core.engine.commands.models import ModelCommands
from pilothouse.core.engine.commands.reviews import review_changes
from pilothouse.core.engine.commands.shipping import ShipCommands
from pilothouse.core.engine.commands.turns import TurnCommands
from pilothouse.core.engine.commands.undo import UndoCommands
from pilothouse.core.engine.commands.worktrees import remove_worktree
from pilothouse.core.engine.model_choice import ModelChoice
from pilothouse.core.loop.runner import TurnRunner
from pilothouse.core.loop.runtime import Runtime
from pilothouse.core.loop.side_question import answer_side_question
from pilothouse.core.protocol import changes, commands, comments, shipping
from pilothouse.core.protocol.reviews import ReviewChanges
from pilothouse.core.protocol.side_questions import AskSideQuestion
from pilothouse.core.protocol.worktrees import RemoveWorktree


class OccasionalCommands:
    """Handles the choice of a model, undo, review and shipping. None has work until it is asked."""

    def __init__(
        self,
        runtime: Runtime,
        runner: TurnRunner,
        turns: TurnCommands,
        models: ModelChoice,
        ship_tasks: Supervisor,
        publish_ready: Callable[[], None],
    ) -> None:
        journal = runtime.journal
        workspace = runtime.workspace
        home = runtime.shared.pool.home
        self._runtime = runtime
        self._runner = runner
        self._model_commands = ModelCommands(models, runtime.settings, home, journal, publish_ready)
        self.undo = UndoCommands(
            journal, runtime.questions, workspace, runner, on_rewound=publish_ready
        )
        self._comments = CommentCommands(journal, workspace, turns)
        self._changes = ChangeCommands(journal, workspace)
        self._ship = ShipCommands(runtime, runner, home, ship_tasks, on_done=publish_ready)
        self.handlers = self._handlers_by_type()

    def _handlers_by_type(
        self,
    ) -> dict[type[commands.Command], Callable[[Any], Awaitable[None] | None]]:
        return {
            AskSideQuestion: partial(answer_side_question, self._runtime),
            commands.ListModels: self._model_commands.list_models,
            commands.ShowUsualModels: self._model_commands.show_usual_models,
            commands.TryProvider: self._model_commands.try_provider,
            commands.ShowDiff: self.undo.show_diff,
            commands.Undo: self.undo.undo,
            commands.Redo: self.undo.redo,
            commands.Rewind: self.undo.rewind,
            comments.AddComment: self._comments.add,
            comments.EditComment: self._comments.edit,
            comments.DropComment: self._comments.drop,
            comments.SendComments: self._comments.send,
            comments.MarkViewed: self._comments.mark_viewed,
            changes.ListChanges: self._changes.list_changes,
            changes.ShowFileChange: self._changes.show_file,
            changes.RevertChanges: self._changes.revert,
            changes.UndoRevert: self._changes.undo_revert,
            ReviewChanges: partial(review_changes, self._runtime, self._runner),
            **dict.fromkeys(get_args(shipping.SlowShipCommand), self._ship.handle),
            shipping.StopShipping: self._ship.stop,
            shipping.TerminalReturned: self._ship.terminal_returned,
            RemoveWorktree: partial(remove_worktree, self._runtime),
        }
