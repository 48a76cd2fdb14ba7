"""The slash commands for what the agent works with: its mode, its model and its MCP servers."""

from functools import partial
from typing import Final, get_args

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.spelling import suggestion
from pilothouse.core.protocol.base import Mode
from pilothouse.core.protocol.commands import SetMode, SetModel, ShowServers
from pilothouse.core.protocol.inventory import Reload
from pilothouse.core.protocol.live import ServersShown
from pilothouse.tui.commands.base import SlashCommand, require_ready
from pilothouse.tui.commands.parsing import parse_mcp, split_first_word
from pilothouse.tui.dialogs.model_picker import ModelPicker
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
    elif require_ready(ui).model is None:
        _login(ui, "")
    else:
        ui.show_dialog(ModelPicker(ui, open_setup=partial(_login, ui, "")))


def _login(ui: SessionUi, text: str) -> None:
    ready = require_ready(ui)
    provider, rest = split_first_word(text.lower())
    names = [choice.name for choice in ready.providers]
    if rest or (provider and provider not in names):
        # It is not repeated, since it may be a key.
        hint = suggestion(provider, names, otherwise="")
        raise UserError(f"Use /login or /login PROVIDER. The key is asked for, unseen. {hint}")
    ui.show_dialog(SetupDialog(ui, ready, provider))


def _mcp(ui: SessionUi, text: str) -> None:
    command = parse_mcp(text)
    if isinstance(command, ShowServers):
        ui.request(command, partial(_list_servers, ui))
    else:
        ui.send(command)


def _list_servers(ui: SessionUi, shown: ServersShown) -> None:
    ui.transcript.add(facts_block("MCP servers", shown.servers or _NO_SERVERS))
    if any(state.startswith("signed out") for state in shown.servers.values()):
        ui.transcript.add_notice("/mcp login NAME signs in from here.")
    if any(state.startswith(("failed", "starting")) for state in shown.servers.values()):
        ui.transcript.add_notice("/mcp restart NAME tries again. /reload reads changed settings.")


def _reload(ui: SessionUi, _: str) -> None:
    ui.send(Reload())


COMMANDS: Final = {
    "mode": SlashCommand("ask|plan|agent", "Change the mode", _mode),
    "model": SlashCommand("[PROVIDER/MODEL]", "Change the model", _model),
    "login": SlashCommand("[PROVIDER]", "Set up a provider, or give it a key", _login),
    "reload": SlashCommand("", "Read your settings, skills and so on again", _reload),
    "mcp": SlashCommand("[restart|login|logout NAME]", "Show the MCP servers", _mcp),
}
