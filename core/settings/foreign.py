"""Reads other programs' JSON files into the shape of our own settings."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.lenient_json import JsonError, read_all
from pilothouse.core.base.text import clean_json
from pilothouse.core.settings.claude_places import claude_settings_files
from pilothouse.core.settings.reading import read_plain

_KEYS_TO_TRUST: Final = ("enabledPlugins",)
# Not `timeout`, which some programs give in seconds and some in milliseconds.
_SERVER_FIELDS: Final = ("command", "args", "env", "cwd", "url", "headers", "type", "enabled")
_OAUTH_FIELDS: Final = {
    "clientId": "client_id",
    "clientSecret": "client_secret",
    "issuer": "issuer",
    "callbackPort": "callback_port",
    "scopes": "scopes",
}


def claude_settings_to_trust(environ: Mapping[str, str], root: Path) -> dict[str, str]:
    """Returns what needs trust in each of the project's Claude Code settings, by the file's name.

    The rest is left out, because Claude Code rewrites these files with each rule that it saves.
    """
    texts = {}
    for path, is_users in claude_settings_files(environ, root).items():
        try:
            settings = {} if is_users else read_json_object(path)
        except UserError:
            continue  # Nothing in it is used, and its readers say so.
        if part := {key: settings[key] for key in _KEYS_TO_TRUST if settings.get(key)}:
            texts[str(path.relative_to(root))] = json.dumps(part, indent=2, ensure_ascii=False)
    return texts


def read_json_object(path: Path) -> dict[str, Any]:
    """A missing or empty file reads as an empty table. Raises `UserError`."""
    # Path.is_file raises for a folder that we may not enter.
    text = read_plain(path) if os.path.isfile(path) else ""  # noqa: PTH113
    value = _parse_json(text, str(path)) if text.strip() else {}
    if not isinstance(value, dict):
        raise UserError(f"{path} must hold one JSON object, in braces. Fix or remove it.")
    return value


def parse_mcp_servers(text: str, source: str) -> dict[str, Any]:
    """Returns the fields of each server in a `.mcp.json`, by name. They are not validated yet."""
    servers = _parse_json(text, source)
    if isinstance(servers, dict):
        servers = servers.get("mcpServers", servers.get("servers", servers))
    if not isinstance(servers, dict):
        raise UserError(f'{source} lists no servers. Put them under "mcpServers".')
    return {
        str(name): convert_server(fields) for name, fields in servers.items() if name != "$schema"
    }


def convert_server(server: Any) -> Any:
    """Returns the fields of another program's server that we have too, not validated yet."""
    if not isinstance(server, dict):
        return server  # Validation will say what is wrong with it.
    fields = {name: server[name] for name in _SERVER_FIELDS if server.get(name) is not None}
    if "http" in str(fields.get("type")).lower():
        fields["type"] = "http"
    if isinstance(env := fields.get("env"), dict):
        fields["env"] = {name: _as_text(value) for name, value in env.items()}
    if isinstance(oauth := server.get("oauth"), dict):
        fields["oauth"] = _convert_oauth(oauth)
    if server.get("alwaysLoad") is True:
        fields["always_load"] = True
    if server.get("disabled") is True:
        fields["enabled"] = False
    return fields


def _convert_oauth(oauth: dict[str, Any]) -> dict[str, Any]:
    fields = {ours: oauth[theirs] for theirs, ours in _OAUTH_FIELDS.items() if oauth.get(theirs)}
    if isinstance(fields.get("scopes"), str):
        fields["scopes"] = fields["scopes"].split()
    return fields


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _parse_json(text: str, source: str) -> Any:
    try:
        return clean_json(read_all(text))
    except JsonError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UserError(f"{source}, line {line}: {error}. Fix that line.") from None
