"""The MCP servers that `claude mcp add` keeps in `~/.claude.json`, for the user or for one project.

The file is the user's own, and the model cannot reach it, so both kinds are trusted as the user's
settings are. Nothing else in it is used.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Final

from pilothouse.core.base.encoding import decode_text
from pilothouse.core.base.errors import UserError
from pilothouse.core.base.inventory import Inventory
from pilothouse.core.base.nested import table_at
from pilothouse.core.base.text import clean_json
from pilothouse.core.settings.foreign import parse_mcp_servers
from pilothouse.core.settings.validation import Layer, validate_layer

_KIND: Final = "MCP server"


@dataclass
class ClaudeServers:
    """Claude Code's servers for one project."""

    servers: Layer = field(default_factory=dict)
    local: set[str] = field(default_factory=set)
    """The names that are set for this project alone. They win over its `.mcp.json`."""
    disabled: set[str] = field(default_factory=set)

    def adjust(self, project_layer: Layer) -> Layer:
        """Returns the layer of the project's `.mcp.json` as Claude Code would use it."""
        servers = {
            name: fields | {"enabled": False} if name in self.disabled else fields
            for name, fields in project_layer["mcp"].items()
            if name not in self.local
        }
        return {"mcp": servers}


def claude_servers(
    path: Path, folders: list[Path], inventory: Inventory, problems: list[str]
) -> ClaudeServers:
    """`folders` are those under which the project may be listed. A later one wins."""
    found = ClaudeServers()
    try:
        state = _read(path)
    except UserError as error:
        problems.append(f"Claude Code's MCP servers are left out. {error}")
        inventory.not_used("settings file", path.name, path, "broken", str(error))
        return found

    listed = dict(table_at(state, "mcpServers"))
    for folder in folders:
        project = table_at(state, "projects", str(folder))
        listed |= table_at(project, "mcpServers")
        found.local.update(table_at(project, "mcpServers"))
        for key in ("disabledMcpServers", "disabledMcpjsonServers"):
            if isinstance(names := project.get(key), list):
                found.disabled.update(map(str, names))

    text = json.dumps({"mcpServers": clean_json(listed)})
    for name, fields in parse_mcp_servers(text, str(path)).items():
        try:
            server = validate_layer({"mcp": {name: fields}}, str(path))["mcp"][name]
        except UserError as error:
            problems.append(f"An MCP server is left out. {error}")
            inventory.not_used(_KIND, name, path, "broken", str(error))
            continue
        if name in found.disabled:
            server["enabled"] = False
            inventory.not_used(_KIND, name, path, "disabled", "It is turned off in Claude Code.")
        else:
            inventory.used(_KIND, name, path, json.dumps(fields))
        found.servers[name] = server
    return found


def _read(path: Path) -> object:
    """Claude Code writes the file, and it can grow to many megabytes, so it is read strictly."""
    try:
        text, _ = decode_text(path.read_bytes()) or ("\0", None)
        return json.loads(text) if text.strip() else {}
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}. Fix that line.") from None
