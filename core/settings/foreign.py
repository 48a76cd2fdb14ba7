"""Reads other programs' JSON files into the shape of our own settings."""

import json
import os
import re
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.lenient_json import JsonError, read_all
from pilothouse.core.base.text import clean_json
from pilothouse.core.safety.rules import parse_rule
from pilothouse.core.settings.reading import read_plain

_CLAUDE_FILES: Final = (".claude/settings.json", ".claude/settings.local.json")
# Not `timeout`, which some programs give in seconds and some in milliseconds.
_SERVER_FIELDS: Final = ("command", "args", "env", "cwd", "url", "headers", "type", "enabled")


def claude_restrictions(user_home: Path, root: Path, problems: list[str]) -> list[dict[str, Any]]:
    """Returns Claude Code's deny and ask rules, as a layer of settings for each of its files.

    They can only restrict, so a project's need no trust. A file that cannot be read is named in
    `problems`.
    """
    paths = [folder / name for folder in (user_home, root) for name in _CLAUDE_FILES]
    layers = []
    for path in dict.fromkeys(paths):
        try:
            permissions = _claude_permissions(path)
        except UserError as error:
            problems.append(f"Claude Code's deny rules are not in force. {error}")
            continue
        if isinstance(permissions, dict):
            deny = _convert_rules(permissions.get("deny"))
            ask = _convert_rules(permissions.get("ask"))
            layers.append({"deny": deny, "ask": ask})
    return layers


def parse_mcp_servers(text: str, source: str) -> dict[str, Any]:
    """Returns the fields of each server in a `.mcp.json`, by name. They are not validated yet."""
    servers = _parse_json(text, source)
    if isinstance(servers, dict):
        servers = servers.get("mcpServers", servers.get("servers", servers))
    if not isinstance(servers, dict):
        raise UserError(f'{source} lists no servers. Put them under "mcpServers".')
    return {
        str(name): _convert_server(fields) for name, fields in servers.items() if name != "$schema"
    }


def _claude_permissions(path: Path) -> object:
    # Path.is_file raises for a folder that we may not enter.
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    text = read_plain(path)
    if not text.strip():
        return None
    settings = _parse_json(text, str(path))
    return settings.get("permissions") if isinstance(settings, dict) else None


def _convert_rules(claude_rules: object) -> list[str]:
    if not isinstance(claude_rules, list):
        return []
    rules = []
    for claude_rule in claude_rules:
        # In Claude Code, a path with one slash in front starts at the project's root.
        text = re.sub(r"^(Read|Edit|Write)\(/(?!/)", r"\1(./", str(claude_rule))
        try:
            rules.append(str(parse_rule(text, "deny")))
        except ValueError:
            continue  # It is about a tool that we do not have.
    return rules


def _convert_server(server: Any) -> Any:
    if not isinstance(server, dict):
        return server  # Validation will say what is wrong with it.
    fields = {name: server[name] for name in _SERVER_FIELDS if server.get(name) is not None}
    if "http" in str(fields.get("type")).lower():
        fields["type"] = "http"
    if isinstance(env := fields.get("env"), dict):
        fields["env"] = {name: _as_text(value) for name, value in env.items()}
    if server.get("disabled") is True:
        fields["enabled"] = False
    return fields


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _parse_json(text: str, source: str) -> Any:
    try:
        return clean_json(read_all(text))
    except JsonError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UserError(f"{source}, line {line}: {error}. Fix that line.") from None
