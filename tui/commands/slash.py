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
from pilothouse.themes.loader import load_theme
from pilothouse.tui.commands import plans, safety
from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.commands.help import help_block

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench


def _help(app: "Workbench", _: str) -> None:
    rows = {f"/{name} {command.takes}": command.purpose for name, command in COMMANDS.items()}
    app.transcript.add(help_block(rows, [*app.prompt.BINDINGS, *app.BINDINGS]))


def _mode(app: "Workbench", name: str) -> None:
    for mode in get_args(Mode):
        if name.lower() == mode:
            return app.send(SetMode(mode=mode))
    raise UserError("Name a mode: /mode ask, /mode plan or /mode agent.")


def _model(app: "Workbench", name: str) -> None:
    if name:
        app.send(SetModel(model=name))
    else:
        app.choose_model()


COMMANDS: Final = {
    "help": SlashCommand("", "List the commands and keys", _help),
    "mode": SlashCommand("ask|plan|agent", "Change the mode", _mode),
    **plans.COMMANDS,
    **safety.COMMANDS,
    "compact": SlashCommand(
        "[FOCUS]", "Summarise the older history", lambda app, text: app.send(Compact(focus=text))
    ),
    "model": SlashCommand("[PROVIDER/MODEL]", "Change the model", _model),
    "theme": SlashCommand(
        "dark|light", "Change the colours", lambda app, name: app.use_theme(load_theme(name))
    ),
    "quit": SlashCommand("", "Leave; the session is kept", lambda app, _: app.exit()),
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
