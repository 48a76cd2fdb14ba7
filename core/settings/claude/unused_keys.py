"""Notes the parts of Claude Code's settings that are followed there, and not here."""

import os
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from pilothouse.core.base.errors import UserError
from pilothouse.core.base.inventory import Inventory
from pilothouse.core.protocol.tool_traits import MCP_PREFIX
from pilothouse.core.settings.claude.matchers import server_prefixes
from pilothouse.core.settings.claude_places import claude_settings_files, managed_folder
from pilothouse.core.settings.foreign import read_json_object

_READ_ELSEWHERE: Final = (
    *("hooks", "disableAllHooks", "allowManagedHooksOnly", "enabledPlugins", "pluginConfigs"),
    *("permissions", "permissions.allow", "permissions.ask", "permissions.deny"),
)
_COMMENTS: Final = ("$", "_", "//")
_COSMETIC: Final = (
    *("spinner*", "*[sS]tatusLine", "theme", "editorMode", "feedbackSurvey*", "autoUpdate*"),
    *("companyAnnouncements", "show*", "skip*Prompt", "verbose", "prefersReducedMotion"),
    *("terminalProgressBarEnabled", "syntaxHighlightingDisabled"),
)
_COSMETIC_REASON: Final = "Only Claude Code's own screen follows this. /theme changes this one's."
_USUAL_REASON: Final = (
    "Only Claude Code follows this. Pilothouse's own settings are in config.toml."
)
_SERVERS: Final = "Once you trust the folder, all its servers start. Set enabled = false for one."
_REASONS: Final = {
    "env": "Commands and hooks do not get these variables. Export them before you start.",
    "extraKnownMarketplaces": "Install its plugins in Claude Code. They are then used here too.",
    "model": "Choose a model with /model.",
    "sandbox": "Pilothouse's own sandbox holds instead. /permissions shows it.",
    "permissions.defaultMode": "Set `approval` or `mode` in your config.toml.",
    "permissions.additionalDirectories": "Start with --add-dir to work in another folder.",
    "enabledMcpjsonServers": _SERVERS,
    "disabledMcpjsonServers": _SERVERS,
    "enableAllProjectMcpServers": _SERVERS,
}
_UNREAD_MANAGED_FILES: Final = ("CLAUDE.md", "managed-mcp.json")


def note_unused_keys(environ: Mapping[str, str], root: Path, inventory: Inventory) -> None:
    """Only names are noted, since a value may be a key."""
    for path in claude_settings_files(environ, root):
        try:
            settings = read_json_object(path)
        except UserError:
            continue  # The reader of its rules says so.
        if isinstance(permissions := settings.get("permissions"), dict):
            settings |= {f"permissions.{key}": value for key, value in permissions.items()}
        for key, value in settings.items():
            is_setting = not key.startswith(_COMMENTS) and value not in (None, "", [], {})
            if is_setting and key not in _READ_ELSEWHERE:
                inventory.not_used("setting", key, path, "unsupported", _reason_for(key))
    if folder := managed_folder(environ):
        for name in _UNREAD_MANAGED_FILES:
            if os.path.lexists(folder / name):
                reason = "Of the managed files, only the settings are read. Copy what you need."
                inventory.not_used("file", name, folder / name, "unsupported", reason)


def _reason_for(key: str) -> str:
    if any(fnmatchcase(key, pattern) for pattern in _COSMETIC):
        return _COSMETIC_REASON
    return _REASONS.get(key, _USUAL_REASON)


def note_rules_without_a_server(servers: Collection[str], inventory: Inventory) -> None:
    """Such a rule may have a slip in the server's name, and then it guards nothing."""
    known = server_prefixes(servers)
    for item in inventory:
        rule = item.name.partition(" ")[2]
        if item.kind != "permission rule" or item.cause or not rule.startswith(MCP_PREFIX):
            continue
        server = rule.removeprefix(MCP_PREFIX).partition("__")[0]
        if "*" not in server and not any(f"{rule}__".startswith(prefix) for prefix in known):
            reason = "No MCP server of that name is set up. The rule holds once there is one."
            inventory.not_used(item.kind, item.name, item.source, "waiting", reason)
