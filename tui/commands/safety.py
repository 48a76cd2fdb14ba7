"""The slash commands for permissions, and for seeing and undoing changes."""

from typing import TYPE_CHECKING, Final

from pydantic import ValidationError

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.commands import EditRules, Redo, SetApproval, Undo
from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.dialogs.rewind import open_rewind
from pilothouse.tui.render.listings import RULES_USAGE, diff_blocks

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench


def _diff(app: "Workbench", scope: str) -> None:
    if app.link:
        app.link.find_changes(scope, lambda shown: app.transcript.add(*diff_blocks(shown)))


def _permissions(app: "Workbench", text: str) -> None:
    action, _, rest = text.strip().partition(" ")
    try:
        if action == "level":
            app.send(SetApproval.model_validate({"approval": rest.strip()}))
        else:
            app.send(
                EditRules.model_validate({"action": action or "list", "rule": rest.strip(" '\"")})
            )
    except ValidationError:
        raise UserError(RULES_USAGE) from None


COMMANDS: Final = {
    "diff": SlashCommand(
        "[turn|session|TASK]",
        "Show what the agent changed",
        _diff,
    ),
    "undo": SlashCommand("", "Put back the last turn's files", lambda app, _: app.send(Undo())),
    "redo": SlashCommand("", "Reverse the last undo", lambda app, _: app.send(Redo())),
    "rewind": SlashCommand(
        "", "Go back to an earlier turn (Esc Esc)", lambda app, _: open_rewind(app)
    ),
    "permissions": SlashCommand("[…]", "List and edit the rules and the level", _permissions),
}
