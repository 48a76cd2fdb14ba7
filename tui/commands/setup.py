"""The slash commands for what the agent works with: its mode, its model and its MCP servers."""

import re
from functools import partial
from typing import Final, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.protocol.base import Mode
from pilothouse.core.protocol.commands import SetMode, SetModel, ShowServers
from pilothouse.core.protocol.live import ServersShown
from pilothouse.tui.commands.base import SlashCommand, require_ready
from pilothouse.tui.dialogs.setup import SetupDialog
from pilothouse.tui.render.listings import facts_block
from pilothouse.tui.ui import SessionUi

_NO_SERVERS: Final = {"None": "Add one to .mcp.json, or under [mcp.NAME] in your settings."}


def _mode(ui: SessionUi, name: str) -> None:
    if name.lower() not in get_args(Mode):
        raise UserError("Name a mode: /mode ask, /mode plan or /mode agent.")
    ui.send(SetMode.model_validate({"mode": name.lower()}))


def _model(ui: SessionUi, name: str) -> None:
    if name:
        ui.send(SetModel(model=name))
    else:
        ui.show_dialog(SetupDialog(ui, require_ready(ui)))


def _mcp(ui: SessionUi, text: str) -> None:
    arguments = re.fullmatch(r"(?:restart\s+(?P<server>.+))?", text.strip())
    if not arguments:
        raise UserError("Use /mcp, or /mcp restart NAME.")
    ui.request(ShowServers(restart=arguments["server"] or ""), partial(_list_servers, ui))


def _list_servers(ui: SessionUi, shown: ServersShown) -> None:
    ui.transcript.add(facts_block("MCP servers", shown.servers or _NO_SERVERS))
    if any(state.startswith(("failed", "starting")) for state in shown.servers.values()):
        ui.transcript.add_notice("/mcp restart NAME tries again. /new reads changed settings.")


COMMANDS: Final = {
    "mode": SlashCommand("ask|plan|agent", "Change the mode", _mode),
    "model": SlashCommand("[PROVIDER/MODEL]", "Change the model", _model),
    "mcp": SlashCommand("[restart NAME]", "Show the MCP servers", _mcp),
}
