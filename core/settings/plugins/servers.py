"""Turns a plugin's MCP servers into settings, under the name `plugin:PLUGIN:SERVER`."""

import re
from contextlib import suppress
from typing import Any

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.inventory import Inventory
from pilothouse.core.base.redaction import map_strings
from pilothouse.core.settings.foreign import convert_server
from pilothouse.core.settings.plugins.plugin import Plugin
from pilothouse.core.settings.validation import Layer, validate_layer


def servers_of(plugin: Plugin, inventory: Inventory) -> Layer:
    """Returns the validated servers by name. One with a fault is noted, and left out."""
    servers: Layer = {}
    for source, entries in plugin.servers:
        for short_name, written in entries.items():
            name = f"plugin:{plugin.name}:{short_name}"
            try:
                fields = _fields(plugin, written)
                servers |= validate_layer({"mcp": {name: fields}}, str(source))["mcp"]
                inventory.used("MCP server", name, source)
            except UserError as error:
                inventory.not_used("MCP server", name, source, "broken", str(error))
    return servers


def _fields(plugin: Plugin, written: object) -> Any:
    if "CLAUDE_PLUGIN_DATA" in str(written):
        with suppress(OSError):  # Then the server says what it lacks.
            plugin.data.mkdir(parents=True, exist_ok=True)
    fields = map_strings(convert_server(written), lambda text: _expand(plugin, text))
    if isinstance(fields, dict) and "command" in fields and isinstance(fields.get("env", {}), dict):
        fields["env"] = plugin.variables | fields.get("env", {})
    return fields


def _expand(plugin: Plugin, text: str) -> str:
    """An option with no value, such as a token, is taken from a variable when the server starts."""
    return re.sub(
        r"\$\{user_config\.(\w+)\}",
        lambda match: f"${{CLAUDE_PLUGIN_OPTION_{match[1].upper()}}}",
        plugin.expand(text),
    )
