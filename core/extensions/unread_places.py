"""Finds other agents' files that Pilothouse does not read, for the inventory.

It runs at each start, so it opens no file, and looks inside a folder only if that exists.
"""

import os
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Final

from pilothouse.core.base.inventory import Inventory

_RULES: Final = "These instructions are not read. Copy what you need to AGENTS.md."
_HOOKS: Final = "Only Claude Code's hooks and Pilothouse's own run. Copy these to your settings."
_MISPLACED_HOOKS: Final = "Hooks are read from settings.json beside it. Move them there."
_SERVERS: Final = "Its servers are not started. Copy them to .mcp.json or your settings."
_COMMANDS: Final = "These are not read. Copy them to .pilothouse/commands, as Markdown."
_AGENTS: Final = "These are not read. Copy them to .pilothouse/agents, as Markdown."
_SKILLS: Final = "These are not read. Move them to .agents/skills."
_SETTINGS: Final = "Its rules, hooks and servers are not used. Copy them to your settings."
_IGNORED: Final = "The model can read what it lists. Add deny rules with /permissions."
_PROGRAMS: Final = "Another agent's extensions do not run. Use a hook or an MCP server instead."

_PLACES: Final = {
    _RULES: """
        .agents/rules .augment-guidelines .clinerules .continuerules .goosehints .kilocoderules
        .pi/APPEND_SYSTEM.md .pi/SYSTEM.md .pi/agent/APPEND_SYSTEM.md .pi/agent/SYSTEM.md
        .claude/output-styles .roorules .rules .windsurfrules
        AGENT.md AGENTS.local.md CRUSH.md QWEN.md WARP.md
    """,
    _HOOKS: ".agents/hooks.json .codex/hooks.json .copilot/hooks .cursor/hooks.json .github/hooks",
    _MISPLACED_HOOKS: ".claude/hooks.json",
    _SERVERS: """
        .claude/.mcp.json .claude/mcp.json .copilot/mcp-config.json .cursor/mcp.json
        .github/mcp.json .pi/agent/mcp.json .pi/mcp.json .vscode/mcp.json
    """,
    _COMMANDS: """
        .agents/commands .agents/workflows .cursor/commands .gemini/commands .github/prompts
        .config/opencode/command .opencode/command
    """,
    _AGENTS: """
        .codex/agents .config/opencode/agents .cursor/agents .gemini/agents .opencode/agents
        .config/opencode/agent .github/chatmodes .opencode/agent .roomodes
    """,
    _SKILLS: ".config/agents/skills .cursor/skills .gemini/skills",
    _SETTINGS: """
        .aider.conf.yml .codex/config.toml .codex/rules .config/opencode/opencode.json
        .continuerc.json .cursor/cli.json kilo.json kilo.jsonc opencode.json opencode.jsonc
        .config/opencode/opencode.jsonc .gemini/policies .pi/agent/settings.json .pi/settings.json
    """,
    _IGNORED: """
        .aiderignore .aiignore .augmentignore .clineignore .codeiumignore .continueignore
        .cursorignore .devinignore .geminiignore .gooseignore .kilocodeignore .kiroignore
        .qwenignore .rooignore .windsurfignore
    """,
    _PROGRAMS: """
        .config/opencode/plugins .opencode/plugins .pi/agent/extensions .pi/extensions
        .config/opencode/plugin .gemini/extensions .opencode/plugin
    """,
}
"""By the reason that is given for them. Each may be in a project, or in the user's home."""

_UNCOVERED_FOLDERS: Final = """
    .agent .aiassistant .amazonq .amp .augment .cline .codeium/windsurf .config/amp .config/devin
    .config/goose .config/kilo .continue .devin .factory .goose .junie .kilo .kilocode .kiro .qwen
    .roo .trae .warp .windsurf Documents/Cline
"""
"""Those of the agents of which nothing is read. They lay their folders out much alike."""
_PARTS: Final = {
    _RULES: "rules steering guidelines.md AGENTS.md QWEN.md memories/global_rules.md",
    _HOOKS: "hooks hooks.json hooks.v1.json",
    _SERVERS: """
        .mcp.json mcp.json mcp_config.json mcpServers mcp/mcp.json settings/mcp.json
        data/settings/cline_mcp_settings.json
    """,
    _COMMANDS: "commands prompts workflows global_workflows recipes",
    _AGENTS: "agents droids",
    _SKILLS: "skills",
    _SETTINGS: "settings.json config.json config.yaml",
    _PROGRAMS: "plugins",
}
_CLINES_PARTS: Final = {_RULES: "Rules", _HOOKS: "Hooks", _COMMANDS: "Workflows"}

_READ_PLACES: Final = """
    AGENTS.md CLAUDE.md GEMINI.md .agents/skills .claude/CLAUDE.md .claude/agents .claude/commands
    .claude/rules .claude/skills .cursor/rules .cursorrules .mcp.json
"""
"""People link these to other agents' places, or the other way round, to keep one copy."""

Locate = Callable[[str], Path]
"""Returns the path of a place, in a project or in the user's home."""


def note_unread_places(locate: Locate, inventory: Inventory) -> None:
    found = list(_existing_places(locate))
    if not found:
        return
    read = [os.path.realpath(locate(name)) for name in _READ_PLACES.split()]
    for path, reason in found:
        if not _has_nothing_unread(path, read):
            kind = "folder" if os.path.isdir(path) else "file"  # noqa: PTH112
            inventory.not_used(kind, path.name, path, "unsupported", reason)


def note_misnamed_skills(folder: Path, skills: Collection[Path], inventory: Inventory) -> None:
    """`skills` are the files that were found in `folder`. Only its other entries are looked at."""
    taken = {path.parts[len(folder.parts)] for path in skills}
    with suppress(OSError):
        for entry in sorted(folder.iterdir()):
            if entry.name in taken or entry.name.startswith(".") or entry.stem.isupper():
                continue
            files = [entry] if entry.suffix == ".md" else entry.glob("[Ss][Kk]*.[Mm][Dd]")
            for path in files:
                reason = "A skill is a folder with a SKILL.md. Rename the file to NAME/SKILL.md."
                inventory.not_used("file", path.name, path, "unsupported", reason)


def _existing_places(locate: Locate) -> Iterator[tuple[Path, str]]:
    exists = cache(lambda name: os.path.lexists(locate(name)))
    for reason, names in _PLACES.items():
        for name in names.split():
            folder, slash, _ = name.rpartition("/")
            if (not slash or exists(f"{folder}/")) and exists(name):
                yield locate(name), reason
    for folder in _UNCOVERED_FOLDERS.split():
        is_in_documents = folder.startswith("Documents/")
        # There macOS would stop the start-up, to ask the person for access.
        if (is_in_documents and sys.platform == "darwin") or not exists(folder):
            continue
        for reason, parts in (_CLINES_PARTS if is_in_documents else _PARTS).items():
            names_inside = [f"{folder}/{part}" for part in parts.split()]
            yield from ((locate(name), reason) for name in filter(exists, names_inside))


def _has_nothing_unread(path: Path, read: list[str]) -> bool:
    """Whether it is an empty folder, or leads only to the places in `read`."""

    def is_read(one: Path) -> bool:
        return any(map(Path(os.path.realpath(one)).is_relative_to, read))

    try:
        return is_read(path) or all(map(is_read, path.iterdir()))
    except OSError:  # It is a file, or cannot be listed.
        return False
