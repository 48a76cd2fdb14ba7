"""Reads other programs' JSON files into the shape of our own settings."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.lenient_json import JsonError, read_all
from pilothouse.core.base.text import clean_json
from pilothouse.core.safety.rules import parse_rule
from pilothouse.core.settings.reading import read_plain

# Not `timeout`, which some programs give in seconds and some in milliseconds.
_SHARED: Final = ("command", "args", "env", "cwd", "url", "headers", "type", "enabled")


def claude_restrictions(users: Path, root: Path, problems: list[str]) -> list[dict[str, Any]]:
    """Its deny and ask rules. They can only restrict, so a project's need no trust."""
    layers = []
    names = ".claude/settings.json", ".claude/settings.local.json"
    for path in dict.fromkeys(folder / name for folder in (users, root) for name in names):
        try:
            text = read_plain(path) if os.path.isfile(path) else ""  # noqa: PTH113
            value = _parsed(text, str(path)) if text.strip() else {}
        except UserError as error:
            problems.append(f"Claude Code's deny rules are not in force. {error}")
            continue
        if isinstance(value, dict) and isinstance(rules := value.get("permissions"), dict):
            layers.append({effect: [*_rules(rules.get(effect))] for effect in ("deny", "ask")})
    return layers


def _rules(given: object) -> Iterator[str]:
    for text in given if isinstance(given, list) else ():
        # There, a path with one slash in front starts at the project's root.
        ours = re.sub(r"^(Read|Edit|Write)\(/(?!/)", r"\1(./", str(text))
        with suppress(ValueError):  # It is about a tool that we do not have.
            yield str(parse_rule(ours, "deny"))


def _parsed(text: str, source: str) -> Any:
    try:
        return clean_json(read_all(text))
    except JsonError as error:
        line = text.count("\n", 0, error.at) + 1
        raise UserError(f"{source}, line {line}: {error}. Fix that line.") from None


def servers_in(text: str, source: str) -> dict[str, Any]:
    value = _parsed(text, source)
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
