"""The commands that start with a slash."""

import re
from functools import partial
from typing import TYPE_CHECKING, Final, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.base.text import one_line
from pilothouse.core.protocol.base import Mode
from pilothouse.core.protocol.commands import (
    Compact,
    SetMode,
    SetModel,
    ShowServers,
    Submit,
)
from pilothouse.core.protocol.live import ServersShown
from pilothouse.tui.commands import agents, display, plans, safety, sessions
from pilothouse.tui.commands.base import SlashCommand, facts_of
from pilothouse.tui.commands.help import open_palette, show_help
from pilothouse.tui.dialogs.setup import SetupDialog
from pilothouse.tui.render.listings import facts_block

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


def _mcp(app: "Workbench", text: str) -> None:
    def show(shown: ServersShown) -> None:
        none = {"None": "Add one to .mcp.json, or under [mcp.NAME] in your settings."}
        app.transcript.add(facts_block("MCP servers", shown.servers or none))
        if any(state.startswith(("failed", "starting")) for state in shown.servers.values()):
            app.transcript.notify_here(
                "/mcp restart NAME tries again. /new reads changed settings."
            )

    if not (typed := re.fullmatch(r"(?:restart\s+(.+))?", text.strip())):
        raise UserError("Use /mcp, or /mcp restart NAME.")
    if app.link:
        app.link.ask(ShowServers(restart=typed[1] or ""), show)


COMMANDS: Final[dict[str, SlashCommand]] = {
    "help": SlashCommand(
        "", "List the commands and keys", lambda app, _: show_help(app, available(app))
    ),
    "palette": SlashCommand(
        "", "Search the commands", lambda app, _: open_palette(app, available(app))
    ),
    "mode": SlashCommand("ask|plan|agent", "Change the mode", _mode),
    "model": SlashCommand("[PROVIDER/MODEL]", "Change the model", _model),
    "mcp": SlashCommand("[restart NAME]", "Show the MCP servers", _mcp),
    **plans.COMMANDS,
    **safety.COMMANDS,
    **agents.COMMANDS,
    "compact": SlashCommand("[keep:N] [FOCUS]", "Summarise all but the last N turns", _compact),
    **display.COMMANDS,
    **sessions.COMMANDS,
}


def available(app: "Workbench") -> dict[str, SlashCommand]:
    """With the person's own, which the engine expands. None of those replaces one of ours."""
    own = app.view.ready.commands if app.view and app.view.ready else {}
    return COMMANDS | {
        "my:" * (name in COMMANDS) + name: SlashCommand(
            takes, one_line(purpose, 100), partial(_send_own, name)
        )
        for name, (takes, purpose) in own.items()
    }


def _send_own(name: str, app: "Workbench", text: str) -> None:
    app.send(Submit(text=f"/{name} {text}"))


def run_typed(app: "Workbench", text: str) -> None:
    """A path such as `/etc/hosts` is no command, and goes to the model like any other text."""
    word, *rest = text.split(None, 1) or [""]
    commands, name = available(app), word[1:].lower()
    if word[:1] == "/" and name in commands:
        if f"my:{name}" in commands:
            app.transcript.notify_here(f"This is Pilothouse's /{name}. Yours is /my:{name}.")
        commands[name].run(app, "".join(rest))
    elif not re.fullmatch(r"/[A-Za-z:-]*", word):
        app.send(Submit(text=text))
    else:
        hint = suggestion(f"/{name}", [f"/{one}" for one in commands], "/help lists them.")
        raise UserError(f"There is no command /{name}. {hint}")
