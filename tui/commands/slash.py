"""The commands that start with a slash."""

import difflib
import re
from typing import TYPE_CHECKING, Final, get_args

from pilothouse.core.errors import UserError
from pilothouse.core.protocol.base import Mode
from pilothouse.core.protocol.commands import (
    Compact,
    SetMode,
    SetModel,
    Submit,
)
from pilothouse.tui.commands import crew, plans, safety, screen, sessions
from pilothouse.tui.commands.base import SlashCommand, facts_of
from pilothouse.tui.commands.help import open_palette, show_help
from pilothouse.tui.dialogs.setup import SetupDialog

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench


def _mode(app: "Workbench", name: str) -> None:
    for mode in get_args(Mode):
        if name.lower() == mode:
            return app.send(SetMode(mode=mode))
    raise UserError("Name a mode: /mode ask, /mode plan or /mode agent.")


def _compact(app: "Workbench", text: str) -> None:
    keep = re.search(r"(?<!\S)keep:(\S*)", text)
    if keep and not re.fullmatch(r"[0-9]{1,6}", keep[1]):
        raise UserError("Give the number of turns to keep, as in /compact keep:2")
    focus = text.replace(keep[0], "", 1) if keep else text
    app.send(Compact(focus=focus.strip(), keep=int(keep[1]) if keep else None))


def _model(app: "Workbench", name: str) -> None:
    if name:
        app.send(SetModel(model=name))
    else:
        dialog = SetupDialog(facts_of(app)[1], app.send)
        app.push_screen(dialog, lambda result: app.exit(result) if result else None)


COMMANDS: Final[dict[str, SlashCommand]] = {
    "help": SlashCommand("", "List the commands and keys", lambda app, _: show_help(app, COMMANDS)),
    "palette": SlashCommand("", "Search the commands", lambda app, _: open_palette(app, COMMANDS)),
    "mode": SlashCommand("ask|plan|agent", "Change the mode", _mode),
    "model": SlashCommand("[PROVIDER/MODEL]", "Change the model", _model),
    **plans.COMMANDS,
    **safety.COMMANDS,
    **crew.COMMANDS,
    "compact": SlashCommand("[keep:N] [FOCUS]", "Summarise all but the last N turns", _compact),
    **screen.COMMANDS,
    **sessions.COMMANDS,
}


def run_typed(app: "Workbench", text: str) -> None:
    """A path such as `/etc/hosts` is no command, and goes to the model like any other text."""
    typed = re.fullmatch(r"/([A-Za-z-]*)(?:\s+(.*))?", text, re.DOTALL)
    if typed is None:
        app.send(Submit(text=text))
    elif command := COMMANDS.get(name := typed[1].lower()):
        command.run(app, typed[2] or "")
    else:
        near = difflib.get_close_matches(name, COMMANDS, n=1)
        hint = f"Did you mean /{near[0]}?" if near else "/help lists them."
        raise UserError(f"There is no command /{name}. {hint}")
