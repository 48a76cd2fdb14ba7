"""The slash commands for permissions, and for seeing and undoing changes."""

from typing import Final

from pydantic import ValidationError

from pilothouse.core.base.errors import UserError
from pilothouse.core.changes.scope_names import parse_scope
from pilothouse.core.protocol.commands import EditRules, Redo, SetApproval, Undo
from pilothouse.tui.commands.base import SlashCommand, require_view
from pilothouse.tui.dialogs.rewind import open_rewind
from pilothouse.tui.panes.changes.pane import ChangesPane
from pilothouse.tui.render.listings import RULES_USAGE
from pilothouse.tui.ui import SessionUi


def _diff(ui: SessionUi, scope: str) -> None:
    view = require_view(ui)
    pane = ui.layout.panes[ChangesPane.id]
    assert isinstance(pane, ChangesPane)
    if scope and pane.page:
        pane.page.browser.set_scope(
            parse_scope(scope, view.plan_state, view.comments.reviewed_tree)
        )
    if ui.layout.arrangement.maximized == pane.id:
        ui.layout.focus_pane(pane.id)
    else:
        ui.layout.toggle(pane.id)


def _undo(ui: SessionUi, text: str) -> None:
    name = text.strip().removeprefix("@").strip("'\"")
    plan_state = ui.view.plan_state if ui.view else None
    if not name:
        ui.send(Undo())
    elif plan_state and plan_state.id_for(name) in plan_state.tasks:
        ui.send(Undo(task=name))
    else:
        ui.send(Undo(paths=(name,)))


def _redo(ui: SessionUi, _: str) -> None:
    ui.send(Redo())


def _rewind(ui: SessionUi, _: str) -> None:
    open_rewind(ui)


def _permissions(ui: SessionUi, text: str) -> None:
    action, _, argument = text.strip().partition(" ")
    try:
        if action == "level":
            ui.send(SetApproval.model_validate({"approval": argument.strip()}))
        else:
            rule = argument.strip(" '\"")
            ui.send(EditRules.model_validate({"action": action or "list", "rule": rule}))
    except ValidationError:
        raise UserError(RULES_USAGE) from None


COMMANDS: Final = {
    "diff": SlashCommand("[SCOPE]", "Read, comment on and revert the changes", _diff),
    "undo": SlashCommand("[TASK|PATH]", "Put back the last turn, a task or a file", _undo),
    "redo": SlashCommand("", "Reverse the last undo", _redo),
    "rewind": SlashCommand("", "Go back to an earlier turn (Esc Esc)", _rewind),
    "permissions": SlashCommand("[…]", "List and edit the rules and the level", _permissions),
}
