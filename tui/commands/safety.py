"""The slash commands for permissions, and for seeing and undoing changes."""

from typing import Final

from pydantic import ValidationError

from pilothouse.core.base.errors import UserError
from pilothouse.core.changes.scope_names import parse_scope
from pilothouse.core.protocol.commands import Redo, SetApproval
from pilothouse.tui.commands.base import SlashCommand, require_view
from pilothouse.tui.commands.parsing import parse_permissions, parse_undo, split_first_word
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
    assert ui.view is not None
    ui.send(parse_undo(text, ui.view.plan_state))


def _redo(ui: SessionUi, _: str) -> None:
    ui.send(Redo())


def _rewind(ui: SessionUi, _: str) -> None:
    open_rewind(ui)


def _permissions(ui: SessionUi, text: str) -> None:
    action, level = split_first_word(text.strip())
    if action != "level":
        ui.send(parse_permissions(text, RULES_USAGE))
        return
    try:
        ui.send(SetApproval.model_validate({"approval": level}))
    except ValidationError:
        raise UserError(RULES_USAGE) from None


COMMANDS: Final = {
    "diff": SlashCommand("[SCOPE]", "Read, comment on and revert the changes", _diff),
    "undo": SlashCommand("[TASK|PATH]", "Put back the last turn, a task or a file", _undo),
    "redo": SlashCommand("", "Reverse the last undo", _redo),
    "rewind": SlashCommand("", "Go back to an earlier turn (Esc Esc)", _rewind),
    "permissions": SlashCommand("[…]", "List and edit the rules and the level", _permissions),
}
