"""Reads `.mcp.json`, which other programs share, into the shape of our own settings."""

import json
from typing import Any, Final

from pilothouse.core.dialects.loose_json import Unreadable, read_all
from pilothouse.core.errors import UserError
from pilothouse.core.text import clean_json

# Not `timeout`, which some programs give in seconds and some in milliseconds.
_SHARED: Final = ("command", "args", "env", "cwd", "url", "headers", "type", "enabled")


def servers_in(text: str, source: str) -> dict[str, Any]:
    try:
        value = clean_json(read_all(text))
    except Unreadable as error:
        line = text.count("\n", 0, error.at) + 1
        raise UserError(f"{source}, line {line}: {error}. Fix that line.") from None
    if isinstance(value, dict):
        value = value.get("mcpServers", value.get("servers", value))
    if not isinstance(value, dict):
        raise UserError(f'{source} lists no servers. Put them under "mcpServers".')
    return {str(name): _ours(fields) for name, fields in value.items() if name != "$schema"}


def _ours(given: Any) -> Any:
    if not isinstance(given, dict):
        return given
    fields = {name: given[name] for name in _SHARED if given.get(name) is not None}
    if "http" in str(fields.get("type")).lower():
        fields["type"] = "http"
    if isinstance(env := fields.get("env"), dict):
        fields["env"] = {k: v if isinstance(v, str) else json.dumps(v) for k, v in env.items()}
    return fields | ({"enabled": False} if given.get("disabled") is True else {})
