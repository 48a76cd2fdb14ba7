"""Reads other programs' JSON files into the shape of our own settings."""

import glob
import json
import os
import pwd
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.lenient_json import JsonError, read_all
from pilothouse.core.base.text import clean_json
from pilothouse.core.settings.home import user_home
from pilothouse.core.settings.reading import read_plain

_CLAUDE_FILES: Final = (".claude/settings.json", ".claude/settings.local.json")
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


def claude_folder(environ: Mapping[str, str]) -> Path:
    """Returns the folder of the user's files for Claude Code."""
    chosen = environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"
    if chosen.startswith("~/"):
        return user_home(environ) / chosen.removeprefix("~/")
    return Path(chosen).absolute()


def managed_folder(environ: Mapping[str, str]) -> Path | None:
    """Returns the folder of the settings that an organisation has put on this machine.

    They are meant for its accounts, so a session with a scratch home is kept apart from them.
    """
    if chosen := environ.get("PILOTHOUSE_MANAGED_DIR"):
        return Path(chosen).absolute()
    try:
        accounts_home = pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        return None
    if os.path.realpath(user_home(environ)) != os.path.realpath(accounts_home):
        return None
    is_mac = sys.platform == "darwin"
    return Path("/Library/Application Support/ClaudeCode" if is_mac else "/etc/claude-code")


def managed_settings_files(environ: Mapping[str, str]) -> list[Path]:
    """Returns those that exist, lowest first."""
    folder = managed_folder(environ)
    if folder is None or not os.path.isdir(folder):  # noqa: PTH112
        return []
    drop_ins = sorted(glob.glob(f"{glob.escape(str(folder))}/managed-settings.d/*.json"))  # noqa: PTH207
    paths = [folder / "managed-settings.json", *map(Path, drop_ins)]
    return list(filter(os.path.isfile, paths))


def claude_settings_files(environ: Mapping[str, str], root: Path) -> dict[Path, bool]:
    """Returns Claude Code's settings files, lowest first, each with whether it is the user's.

    The managed ones come last, and count as the user's.
    """
    users = [claude_folder(environ) / Path(name).name for name in _CLAUDE_FILES]
    files = {path: path in users for path in [*users, *(root / name for name in _CLAUDE_FILES)]}
    return files | dict.fromkeys(managed_settings_files(environ), True)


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
