"""Help and the palette, made from the commands and the keys themselves."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Final

from pilothouse.tui.commands.base import SlashCommand
from pilothouse.tui.dialogs.picker import Item, Picker
from pilothouse.tui.keymap import ACTIONS
from pilothouse.tui.render.listings import facts_block

if TYPE_CHECKING:
    from pilothouse.tui.app import Workbench

_HEADINGS: Final = {
    "anywhere": "Keys",
    "prompt": "In the prompt",
    "pane": "In a pane",
    "replay": "In a replay",
}


def show_help(app: "Workbench", commands: Mapping[str, SlashCommand]) -> None:
    first = len(app.transcript.blocks)
    rows = {f"/{name} {command.takes}": command.purpose for name, command in commands.items()}
    rows |= {"@FILE": "Attach a file or an image", "!COMMAND": "Run a command yourself"}
    app.transcript.add(*([] if app.replay else [facts_block("Commands", rows)]))
    for place, actions in ACTIONS.items():
        if place != ("prompt" if app.replay else "replay"):
            keys = {
                app.keymap.label(name, most=2): f"{action.purpose} ({name})"
                for name, action in actions.items()
            }
            app.transcript.add(facts_block(_HEADINGS[place], keys))
    app.deck.bring_up("transcript")
    app.transcript.jump((first, 0))


def open_palette(app: "Workbench", commands: Mapping[str, SlashCommand]) -> None:
    items = [
        Item(f"/{name} {command.takes}", command.purpose, partial(_pick, app, name, command))
        for name, command in commands.items()
        if name != "palette" and not app.replay
    ]
    items += [
        Item(action.purpose, app.keymap.label(name), partial(action.run, app))
        for name, action in ACTIONS["anywhere"].items()
        if name not in (*commands, "quit", "escape") or name == "plan"
    ]
    app.push_screen(Picker("Commands", items))


def _pick(app: "Workbench", name: str, command: SlashCommand) -> None:
    if command.takes and not command.takes.startswith("["):
        app.prompt.restore(f"/{name} ")
    else:
        app.run_command(name)
