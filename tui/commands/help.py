"""Help and the palette, made from the commands and the keys themselves."""

from collections.abc import Mapping
from functools import partial
from typing import Final

from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.dialogs.help import HelpOverlay
from pilothouse.tui.dialogs.picker import Picker
from pilothouse.tui.dialogs.search_menu import MenuItem
from pilothouse.tui.keymap import ACTIONS, Scope
from pilothouse.tui.ui import SessionUi

_HEADINGS: Final[dict[Scope, str]] = {
    "anywhere": "Keys",
    "command": "While a command runs",
    "prompt": "In the prompt",
    "pane": "In a pane",
    "changes": "In the Changes pane",
    "board": "On the board",
    "replay": "In a replay",
}
_PREFIXES: Final = {"@FILE": "Attach a file or an image", "!COMMAND": "Run a command yourself"}
_ACTIONS_NOT_IN_PALETTE: Final = ("quit", "escape")
_ACTIONS_UNLIKE_THEIR_COMMAND: Final = ("plan",)
"""Any other action that has a slash command's name does the same, so it is listed only once."""


def show_help(ui: SessionUi, commands: Mapping[str, SlashCommand]) -> None:
    sections = {}
    if not ui.replay:
        rows = {_usage(name, command): command.purpose for name, command in commands.items()}
        sections["Commands"] = rows | _PREFIXES

    unused_scopes = ("command", "prompt", "board") if ui.replay else ("replay",)
    for scope, actions in ACTIONS.items():
        if scope not in unused_scopes:
            sections[_HEADINGS[scope]] = ui.keymap.help_rows(actions)
    ui.show_dialog(HelpOverlay(ui, sections))


def open_palette(ui: SessionUi, commands: Mapping[str, SlashCommand]) -> None:
    items = []
    for name, command in commands.items():
        if name != "palette" and not ui.replay:
            pick = partial(_pick_command, ui, name, command)
            items.append(MenuItem(_usage(name, command), command.purpose, pick))
    for name, action in ACTIONS["anywhere"].items():
        is_listed_as_command = name in commands and name not in _ACTIONS_UNLIKE_THEIR_COMMAND
        if not is_listed_as_command and name not in _ACTIONS_NOT_IN_PALETTE:
            items.append(
                MenuItem(action.purpose, ui.keymap.label(name), partial(ui.run_action, name))
            )
    ui.show_dialog(Picker("Commands", items))


def _usage(name: str, command: SlashCommand) -> str:
    return f"/{name} {command.arguments}"


def _pick_command(ui: SessionUi, name: str, command: SlashCommand) -> None:
    needs_arguments = command.arguments and not command.arguments.startswith("[")
    if needs_arguments:
        ui.prompt.restore(f"/{name} ")
    else:
        ui.run_command(name)
